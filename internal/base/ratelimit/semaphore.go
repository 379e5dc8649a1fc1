package ratelimit

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Semaphore is a weighted semaphore that limits each owner to a share of the total. An owner queues for its own share
// first, so however much it requests, other owners wait behind no more than that share.
type Semaphore struct {
	all            *semaphore.Weighted
	share, largest int64

	mu     sync.Mutex
	owners map[string]*owner
}

type owner struct {
	share *semaphore.Weighted
	users int // calls that hold or are waiting
}

// NewSemaphore returns a semaphore with the given total and share per owner. A request for more than the share succeeds
// too: it takes the owner's whole share and up to three quarters of the total, leaving the rest to others.
func NewSemaphore(total, share int64) *Semaphore {
	return &Semaphore{all: semaphore.NewWeighted(total), share: share, largest: max(share, total*3/4), owners: map[string]*owner{}}
}

// Acquire waits for amount until ctx ends. If it succeeds, the caller must call release exactly once.
func (p *Semaphore) Acquire(ctx context.Context, name string, amount int64) (release func(), err error) {
	r, err := p.Reserve(ctx, name, amount)
	if err != nil {
		return nil, err
	}
	return r.Release, nil
}

// Reserve is [Semaphore.Acquire] for an amount that may be released in parts.
func (p *Semaphore) Reserve(ctx context.Context, name string, amount int64) (*Reservation, error) {
	r := p.take(name, amount, func(s *semaphore.Weighted, n int64) bool { return s.Acquire(ctx, n) == nil })
	if r == nil {
		return nil, ctx.Err()
	}
	return r, nil
}

// TryAcquire is [Semaphore.Acquire] without waiting. It returns nil if the amount is not available.
func (p *Semaphore) TryAcquire(name string, amount int64) (release func()) {
	r := p.take(name, amount, (*semaphore.Weighted).TryAcquire)
	if r == nil {
		return nil
	}
	return r.Release
}

// Users returns how many of an owner's calls hold or are waiting for the semaphore.
func (p *Semaphore) Users(name string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if o := p.owners[name]; o != nil {
		return o.users
	}
	return 0
}

func (p *Semaphore) take(name string, amount int64, acquire func(*semaphore.Weighted, int64) bool) *Reservation {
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
	return &Reservation{sem: p, name: name, owner: o, ofShare: ofShare, ofAll: ofAll}
}

// Reservation is an amount that an owner holds of a [Semaphore]. It is safe for concurrent use.
type Reservation struct {
	sem   *Semaphore
	name  string
	owner *owner

	mu             sync.Mutex
	ofShare, ofAll int64
}

// Shrink releases everything above amount.
func (r *Reservation) Shrink(amount int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ofShare, ofAll := min(r.ofShare, amount), min(r.ofAll, amount)
	r.sem.all.Release(r.ofAll - ofAll)
	r.owner.share.Release(r.ofShare - ofShare)
	r.ofShare, r.ofAll = ofShare, ofAll
}

// Release releases whatever is still held. It must be called exactly once.
func (r *Reservation) Release() {
	r.Shrink(0)
	r.sem.leave(r.name, r.owner)
}

func (p *Semaphore) join(name string) *owner {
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

func (p *Semaphore) leave(name string, o *owner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o.users--
	if o.users == 0 {
		delete(p.owners, name)
	}
}
