package server_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestReplicasChargeChildGrantUsesToParent(t *testing.T) {
	t.Parallel()
	all := startReplicas(t, pgtest.Database(t))
	all.setToken(all[0].Grant(api.Terms{Uses: new(int64(7))}).Token)
	for n, s := range all {
		s.Agent.Token = Must(s.Agent.Delegate(t.Context(),
			api.NewGrant{Terms: api.Terms{Agent: fmt.Sprint("agent:", n)}}))(t).Token
	}
	Want(t, "map[200 reported:7 403 grant_used_up:23]",
		countOutcomes(all.proposeConcurrently(30, func(n int) api.Proposal { return Do("note", n) })))
	Want(t, "7", len(all[0].Target.Effects()))
}

func TestRevocationCoversConcurrentlyDelegatedGrants(t *testing.T) {
	t.Parallel()
	all := startReplicas(t, pgtest.Database(t))
	parent, minted := all[0].Grant(api.Terms{}), make(chan struct{}, 600)
	var racers sync.WaitGroup
	for _, s := range all {
		racers.Go(func() {
			for agent := (client.Agent{URL: s.URLs.Agent, Token: parent.Token}); len(minted) < 500; minted <- struct{}{} {
				if _, err := agent.Delegate(t.Context(), api.NewGrant{Terms: api.Terms{Agent: "agent:child"}}); err != nil {
					return
				}
			}
		})
	}
	for range 9 {
		Receive(t, minted)
	}
	Must(all[0].Admin.RevokeGrant(t.Context(), parent.ID))(t)
	racers.Wait()
	for _, g := range Must(all[1].Admin.Grants(t.Context(), client.Page{Limit: 500}))(t).Grants {
		if g.Ancestors != nil && g.RevokedAt.IsZero() {
			t.Errorf("%s is live", g.ID)
		}
	}
}

func TestReplicasSerializeCaseVersionsAndStopStaleIntents(t *testing.T) {
	t.Parallel()
	all, ctx := startReplicas(t, pgtest.Database(t)), t.Context()
	Must(all[0].Admin.PutCase(ctx, "c", api.CaseUpdate{Status: "open"}))(t)
	var racers sync.WaitGroup
	for racer := range 9 {
		racers.Go(func() {
			for n, admitted := 0, true; admitted && n < 100; n++ {
				p := independentPayments(fmt.Sprint(racer, "-"), 1)(n)
				p.Case, p.CaseVersion = "c", 1
				admitted = all[racer%3].Propose(p, 0).Decision == api.Admitted
			}
		})
	}
	for range 9 {
		Receive(t, all[0].Target.Arrived)
	}
	statuses := make([]int, 6)
	for n := range statuses {
		racers.Go(func() {
			statuses[n] = Status(all[n%3].Admin.PutCase(ctx, "c", api.CaseUpdate{Status: "open", Version: new(int64(1))}))
		})
	}
	racers.Wait()
	slices.Sort(statuses)
	history := Must(all[1].Admin.CaseHistory(ctx, "c", client.Page{}))(t).Cases
	Want(t, "[0 409 409 409 409 409] 2", statuses, len(history))
	for _, i := range Must(all[2].Admin.Intents(ctx, "", client.Page{Limit: 500}))(t).Intents {
		if len(i.Attempts) > 0 && i.Attempts[0].GatedAt.After(history[0].UpdatedAt) {
			t.Errorf("%s passed the gate at %v, after %v", i.ID, i.Attempts[0].GatedAt, history[0].UpdatedAt)
		}
	}
}

func TestCaseLifecycleOverHTTP(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		const id = "cases/314?#%"
		s, ctx := Start(t, server.Config{Database: database}), t.Context()
		for _, data := range []string{`{"limit":9007199254740993,"old":true}`, `{"limit":9007199254740992,"new":null}`} {
			Must(s.Admin.PutCase(ctx, id, api.CaseUpdate{Status: "open", Data: []byte(data)}))(t)
		}
		Want(t, `{"from":1,"to":2,"changes":[{"field":"data.limit","before":9007199254740993,"after":9007199254740992},`+
			`{"field":"data.new","after":null},{"field":"data.old","before":true}]}`, string(Must(json.Marshal(Must(s.Admin.CompareCase(ctx, id, 0, 0))(t)))(t)))
		Want(t, "404 404 404", Status(s.Admin.CompareCase(ctx, id, 3, 0)),
			Status(s.Admin.CaseHistory(ctx, "none", client.Page{})), Status(s.Agent.Case(ctx, "none", "")))

		claim := api.NewClaim{
			ID: "a", Kind: "k", Source: "s", Content: []byte(`"private"`), ValidUntil: time.Now().Add(time.Hour),
			Purposes: []string{"*"},
		}
		digest := Must(s.Admin.AddClaim(ctx, id, claim))(t).Digest
		claim.ID, claim.Content = "large", fmt.Appendf(nil, "%q", strings.Repeat("x", kernel.MaxCaseDataBytes))
		Want(t, "400", Status(s.Admin.AddClaim(ctx, id, claim)))
		p := Pay("a", "a", 1)
		p.Case, p.Claims = id, []string{"a"}
		paid := s.Propose(p, Patience).Intent.ID
		recorded := Must(s.Admin.Envelope(ctx, paid))(t).Context
		Want(t, "2 [{a k s "+digest+" []}]", recorded.CaseVersion, recorded.Citations)
		file := Must(s.Agent.Case(ctx, id, ""))(t)
		Want(t, paid+" 1 <nil>", file.Effects[0].ID, len(file.Claims), file.Effects[0].Review)
		Want(t, id, Must(s.Admin.Cases(ctx, client.Page{}))(t).Cases[0].ID)

		Want(t, "["+paid+" "+id+"]", Must(s.Admin.Erase(ctx, api.Erasure{Case: id}))(t).Erased)
		tables := string(s.Dump())
		Want(t, "false false false", strings.Contains(tables, "private"), strings.Contains(tables, id),
			strings.Contains(tables, "9007199254740993"))
	})
}
