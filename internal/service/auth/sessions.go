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
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/store"
)

// Limits on signing in to the console.
const (
	// CodeTTL is how long a one-time code lasts, and SessionTTL a session. Use extends neither.
	CodeTTL    = 10 * time.Minute
	SessionTTL = 8 * time.Hour
	// MaxSessionsPerPerson is how many codes one person may have, and how many sessions. One more ends the oldest.
	MaxSessionsPerPerson = 20
)

// The kinds of pass. Each is also the purpose of its hash, so one cannot be found as the other, or as a token.
const (
	kindCode    = "console-code"
	kindSession = "console-session"
)

// Session is a person's stay in the console. Only the hash of its token is stored.
type Session struct {
	Token string
	Ends  time.Time
}

// IntentPath is the path of an intent's page in the console.
func IntentPath(id string) string { return "/intents/" + url.PathEscape(id) }

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

// ConsoleLink gives a one-time link to the holder of a token that [Authenticator.AuthenticateOperator] has just taken.
func (s *Authenticator) ConsoleLink(ctx context.Context, token string, asked api.NewConsoleLink) (link api.ConsoleLink, err error) {
	var outside *verify.Token
	if verify.IsJWT(token) {
		outside, err = s.verifyToken(ctx, identity.Operators, token)
	} else {
		err = s.releases.Sync(ctx) // the release may name the console's address
	}
	if err != nil {
		return link, s.maskCredentialError(identity.OperatorDoor, err, errUnauthenticated("a person's"))
	}
	code, next := NewToken("dsc_"), ""
	if asked.Intent != "" {
		if err := s.store.Read(ctx, func(tx *store.Tx) error {
			if tx.Intent(asked.Intent) == nil {
				return kernel.NotFoundf("there is no intent %.60q", asked.Intent)
			}
			return nil
		}); err != nil {
			return link, err
		}
		next = "?next=" + IntentPath(asked.Intent)
	}
	err = s.store.Write(ctx, func(tx *store.Tx) error {
		// The token is looked at again here, or a code could outlive one that has just been replaced.
		person, horizon := tx.PersonByToken(hashToken(token)), tx.Now().Add(CodeTTL+SessionTTL)
		if outside != nil {
			person, horizon = personForProviderToken(tx, outside), outside.Expiry
		}
		switch {
		case person == nil:
			return errUnauthenticated("a person's")
		case outside != nil && !isSubset(person.Roles, outside.Roles):
			return kernel.Forbiddenf("%s has roles that this token lacks, and a session would have them all; get a new token from the provider", person.ID)
		}
		link = api.ConsoleLink{URL: s.consoleURL() + "/signin" + next + "#code=" + code, Person: person.ID, ExpiresAt: earlier(tx.Now().Add(CodeTTL), horizon).UTC()}
		tx.AddSession(store.Session{Hash: canon.Digest(kindCode, code), Kind: kindCode, Person: person.ID, ExpiresAt: link.ExpiresAt, MaxExpiry: horizon}, MaxSessionsPerPerson)
		return nil
	})
	return link, err
}

// personForProviderToken is the person of a provider's token, or nil if they have been removed since it was issued.
func personForProviderToken(tx *store.Tx, t *verify.Token) *api.Person {
	if seen := tx.SignIn(t.Principal); seen == nil || !t.IssuedAt.After(seen.RejectedUntil) {
		return nil
	}
	return tx.Person(t.Principal)
}

func isSubset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(one string) bool { return !slices.Contains(all, one) })
}

// RedeemCode turns a one-time code into a session.
func (s *Authenticator) RedeemCode(ctx context.Context, code string) (session Session, err error) {
	spent := kernel.Unauthenticatedf("this link has been used or has expired; doorsill console makes a new one")
	err = s.updateSession(ctx, canon.Digest(kindCode, code), spent, func(tx *store.Tx, p *store.Session) {
		tx.DeleteSession(p.Hash)
		session = startSession(tx, p.Person, "link", earlier(tx.Now().Add(SessionTTL), p.MaxExpiry))
	})
	if err != nil {
		return Session{}, err
	}
	return session, nil
}

// SignOut ends a session, if there is one with this token.
func (s *Authenticator) SignOut(ctx context.Context, token string) error {
	return s.updateSession(ctx, canon.Digest(kindSession, token), nil, func(tx *store.Tx, p *store.Session) { tx.DeleteSession(p.Hash) })
}

// updateSession writes under a pass, or gives missing. It reads first, so that a stranger holds up no write.
func (s *Authenticator) updateSession(ctx context.Context, hash string, missing error, write func(*store.Tx, *store.Session)) error {
	var p *store.Session
	if err := s.store.Read(ctx, func(tx *store.Tx) error { p = tx.Session(hash); return nil }); err != nil {
		return err
	} else if p == nil {
		return missing
	}
	return s.store.Write(ctx, func(tx *store.Tx) error {
		p = tx.Session(hash)
		if p == nil {
			return missing
		}
		write(tx, p)
		return nil
	})
}

func startSession(tx *store.Tx, person, via string, ends time.Time) Session {
	session := Session{Token: NewToken("dss_"), Ends: ends}
	tx.AddSession(store.Session{Hash: canon.Digest(kindSession, session.Token), Kind: kindSession, Person: person, ExpiresAt: ends, MaxExpiry: ends}, MaxSessionsPerPerson)
	tx.Record(kernel.Event{Type: evidence.PersonSignedIn, Subject: person, Data: canon.Object{"via": via, "expires": ends.Format(time.RFC3339)}})
	return session
}

// AuthenticateSession finds the person of a session, with the roles that they hold now. That of a
// provider's person is good only while the release trusts the provider for operators.
func (s *Authenticator) AuthenticateSession(ctx context.Context, token string) (person *api.Person, err error) {
	trusted, err := s.IdentityConfig(ctx)
	if err != nil {
		return nil, err
	}
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		if p := tx.Session(canon.Digest(kindSession, token)); p != nil && trusted.AllowsOperator(p.Person) {
			person = tx.Person(p.Person)
		}
		if person == nil {
			return kernel.Unauthenticatedf("you are not signed in, or your session has ended")
		}
		return nil
	})
	return person, err
}
