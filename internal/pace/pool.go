package pace

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Pool is a weighted semaphore of which one owner gets only a share. An owner queues for its
// share first, so however much it asks for, others wait behind no more than that share.
type Pool struct {
	all            *semaphore.Weighted
	share, largest int64

	mu     sync.Mutex
	owners map[string]*owner
}

type owner struct {
	share *semaphore.Weighted
	users int // those that hold or wait
}

// NewPool makes a pool. An amount larger than the share takes the owner's whole share,
// and up to three quarters of the total, which leaves the rest to others.
func NewPool(total, share int64) *Pool {
	return &Pool{all: semaphore.NewWeighted(total), share: share, largest: max(share, total*3/4), owners: map[string]*owner{}}
}

// Acquire waits for an amount until ctx ends. Unless it fails, the caller calls release once.
func (p *Pool) Acquire(ctx context.Context, name string, amount int64) (release func(), err error) {
	release = p.take(name, amount, func(s *semaphore.Weighted, n int64) bool { return s.Acquire(ctx, n) == nil })
	if release == nil {
		return nil, ctx.Err()
	}
	return release, nil
}

// TryAcquire gives nil where [Pool.Acquire] would wait.
func (p *Pool) TryAcquire(name string, amount int64) (release func()) {
	return p.take(name, amount, (*semaphore.Weighted).TryAcquire)
}

// Users is how many of an owner's calls hold a part of the pool, or wait for one.
func (p *Pool) Users(name string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if o := p.owners[name]; o != nil {
		return o.users
	}
	return 0
}

func (p *Pool) take(name string, amount int64, acquire func(*semaphore.Weighted, int64) bool) (release func()) {
	o := p.join(name)
	ofShare, ofAll := min(amount, p.share), min(amount, p.largest)
	if !acquire(o.share, ofShare) {
		p.leave(name, o)
		return nil
	}
	if !acquire(p.all, ofAll) {
		o.share.Release(ofShare)
		p.leave(name, o)
		return nil
	}
	return func() {
		p.all.Release(ofAll)
		o.share.Release(ofShare)
		p.leave(name, o)
	}
}

func (p *Pool) join(name string) *owner {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := p.owners[name]
	if o == nil {
		o = &owner{share: semaphore.NewWeighted(p.share)}
		p.owners[name] = o
	}
	o.users++
	return o
}

func (p *Pool) leave(name string, o *owner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o.users--
	if o.users == 0 {
		delete(p.owners, name)
	}
}
