// Package auth issues and withdraws credentials: grants for agents, and
// tokens for people and workers. It stores only their hashes. Its [Authenticator] also
// takes those of outside issuers. What a grant permits is the kernel's to say.
package auth

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// Service keeps the credentials of one deployment.
type Service struct {
	store    *store.Store
	releases *active.Releases
	log      *slog.Logger
}

// New returns a Service for the given store and its releases.
func New(db *store.Store, releases *active.Releases, log *slog.Logger) *Service {
	return &Service{store: db, releases: releases, log: log}
}

// The prefixes of tokens. They help people and secret scanners; nothing trusts them.
const (
	AgentPrefix  = "dsa_"
	PersonPrefix = "dsp_"
	WorkerPrefix = "dsw_"
)

// NewToken makes a token of 128 random bits or more.
func NewToken(prefix string) string { return prefix + strings.ToLower(rand.Text()) }

// hashToken needs no salt or stretching, because a token cannot be guessed.
func hashToken(token string) string { return canon.Digest("token", token) }

// errUnauthenticated is all that a caller hears of a credential that is not taken, whatever the cause.
func errUnauthenticated(kind string) error {
	return kernel.Unauthenticatedf("this door takes %s token, as Authorization: Bearer TOKEN, and this is not one", kind)
}

func findByToken[T any](ctx context.Context, s *store.Store, token, kind string, find func(*store.Tx, string) *T) (found *T, now time.Time, err error) {
	err = s.ReadNoSnapshot(ctx, func(tx *store.Tx) error {
		found, now = find(tx, hashToken(token)), tx.Now()
		if found == nil {
			return errUnauthenticated(kind)
		}
		return nil
	})
	return found, now, err
}

// GrantByToken finds the grant behind an agent's token, and why it is no longer good, if it is not.
func (a *Service) GrantByToken(ctx context.Context, token string) (*kernel.Grant, []api.Reason, error) {
	grant, now, err := findByToken(ctx, a.store, token, "an agent's", (*store.Tx).GrantByToken)
	if err != nil {
		return nil, nil, err
	}
	return grant, grant.CheckActive(now), nil
}

// GrantByToken calls [Service.GrantByToken] in one of the caller's database slots.
func (a *Authenticator) GrantByToken(ctx context.Context, token string) (grant *kernel.Grant, lapsed []api.Reason, err error) {
	err = a.slots.WithDBSlot(ctx, func() (err error) {
		grant, lapsed, err = a.service.GrantByToken(ctx, token)
		return err
	})
	return grant, lapsed, err
}

// Person finds the person behind a token.
func (a *Service) Person(ctx context.Context, token string) (*api.Person, error) {
	person, _, err := findByToken(ctx, a.store, token, "a person's", (*store.Tx).PersonByToken)
	return person, err
}

// Worker finds the worker behind a token.
func (a *Service) Worker(ctx context.Context, token string) (*api.Worker, error) {
	worker, _, err := findByToken(ctx, a.store, token, "a worker's", (*store.Tx).WorkerByToken)
	return worker, err
}
