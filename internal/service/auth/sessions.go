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

// Limits on console sign-in codes and sessions. Use does not extend either lifetime.
const (
	codeTTL    = 10 * time.Minute
	sessionTTL = 8 * time.Hour
	// MaxSessionsPerPerson limits a person's codes and, separately, their sessions. Creating one
	// more deletes the oldest.
	MaxSessionsPerPerson = 20
)

// The kinds of [store.Session]. The kind is part of the hash, so a code cannot be used as a
// session, nor either as a token.
const (
	kindCode    = "console-code"
	kindSession = "console-session"
)

// Session is a signed-in console session. Only the hash of its token is stored.
type Session struct {
	Token string
	Ends  time.Time
}

// IntentPath returns the path of an intent's page in the console.
func IntentPath(id string) string { return "/intents/" + url.PathEscape(id) }

// ConsoleLink returns a link with a one-time code that signs the holder of token in to the
// console. [Authenticator.AuthenticateOperator] must have accepted the token for this request.
func (a *Authenticator) ConsoleLink(ctx context.Context, token string, request api.NewConsoleLink) (link api.ConsoleLink, err error) {
	var providerToken *verify.Token
	if verify.IsJWT(token) {
		providerToken, err = a.verifyToken(ctx, identity.Operators, token)
	} else {
		err = a.releases.Sync(ctx) // the release may set the console's URL
	}
	if err != nil {
		return link, a.maskCredentialError(identity.OperatorDoor, err, errNotPerson)
	}
	page := a.consoleURL() + "/signin"
	if request.Intent != "" {
		if err := a.checkIntentExists(ctx, request.Intent); err != nil {
			return link, err
		}
		page += "?next=" + IntentPath(request.Intent)
	}
	code := NewToken(codePrefix)
	err = a.store.Write(ctx, func(tx *store.WriteTx) error {
		// Look the token up again, or the code could outlive a token that was just replaced.
		person, err := tx.PersonByToken(hashToken(token))
		if err != nil {
			return err
		}
		maxExpiry := tx.Now().Add(codeTTL + sessionTTL)
		if providerToken != nil {
			person, err = personForProviderToken(tx.ReadTx, providerToken)
			if err != nil {
				return err
			}
			maxExpiry = providerToken.Expiry
		}
		if person == nil {
			return errNotPerson
		}
		if providerToken != nil && !isSubset(person.Roles, providerToken.Roles) {
			return kernel.Forbiddenf("%s has roles that this token lacks, and a session would have them all; get a new token from the provider",
				person.ID)
		}
		expiry := earliest(tx.Now().Add(codeTTL), maxExpiry).UTC()
		stored := store.Session{Hash: canon.Digest(kindCode, code), Kind: kindCode, Person: person.ID, ExpiresAt: expiry, MaxExpiry: maxExpiry}
		tx.AddSession(stored, MaxSessionsPerPerson)
		link = api.ConsoleLink{URL: page + "#code=" + code, Person: person.ID, ExpiresAt: expiry}
		return nil
	})
	return link, err
}

func (a *Authenticator) checkIntentExists(ctx context.Context, id string) error {
	i, err := store.Get(ctx, a.store, func(tx *store.ReadTx) (*kernel.Intent, error) { return tx.Intent(id) })
	if err == nil && i == nil {
		return kernel.NotFoundf("there is no intent %.60q", id)
	}
	return err
}

// RedeemCode exchanges a one-time code for a session.
func (a *Authenticator) RedeemCode(ctx context.Context, code string) (session Session, err error) {
	errUsed := kernel.Unauthenticatedf("this link has been used or has expired; doorsill console makes a new one")
	err = a.updateSession(ctx, canon.Digest(kindCode, code), errUsed, func(tx *store.WriteTx, stored *store.Session) {
		tx.DeleteSession(stored.Hash)
		session = startSession(tx, stored.Person, "link", earliest(tx.Now().Add(sessionTTL), stored.MaxExpiry))
	})
	if err != nil {
		return Session{}, err
	}
	return session, nil
}

// SignOut ends the session with this token, if there is one.
func (a *Authenticator) SignOut(ctx context.Context, token string) error {
	return a.updateSession(ctx, canon.Digest(kindSession, token), nil, func(tx *store.WriteTx, stored *store.Session) {
		tx.DeleteSession(stored.Hash)
	})
}

// AuthenticateSession returns the person of a session, with their current roles. The session of a
// person from an identity provider is valid only while the release trusts it for operators.
func (a *Authenticator) AuthenticateSession(ctx context.Context, token string) (person *api.Person, err error) {
	config, err := a.IdentityConfig(ctx)
	if err != nil {
		return nil, err
	}
	err = a.store.Read(ctx, func(tx *store.ReadTx) error {
		stored, err := tx.Session(canon.Digest(kindSession, token))
		if err != nil {
			return err
		}
		if stored != nil && config.AllowsOperator(stored.Person) {
			person, err = tx.Person(stored.Person)
			if err != nil {
				return err
			}
		}
		if person == nil {
			return kernel.Unauthenticatedf("you are not signed in, or your session has ended")
		}
		return nil
	})
	return person, err
}

// updateSession runs update on the code or session with this hash, or returns notFound. It checks
// in a read first, so that an unauthenticated caller cannot cause a write.
func (a *Authenticator) updateSession(ctx context.Context, hash string, notFound error, update func(*store.WriteTx, *store.Session)) error {
	stored, err := store.Get(ctx, a.store, func(tx *store.ReadTx) (*store.Session, error) { return tx.Session(hash) })
	if err != nil {
		return err
	}
	if stored == nil {
		return notFound
	}
	return a.store.Write(ctx, func(tx *store.WriteTx) error {
		stored, err := tx.Session(hash)
		if err != nil {
			return err
		}
		if stored == nil {
			return notFound
		}
		update(tx, stored)
		return nil
	})
}

func startSession(tx *store.WriteTx, person, via string, expiry time.Time) Session {
	token := NewToken(sessionPrefix)
	stored := store.Session{Hash: canon.Digest(kindSession, token), Kind: kindSession, Person: person, ExpiresAt: expiry, MaxExpiry: expiry}
	tx.AddSession(stored, MaxSessionsPerPerson)
	tx.Record(kernel.Event{Type: evidence.PersonSignedIn, Subject: person, Data: canon.Object{"via": via, "expires": expiry.Format(time.RFC3339)}})
	return Session{Token: token, Ends: expiry}
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
