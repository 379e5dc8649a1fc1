// Package auth issues, revokes and authenticates credentials.
//
// [Service] manages grants for agents, tokens for people and workers, and runtime registrations.
// [Authenticator] identifies the caller of a request from one of those tokens, a console session,
// or a credential of an external issuer, which package verify checks. Only hashes of tokens are
// stored.
//
// Authorization is the kernel's job: see [kernel.Authorize] for people and [kernel.Grant] for
// agents.
package auth

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// Service issues and revokes credentials. Its methods take callers that are already authenticated,
// and check their permissions.
type Service struct {
	store    *store.Store
	releases *active.Releases
	log      *slog.Logger
}

// New returns a Service for the given store and its releases.
func New(db *store.Store, releases *active.Releases, log *slog.Logger) *Service {
	return &Service{store: db, releases: releases, log: log}
}

// Token prefixes help people and secret scanners to recognize a token. No check relies on them.
const (
	AgentPrefix   = "dsa_"
	PersonPrefix  = "dsp_"
	WorkerPrefix  = "dsw_"
	codePrefix    = "dsc_"
	sessionPrefix = "dss_"
)

// NewToken returns a token with at least 128 random bits.
func NewToken(prefix string) string { return prefix + strings.ToLower(rand.Text()) }

// hashToken needs no salt or key stretching, because tokens are random.
func hashToken(token string) string { return canon.Digest("token", token) }

// A rejected credential gets the same error whatever the cause, so that the reply reveals nothing.
var (
	errNotAgent  = unauthenticated("an agent's")
	errNotPerson = unauthenticated("a person's")
	errNotWorker = unauthenticated("a worker's")
)

func unauthenticated(whose string) error {
	return kernel.Unauthenticatedf("this door takes %s token, as Authorization: Bearer TOKEN, and the request has no valid one", whose)
}

// GrantByToken returns the grant of an agent's token, or an Unauthenticated error. If the grant
// has expired or been revoked, inactive says why, and the caller must check it.
func (s *Service) GrantByToken(ctx context.Context, token string) (grant *kernel.Grant, inactive []api.Reason, err error) {
	err = s.store.ReadNoSnapshot(ctx, func(tx *store.ReadTx) (err error) {
		grant, err = tx.GrantByToken(hashToken(token))
		if err != nil {
			return err
		}
		if grant == nil {
			return errNotAgent
		}
		inactive = grant.CheckActive(tx.Now())
		return nil
	})
	return grant, inactive, err
}

// Person returns the person with a built-in token, or an Unauthenticated error.
func (s *Service) Person(ctx context.Context, token string) (person *api.Person, err error) {
	err = s.store.ReadNoSnapshot(ctx, func(tx *store.ReadTx) (err error) {
		person, err = tx.PersonByToken(hashToken(token))
		if err == nil && person == nil {
			return errNotPerson
		}
		return err
	})
	return person, err
}

// Worker returns the worker with a built-in token, or an Unauthenticated error.
func (s *Service) Worker(ctx context.Context, token string) (worker *api.Worker, err error) {
	err = s.store.ReadNoSnapshot(ctx, func(tx *store.ReadTx) (err error) {
		worker, err = tx.WorkerByToken(hashToken(token))
		if err == nil && worker == nil {
			return errNotWorker
		}
		return err
	})
	return worker, err
}
