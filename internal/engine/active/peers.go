package active

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/store"
)

// A server that has read its file puts its id in the database, and any other that runs answers there.
// So a server that has died is never taken for a live one, and a pooler makes no difference.
const (
	peerPollInterval  = time.Second / 2
	peerAnswerTimeout = 4 * peerPollInterval
)

type peers struct {
	once sync.Once
	id   string
	stop func()
}

// processID names this process to other servers, which it answers from the first call on.
func (d *Releases) processID() string {
	d.peers.once.Do(func() {
		ctx, cancel := context.WithCancel(context.Background())
		var answering sync.WaitGroup
		d.peers.id = rand.Text()
		d.peers.stop = func() { cancel(); answering.Wait() }
		answering.Go(func() { d.answerPeers(ctx) })
	})
	return d.peers.id
}

func (d *Releases) answerPeers(ctx context.Context) {
	asks := func(s store.ConfigState) bool { return s.Reader != "" && s.Reader != d.peers.id && !s.Answered }
	for sleep(ctx, peerPollInterval) == nil {
		var state store.ConfigState
		err := d.Store.ReadNoSnapshot(ctx, func(tx *store.ReadTx) (err error) { state, err = tx.ConfigState(); return err })
		if err != nil || !asks(state) {
			continue
		}
		_ = d.Store.Write(ctx, func(tx *store.WriteTx) error { // a failure is tried again
			state, err := tx.ConfigState()
			if err != nil {
				return err
			}
			if asks(state) {
				state.Answered, state.Replicated = true, true
				tx.SetConfigState(state)
			}
			return nil
		})
	}
}

// probePeers asks other servers to answer.
func (d *Releases) probePeers(ctx context.Context) error {
	return d.Store.Write(ctx, func(tx *store.WriteTx) error {
		state, err := tx.ConfigState()
		if err != nil {
			return err
		}
		state.Replicated = state.Replicated || state.Reader == "" // servers of 0.1.0 may be running, and do not answer
		state.Reader, state.Answered = d.processID(), false
		tx.SetConfigState(state)
		return nil
	})
}

// peerAnswered reports whether another server has shown itself since this one was announced.
func (d *Releases) peerAnswered(s store.ConfigState) bool {
	return s.Answered || s.Reader != d.processID()
}

// awaitPeerAnswer returns once another server has answered, or would have.
func (d *Releases) awaitPeerAnswer(ctx context.Context) error {
	const checks = 20
	for range checks {
		if err := sleep(ctx, peerAnswerTimeout/checks); err != nil {
			return err
		}
		var state store.ConfigState
		err := d.Store.ReadNoSnapshot(ctx, func(tx *store.ReadTx) (err error) { state, err = tx.ConfigState(); return err })
		if err != nil || d.peerAnswered(state) {
			return err
		}
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
