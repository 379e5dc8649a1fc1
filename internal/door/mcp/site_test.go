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

// brief is a hold that a test sits out. A call that is bound to end is held for [Patience].
const brief = 50 * time.Millisecond

// site is a server in front of the upstream of notes.
type site struct {
	*Site
	notes *upstream
	way   way
	t     *testing.T
}

func start(t *testing.T, w way, hold time.Duration) *site {
	s := &site{notes: startUpstream(t, "notes"), way: w, t: t}
	s.Site = Start(t, server.Config{Hold: hold})
	s.govern(release)
	return s
}

// each runs a test once for each way, on a site of its own.
func each(t *testing.T, ways []way, hold time.Duration, test func(*testing.T, *site, *peer)) {
	t.Parallel()
	for _, w := range ways {
		t.Run(w.String(), func(t *testing.T) {
			t.Parallel()
			s := start(t, w, hold)
			test(t, s, s.connect(s.Agent.Token))
		})
	}
}

func (s *site) govern(release string) {
	s.t.Helper()
	pin := canon.Digest("mcp-tool", canon.Object{"name": "put", "inputSchema": canon.Object{"type": "object"}})
	s.Rewrite(strings.NewReplacer("$URL", s.notes.url, "$PIN", pin).Replace(release))
	Must(s.Reload(s.t.Context()))(s.t)
}

func (s *site) stranger(token string) *peer {
	return stranger(s.t, s.way, client.Agent{URL: s.Agent.URL, Token: token}, mcp.Options{Hold: s.Config.Hold})
}

func (s *site) connect(token string) *peer { return s.stranger(token).greet() }

// another connects under a new grant, for some actions or else for all.
func (s *site) another(actions ...string) *peer {
	return s.connect(s.Grant(api.Terms{Actions: actions}).Token)
}

// only waits until one intent is in a state, and gives its id. It tells the agent nothing.
func (s *site) only(state api.State) (id string) {
	s.t.Helper()
	eventually(s.t, "one intent is "+string(state), func() bool {
		for _, i := range Must(s.Admin.Intents(s.t.Context(), string(state), client.Page{}))(s.t).Intents {
			id = i.ID
		}
		return id != ""
	})
	return id
}

func (s *site) approve(id string) {
	s.t.Helper()
	Must(s.Admin.Approve(s.t.Context(), id, api.Opinion{Digest: Must(s.Admin.Intent(s.t.Context(), id))(s.t).Digest}))(s.t)
}

func (s *site) recorded(text string) bool { return strings.Contains(string(s.Dump()), text) }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("it never came true that %s", what)
		}
	}
}

func note(key, text string) string { return fmt.Sprintf(`{"key":%q,"text":%q}`, key, text) }
func key(key string) string        { return fmt.Sprintf(`{"key":%q}`, key) }
func intent(id string) string      { return fmt.Sprintf(`{"intent":%q}`, id) }
