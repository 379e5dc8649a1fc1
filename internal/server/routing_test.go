package server_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func readerRuntime(clearance string, cost api.Decimal) api.Registration {
	return api.Registration{Capabilities: []string{"read"}, Clearance: clearance, Cost: cost}
}

func TestRoutingOverHTTP(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		const local = "agent:local/1?#%"
		s, ctx := Start(t, server.Config{Database: database}), t.Context()
		s.Agent.Token = s.Grant(api.Terms{Actions: []string{"note"}, Clearance: api.Confidential}).Token
		registration := readerRuntime(api.Restricted, "0.10000000000000000001")
		registration.Format, registration.Address = "a2a", "down the hall"
		Must(s.Admin.RegisterRuntime(ctx, local, registration))(t)
		Must(s.Admin.RegisterRuntime(ctx, "agent:remote", readerRuntime(api.Internal, "0.10")))(t)
		Want(t, "[{"+local+" {[read] restricted 0.10000000000000000001 a2a down the hall}} {agent:remote {[read] "+
			"internal 0.1  }}]", Must(s.Admin.Runtimes(ctx))(t).Runtimes)

		Must(s.Admin.PutCase(ctx, "c", api.CaseUpdate{Status: "open"}))(t)
		Must(s.Admin.AddClaim(ctx, "c", api.NewClaim{
			ID: "a", Kind: "k", Source: "s", Content: []byte(`"private"`), ValidUntil: time.Now().Add(time.Hour),
			Purposes: []string{"*"}, Confidentiality: api.Confidential,
		}))(t)
		request := api.NewRoute{Needs: api.Needs{Capabilities: []string{"read"}, Case: "c"}}
		route := Must(s.Agent.Route(ctx, request))(t)
		Want(t, local+" down the hall confidential confidential agent:remote not_cleared",
			route.Runtime.ID, route.Runtime.Address, route.Class, route.Clearance, route.PassedOver[0].Runtime, route.PassedOver[0].Code)
		chosen := client.Agent{URL: s.URLs.Agent, Token: route.Grant.Token}
		Want(t, `"private"`, string(Must(chosen.Case(ctx, "c", ""))(t).Claims[0].Content))
		Want(t, "422 unknown_action []", Outcome(Must(chosen.Propose(ctx, Pay("a", "a", 1), client.Options{}))(t)),
			s.Target.Effects())

		request.Exclude = []string{local}
		_, err := s.Agent.Route(ctx, request)
		problem, _ := errors.AsType[*api.Problem](err)
		Want(t, "409 [{not_cleared agent:remote: it is cleared for internal, and the work needs "+
			"confidential} {excluded "+local+": the request excludes it}]", problem.Status, problem.Reasons)

		Want(t, "1", Must(s.Admin.RemoveRuntime(ctx, local))(t).Revoked)
		Want(t, "401 404", Status(chosen.Case(ctx, "c", "")), Status(s.Admin.RemoveRuntime(ctx, local)))
		tables := string(s.Dump())
		for _, recorded := range []string{
			`"passed_over":{"agent:remote":"not_cleared"},"runtime":"` + local, `"subject":"` + route.Grant.ID,
			"route.chosen", "runtime.registered", "runtime.removed", `"refused":"issue-grant"`,
		} {
			Want(t, recorded+" true", recorded, strings.Contains(tables, recorded))
		}
	})
}

func TestRegisterRuntimeRequiresAdminAndValidInput(t *testing.T) {
	t.Parallel()
	s, ctx := Start(t, server.Config{}), t.Context()
	operator := Must(s.Admin.EnrolPerson(ctx, api.Person{ID: "person:operator", Roles: []string{"operator"}}))(t)
	for token, want := range map[string]string{operator.Token: "403 403 403", s.Agent.Token: "401 401 401"} {
		o := client.Operator{URL: s.URLs.Operator, Token: token}
		Want(t, want, Status(o.RegisterRuntime(ctx, "agent:payer", readerRuntime(api.Restricted, "0"))),
			Status(o.Runtimes(ctx)), Status(o.RemoveRuntime(ctx, "agent:payer")))
	}
	for _, bad := range []api.Registration{
		readerRuntime("secret", "1"), readerRuntime("", "1"), readerRuntime(api.Public, ""),
		readerRuntime(api.Public, "-1"), readerRuntime(api.Public, "1e9"), readerRuntime(api.Public, "1/2"),
		{Clearance: api.Public, Cost: "1"},
		{Capabilities: []string{"two words"}, Clearance: api.Public, Cost: "1"},
	} {
		Want(t, fmt.Sprint(bad, 400), bad, Status(s.Admin.RegisterRuntime(ctx, "agent:a", bad)))
	}
	for _, id := range []string{"a", "person:a", "agent:doorsill"} {
		Want(t, id+" 400", id, Status(s.Admin.RegisterRuntime(ctx, id, readerRuntime(api.Public, "1"))))
	}
	Want(t, "[]", Must(s.Admin.Runtimes(ctx))(t).Runtimes)
	Want(t, "400", Status(s.Agent.Delegate(ctx, api.NewGrant{}))) // only a route may leave the agent out
}

func TestLoweringClearanceRevokesConcurrentlyRoutedGrants(t *testing.T) {
	t.Parallel()
	all, ctx := startReplicas(t, pgtest.Database(t)), t.Context()
	Must(all[0].Admin.RegisterRuntime(ctx, "agent:r", readerRuntime(api.Internal, "1")))(t)
	minted := make(chan struct{}, 90)
	var racers sync.WaitGroup
	for _, s := range all {
		racers.Go(func() {
			for range cap(minted) / len(all) {
				if _, err := s.Agent.Route(ctx, api.NewRoute{Needs: api.Needs{Class: api.Public}}); err != nil {
					t.Error(err)
				}
				minted <- struct{}{}
			}
		})
	}
	Receive(t, minted)
	Want(t, "true", Must(all[0].Admin.RegisterRuntime(ctx, "agent:r", readerRuntime(api.Public, "1")))(t).Revoked > 0)
	racers.Wait()
	for _, g := range Must(all[1].Admin.Grants(ctx, client.Page{Limit: 500}))(t).Grants {
		if g.Agent == "agent:r" && g.RevokedAt.IsZero() != (g.Clearance == api.Public) {
			t.Errorf("%s is cleared for %s, and was revoked at %v", g.ID, g.Clearance, g.RevokedAt)
		}
	}
}
