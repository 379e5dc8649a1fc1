package mcp_test

import (
	_ "embed"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door/mcp"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

//go:embed testdata/doorsill.yaml
var release string

// shortHold is for tests that wait for the hold to end. Tests whose calls finish by themselves use [Patience].
const shortHold = 50 * time.Millisecond

// fixture is a Doorsill server in front of the mock notes server.
type fixture struct {
	*Site
	notes     *upstream
	transport transport
	t         *testing.T
}

func start(t *testing.T, w transport, hold time.Duration) *fixture {
	s := &fixture{notes: startUpstream(t, "notes"), transport: w, t: t}
	s.Site = Start(t, server.Config{Hold: hold})
	s.activate(release)
	return s
}

// forEachTransport runs a test once for each transport, each time with a new server and a connected client.
func forEachTransport(t *testing.T, transports []transport, hold time.Duration, test func(*testing.T, *fixture, *peer)) {
	t.Parallel()
	for _, w := range transports {
		t.Run(w.String(), func(t *testing.T) {
			t.Parallel()
			s := start(t, w, hold)
			test(t, s, s.connect(s.Agent.Token))
		})
	}
}

func (s *fixture) activate(release string) {
	s.t.Helper()
	pin := canon.Digest("mcp-tool", canon.Object{"name": "put", "inputSchema": canon.Object{"type": "object"}})
	s.Rewrite(strings.NewReplacer("$URL", s.notes.url, "$PIN", pin).Replace(release))
	Must(s.Reload(s.t.Context()))(s.t)
}

func (s *fixture) newPeer(token string) *peer {
	return newPeer(s.t, s.transport, client.Agent{URL: s.Agent.URL, Token: token}, mcp.Options{Hold: s.Config.Hold})
}

func (s *fixture) connect(token string) *peer { return s.newPeer(token).handshake() }

// connectNewGrant connects with a new grant for the given actions, or for all actions if none is given.
func (s *fixture) connectNewGrant(actions ...string) *peer {
	return s.connect(s.Grant(api.Terms{Actions: actions}).Token)
}

// waitForIntentIn waits until some intent is in a state, and returns its id. It asks as an operator, so the agent is
// not told the outcome.
func (s *fixture) waitForIntentIn(state api.State) (id string) {
	s.t.Helper()
	eventually(s.t, "one intent is "+string(state), func() bool {
		for _, i := range Must(s.Admin.Intents(s.t.Context(), string(state), client.Page{}))(s.t).Intents {
			id = i.ID
		}
		return id != ""
	})
	return id
}

func (s *fixture) approve(id string) {
	s.t.Helper()
	Must(s.Admin.Approve(s.t.Context(), id, api.Opinion{Digest: Must(s.Admin.Intent(s.t.Context(), id))(s.t).Digest}))(s.t)
}

func (s *fixture) recorded(text string) bool { return strings.Contains(string(s.Dump()), text) }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func note(key, text string) string { return fmt.Sprintf(`{"key":%q,"text":%q}`, key, text) }
func key(key string) string        { return fmt.Sprintf(`{"key":%q}`, key) }
func intent(id string) string      { return fmt.Sprintf(`{"intent":%q}`, id) }
