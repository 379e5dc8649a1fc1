package auth

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/identity"
	"github.com/doorsill/doorsill/internal/store"
)

// Limits on signing in to the console.
const (
	// CodeFor is how long a one-time code lasts, and SessionFor a session. Use extends neither.
	CodeFor    = 10 * time.Minute
	SessionFor = 8 * time.Hour
	// MaxPasses is how many codes one person may have, and how many sessions. One more ends the oldest.
	MaxPasses = 20
)

// The kinds of pass. Each is also the purpose of its hash, so one cannot be found as the other, or as a token.
const (
	codePass    = "console-code"
	sessionPass = "console-session"
)

// Session is a person's stay in the console. Only the hash of its token is stored.
type Session struct {
	Token string
	Ends  time.Time
}

// IntentPage is the path of an intent's page in the console.
func IntentPage(id string) string { return "/intents/" + url.PathEscape(id) }

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

// ConsoleLink gives a one-time link to the holder of a token that [Sentry.AtOperatorDoor] has just taken.
func (s *Sentry) ConsoleLink(ctx context.Context, token string, asked api.NewConsoleLink) (link api.ConsoleLink, err error) {
	var outside *identity.Token
	if identity.IsJWT(token) {
		outside, err = s.verify(ctx, identity.Operators, token)
	} else {
		err = s.Follow(ctx) // the release may name the console's address
	}
	if err != nil {
		return link, s.hush(identity.OperatorDoor, err, unknown("a person's"))
	}
	code, next := NewToken("dsc_"), ""
	if asked.Intent != "" {
		if err := s.Store.View(ctx, func(tx *store.Tx) error {
			if tx.Intent(asked.Intent) == nil {
				return kernel.Deny(kernel.NotFound, "there is no intent %.60q", asked.Intent)
			}
			return nil
		}); err != nil {
			return link, err
		}
		next = "?next=" + IntentPage(asked.Intent)
	}
	err = s.Store.Write(ctx, func(tx *store.Tx) error {
		// The token is looked at again here, or a code could outlive one that has just been replaced.
		person, horizon := tx.PersonByToken(hash(token)), tx.Now().Add(CodeFor+SessionFor)
		if outside != nil {
			person, horizon = vouchedFor(tx, outside), outside.Expiry
		}
		switch {
		case person == nil:
			return unknown("a person's")
		case outside != nil && !within(person.Roles, outside.Roles):
			return kernel.Deny(kernel.Forbidden, "%s has roles that this token lacks, and a session would have them all; get a new token from the provider", person.ID)
		}
		link = api.ConsoleLink{URL: s.ConsoleURL() + "/signin" + next + "#code=" + code, Person: person.ID, ExpiresAt: earlier(tx.Now().Add(CodeFor), horizon).UTC()}
		tx.AddPass(store.Pass{Hash: canon.Digest(codePass, code), Kind: codePass, Person: person.ID, Ends: link.ExpiresAt, Horizon: horizon}, MaxPasses)
		return nil
	})
	return link, err
}

// vouchedFor is the person of a provider's token, or nil if they have been removed since it was issued.
func vouchedFor(tx *store.Tx, t *identity.Token) *api.Person {
	if seen := tx.SignIn(t.Principal); seen == nil || !t.IssuedAt.After(seen.Barred) {
		return nil
	}
	return tx.Person(t.Principal)
}

func within(some, all []string) bool {
	return !slices.ContainsFunc(some, func(one string) bool { return !slices.Contains(all, one) })
}

// Redeem turns a one-time code into a session.
func (s *Sentry) Redeem(ctx context.Context, code string) (session Session, err error) {
	spent := kernel.Deny(kernel.Unknown, "this link has been used or has expired; doorsill console makes a new one")
	err = s.withPass(ctx, canon.Digest(codePass, code), spent, func(tx *store.Tx, p *store.Pass) {
		tx.DeletePass(p.Hash)
		session = begin(tx, p.Person, "link", earlier(tx.Now().Add(SessionFor), p.Horizon))
	})
	if err != nil {
		return Session{}, err
	}
	return session, nil
}

// SignOut ends a session, if there is one with this token.
func (s *Sentry) SignOut(ctx context.Context, token string) error {
	return s.withPass(ctx, canon.Digest(sessionPass, token), nil, func(tx *store.Tx, p *store.Pass) { tx.DeletePass(p.Hash) })
}

// withPass writes under a pass, or gives missing. It reads first, so that a stranger holds up no write.
func (s *Sentry) withPass(ctx context.Context, hash string, missing error, write func(*store.Tx, *store.Pass)) error {
	var p *store.Pass
	if err := s.Store.View(ctx, func(tx *store.Tx) error { p = tx.Pass(hash); return nil }); err != nil {
		return err
	} else if p == nil {
		return missing
	}
	return s.Store.Write(ctx, func(tx *store.Tx) error {
		if p = tx.Pass(hash); p == nil {
			return missing
		}
		write(tx, p)
		return nil
	})
}

func begin(tx *store.Tx, person, via string, ends time.Time) Session {
	session := Session{Token: NewToken("dss_"), Ends: ends}
	tx.AddPass(store.Pass{Hash: canon.Digest(sessionPass, session.Token), Kind: sessionPass, Person: person, Ends: ends, Horizon: ends}, MaxPasses)
	tx.Record(kernel.Event{Type: evidence.PersonSignedIn, Subject: person, Data: canon.Object{"via": via, "expires": ends.Format(time.RFC3339)}})
	return session
}

// AtConsole finds the person of a session, with the roles that they hold now. That of a
// provider's person is good only while the release trusts the provider for operators.
func (s *Sentry) AtConsole(ctx context.Context, token string) (person *api.Person, err error) {
	trusted, err := s.Trusted(ctx)
	if err != nil {
		return nil, err
	}
	err = s.Store.View(ctx, func(tx *store.Tx) error {
		if p := tx.Pass(canon.Digest(sessionPass, token)); p != nil && trusted.AllowsOperator(p.Person) {
			person = tx.Person(p.Person)
		}
		if person == nil {
			return kernel.Deny(kernel.Unknown, "you are not signed in, or your session has ended")
		}
		return nil
	})
	return person, err
}
