package active

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/store"
)

// This file finds out whether other servers are using the database. A server that has read its file writes its id
// to the database, and every other running server answers there. Unlike a count of connections, this never
// mistakes a dead server for a live one, and it works through a connection pooler.

const (
	peerPollInterval  = time.Second / 2
	peerAnswerTimeout = 4 * peerPollInterval
)

type peers struct {
	once sync.Once
	id   string
	stop func()
}

// processID returns the id that other servers know this process by. The first call starts answering their probes.
func (rs *Releases) processID() string {
	rs.peers.once.Do(func() {
		ctx, cancel := context.WithCancel(context.Background())
		var answering sync.WaitGroup
		rs.peers.id = rand.Text()
		rs.peers.stop = func() {
			cancel()
			answering.Wait()
		}
		answering.Go(func() { rs.answerPeers(ctx) })
	})
	return rs.peers.id
}

// answerPeers answers the probes of other servers until ctx ends. After an error it tries again at the next poll.
func (rs *Releases) answerPeers(ctx context.Context) {
	isProbe := func(s store.ConfigState) bool { return s.Reader != "" && s.Reader != rs.peers.id && !s.Answered }
	for deadline.Sleep(ctx, peerPollInterval) {
		if state, err := rs.loadConfigState(ctx); err != nil || !isProbe(state) {
			continue
		}
		_ = rs.store.Write(ctx, func(tx *store.WriteTx) error {
			state, err := tx.ConfigState()
			if err != nil || !isProbe(state) {
				return err
			}
			state.Answered = true
			state.Replicated = true
			tx.SetConfigState(state)
			return nil
		})
	}
}

func (rs *Releases) loadConfigState(ctx context.Context) (state store.ConfigState, err error) {
	err = rs.store.ReadNoSnapshot(ctx, func(tx *store.ReadTx) (err error) {
		state, err = tx.ConfigState()
		return err
	})
	return state, err
}

// probePeers asks other servers to answer.
func (rs *Releases) probePeers(ctx context.Context) error {
	return rs.store.Write(ctx, func(tx *store.WriteTx) error {
		state, err := tx.ConfigState()
		if err != nil {
			return err
		}
		// An empty Reader means that servers of 0.1.0 may be running, and they do not answer.
		state.Replicated = state.Replicated || state.Reader == ""
		state.Reader = rs.processID()
		state.Answered = false
		tx.SetConfigState(state)
		return nil
	})
}

// peerAnswered reports whether another server has answered, or written its own id, since this one wrote its id.
func (rs *Releases) peerAnswered(s store.ConfigState) bool {
	return s.Answered || s.Reader != rs.processID()
}

// awaitPeerAnswer waits until another server has answered, or a running one would have had time to.
func (rs *Releases) awaitPeerAnswer(ctx context.Context) error {
	const checks = 20
	for range checks {
		deadline.Sleep(ctx, peerAnswerTimeout/checks)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if state, err := rs.loadConfigState(ctx); err != nil || rs.peerAnswered(state) {
			return err
		}
	}
	return nil
}
