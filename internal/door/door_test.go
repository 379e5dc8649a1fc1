package door_test

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// routes lists the routes in a door's OpenAPI document, which it fetches without a token.
func routes(t *testing.T, at client.Door) (all []string) {
	var document struct{ Paths map[string]map[string]any }
	Check(t, json.Unmarshal([]byte(call{client.Door{URL: at.URL}, "GET /openapi.json", "", nil}.do(t).body), &document))
	for path, methods := range document.Paths {
		for method := range methods {
			all = append(all, strings.ToUpper(method)+" "+path)
		}
	}
	slices.Sort(all)
	return all
}

func TestEveryDoorServesReadyz(t *testing.T) {
	d := startDoors(t, server.Config{})
	for _, at := range []client.Door{d.agent, d.worker, d.operator} {
		for _, method := range []string{"GET", "HEAD"} {
			Want(t, "200", call{client.Door{URL: at.URL}, method + " /readyz", "", nil}.do(t).status)
		}
	}
}

func TestEveryRouteRejectsAnotherDoorsToken(t *testing.T) {
	t.Parallel()
	d := startDoors(t, server.Config{})
	all := []client.Door{d.agent, d.operator, d.worker}
	for n, at := range all {
		for _, route := range routes(t, at) {
			for _, token := range []string{"", all[(n+1)%3].Token, all[(n+2)%3].Token} {
				r := call{client.Door{URL: at.URL, Token: token}, route, "{}", nil}.expect(t, 401, "this door takes")
				Want(t, "Bearer", r.header.Get("WWW-Authenticate"))
			}
		}
	}
}

func TestGetRequestsChangeNothing(t *testing.T) {
	t.Parallel()
	d := startDoors(t, server.Config{})
	var ids []string
	for p, wait := range map[*api.Proposal]time.Duration{new(Pay("a", "a", 1)): Patience, new(Pay("b", "b", 600)): 0, new(Do("ship", "c")): 0} {
		ids = append(ids, d.Propose(*p, wait).Intent.ID)
	}
	ids = append(ids, "person:admin", "workload:courier", Must(d.Admin.Grants(t.Context(), client.Page{}))(t).Grants[0].ID)
	before := string(d.Dump())
	for _, at := range []client.Door{d.agent, d.operator, d.worker} {
		// An export is the exception, because it records who took it.
		for _, route := range slices.DeleteFunc(routes(t, at), func(route string) bool { return strings.HasSuffix(route, "/export") }) {
			for _, id := range ids {
				_, path, _ := strings.Cut(strings.ReplaceAll(route, "{id}", id), " ")
				call{at, "GET " + path, "", http.Header{"X-Http-Method-Override": {"POST"}}}.expect(t, 0, "")
			}
		}
	}
	Want(t, "true [a]", before == string(d.Dump()), d.Target.Effects())
}

func TestZeroWaitReturnsImmediately(t *testing.T) {
	t.Parallel()
	d := startDoors(t, server.Config{})
	d.Target.Hold("bank")
	ctx, cancel := context.WithTimeout(t.Context(), 19*time.Second) // just short of the default wait
	defer cancel()
	decision := Must(d.Agent.Propose(ctx, Pay("a", "a", 1), client.Options{}))(t)
	Want(t, "202 sending sending", Outcome(decision), Must(d.Agent.Intent(ctx, decision.Intent.ID, 0))(t).State)
	Want(t, "<nil>", Must(client.Worker(d.worker).Claim(ctx, api.Claim{}, 0))(t))
}

func TestClientDisconnectDoesNotCancelIntentAndRetryJoins(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, d doors) {
		release := d.Target.Hold("bank")
		ctx, leave := context.WithCancel(t.Context())
		Later(func() int { return Status(d.Agent.Propose(ctx, Pay("a", "a", 1), client.Options{Wait: Patience})) })
		Receive(t, d.Target.Arrived)
		Parked(t, "(*Engine).awaitIntent", 1)
		leave()
		Parked(t, "(*Engine).awaitIntent", 0) // the server has noticed the disconnect
		repeat := Later(func() api.Decision { return d.Propose(Pay("a", "a", 1), Patience) })
		Parked(t, "(*Engine).awaitIntent", 1)
		release()
		got := Receive(t, repeat)
		Want(t, "200 verified true 1 ok [a]", Outcome(got), got.Duplicate, len(got.Intent.Attempts),
			got.Intent.Attempts[0].Outcome, d.Target.Effects())
	})
}

func TestDisconnectedWorkerGetsNoLease(t *testing.T) {
	d := startDoors(t, server.Config{})
	conn := raw(t, d.worker, "/v0/adapter/work-orders/claims?wait=2m", "Content-Length: 2\r\n\r\n{}")
	Parked(t, "(*Engine).Claim", 1)
	Check(t, conn.Close())
	Parked(t, "(*Engine).Claim", 0)
	Want(t, "202 queued", Outcome(d.Propose(Do("ship", "parcel"), 0)))
}
