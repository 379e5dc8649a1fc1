package auth_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	mcpconnector "github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// newAuthenticator returns the authenticator of a second replica on the site's database.
func (s site) newAuthenticator(environ ...string) *auth.Authenticator {
	options := server.ReleaseOptions(mcpconnector.Options{Environ: append(environ, s.Config.Environ...)})
	options.Lenient = true
	db := Must(server.OpenStore(s.t.Context(), s.Config.Data, s.Config.Database))(s.t)
	d := active.New(db, options, s.Config.Log)
	s.t.Cleanup(func() { d.Close(); Check(s.t, db.Close()) })
	Check(s.t, d.Activate(s.t.Context(), Must(release.Load(s.Config.Release, options))(s.t)))
	slots := engine.New(engine.Config{Store: db, Releases: d})
	return auth.NewAuthenticator(auth.New(db, d, s.Config.Log), slots, s.ConsoleURL)
}

func (s site) signInCode(o client.Operator) string {
	_, code, _ := strings.Cut(Must(o.ConsoleLink(s.t.Context(), ""))(s.t).URL, "#code=")
	return code
}

func (s site) enrolController(roles ...string) client.Operator {
	return client.Operator{URL: s.URLs.Operator,
		Token: Must(s.Admin.EnrolPerson(s.t.Context(), api.Person{ID: "person:controller", Roles: roles}))(s.t).Token}
}

func isUnauthenticated(_ any, err error) bool {
	denial, is := errors.AsType[*kernel.Denial](err)
	return is && denial.Kind == kernel.Unauthenticated
}

func (s site) countRows(query string) (n int) {
	Check(s.t, s.SQL().QueryRow(`SELECT count(*) FROM `+query).Scan(&n))
	return n
}

func TestSignInCodeIsSingleUse(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		s, ctx := start(t, server.Config{Database: database}), t.Context()
		code, replicas := s.signInCode(s.enrolController("controller")), []*auth.Authenticator{s.newAuthenticator(), s.newAuthenticator()}
		Want(t, "true", isUnauthenticated(replicas[0].AuthenticateSession(ctx, code)))
		var racing sync.WaitGroup
		var spent atomic.Int64
		won := make(chan auth.Session, 16)
		for n := range cap(won) {
			racing.Go(func() {
				if session, err := replicas[n%2].RedeemCode(ctx, code); err == nil {
					won <- session
				} else if isUnauthenticated(nil, err) {
					spent.Add(1)
				}
			})
		}
		racing.Wait()
		Want(t, "1 15", len(won), spent.Load())
		session, authenticator := Receive(t, won), replicas[0]
		Want(t, "&{person:controller [controller]} 8h0m0s", Must(authenticator.AuthenticateSession(ctx, session.Token))(t),
			time.Until(session.Ends).Round(time.Hour))
		Want(t, "1 true", strings.Count(string(s.Dump()), "person.signed_in"), isUnauthenticated(authenticator.RedeemCode(ctx, session.Token)))
		for _, secret := range []string{session.Token, s.signInCode(s.Admin)} {
			Want(t, "false", strings.Contains(string(s.Dump())+s.log(), secret))
			Want(t, "401 401 401", Status(client.Operator{URL: s.URLs.Operator, Token: secret}.People(ctx)), Status(s.agent(secret).Actions(ctx)),
				Status(client.Worker{URL: s.URLs.Worker, Token: secret}.Claim(ctx, api.Claim{}, 0)))
		}
		Want(t, "true <nil>", isUnauthenticated(authenticator.AuthenticateSession(ctx, s.Admin.Token)), authenticator.SignOut(ctx, "never one"))
		Check(t, replicas[1].SignOut(ctx, session.Token))
		Want(t, "true", isUnauthenticated(authenticator.AuthenticateSession(ctx, session.Token)))
	})
}

func TestCodeAndSessionExpiryAndInvalidation(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		s, ctx := start(t, server.Config{Database: database}), t.Context()
		authenticator := s.newAuthenticator()
		age := func(span time.Duration) {
			Must(s.SQL().Exec(fmt.Sprint(`UPDATE passes SET ends_at = ends_at - `, span.Microseconds())))(t)
		}
		for name, c := range map[string]struct {
			then func()
			want string
		}{
			"nine minutes": {func() { age(9 * time.Minute) }, "false false"},
			"ten minutes":  {func() { age(10 * time.Minute) }, "true false"},
			"eight hours":  {func() { age(8 * time.Hour) }, "true true"},
			"a new token":  {func() { s.enrolController("controller") }, "true true"},
			"removal":      {func() { Must(s.Admin.RemovePerson(ctx, "person:controller"))(t) }, "true true"},
		} {
			person := s.enrolController("controller")
			code, session := s.signInCode(person), Must(authenticator.RedeemCode(ctx, s.signInCode(person)))(t)
			c.then()
			Want(t, name+" "+c.want, name, isUnauthenticated(authenticator.RedeemCode(ctx, code)),
				isUnauthenticated(authenticator.AuthenticateSession(ctx, session.Token)))
		}

		var sessions []auth.Session
		for range auth.MaxSessionsPerPerson + 1 {
			sessions = append(sessions, Must(authenticator.RedeemCode(ctx, s.signInCode(s.Admin)))(t))
		}
		Want(t, "true false", isUnauthenticated(authenticator.AuthenticateSession(ctx, sessions[0].Token)),
			isUnauthenticated(authenticator.AuthenticateSession(ctx, sessions[1].Token)))
		for range auth.MaxSessionsPerPerson + 1 {
			s.signInCode(s.Admin)
		}
		Want(t, "40", s.countRows(`passes WHERE person = 'person:admin'`))
		age(8 * time.Hour)
		s.signInCode(s.Admin)
		Want(t, "1", s.countRows(`passes`))
	})
}

func TestSessionDoesNotExceedProviderToken(t *testing.T) {
	t.Parallel()
	s, ctx, expiry := start(t, server.Config{}), t.Context(), unixIn(5*time.Minute)
	authenticator, older := s.newAuthenticator(), s.person(claims{"exp": expiry, "iat": unixIn(-time.Minute)})
	session := Must(authenticator.RedeemCode(ctx, s.signInCode(older)))(t)
	Want(t, fmt.Sprint(expiry, expiry), session.Ends.Unix(), Must(older.ConsoleLink(ctx, ""))(t).ExpiresAt.Unix())

	Must(s.person(claims{"iat": unixIn(-30 * time.Second), "groups": []string{"finance", "platform"}}).People(ctx))(t)
	Want(t, "[admin controller] 403", Must(authenticator.AuthenticateSession(ctx, session.Token))(t).Roles, Status(older.ConsoleLink(ctx, "")))
	Must(s.Admin.RemovePerson(ctx, "person:"+s.URL+"#u1"))(t)
	Must(s.person(claims{"iat": unixIn(5 * time.Second)}).People(ctx))(t)
	Want(t, "true", isUnauthenticated(authenticator.AuthenticateSession(ctx, session.Token)))
}
