package mcp

import (
	"fmt"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestChildGrantsCrowdOutOnlyTheirOwnSessions(t *testing.T) {
	h := Handler{doors: map[string]*visited{"modest": {account: "modest"}}}
	for n := range MaxGrants {
		h.doors[fmt.Sprint("child ", n)] = &visited{account: "greedy", used: time.Unix(int64(n), 0)}
	}
	got := fmt.Sprint(h.idlest(), "; ", h.sessionsOf(h.doors["child 1"]), h.sessionsOf(h.doors["modest"]))
	if want := fmt.Sprint("child 0; 2 ", MaxSessions); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestASessionKeepsLittleOfItsGreeting(t *testing.T) {
	padding := strings.Repeat("x", 10_000)
	params := &sdk.InitializeParams{
		Meta: sdk.Meta{"a": padding}, ProtocolVersion: padding, ClientInfo: &sdk.Implementation{Name: padding},
		Capabilities: &sdk.ClientCapabilities{Experimental: map[string]any{"a": padding}, Extensions: map[string]any{"a": padding}},
	}
	trimGreeting(&sdk.ServerRequest[*sdk.InitializeParams]{Params: params})
	if kept := len(fmt.Sprint(params, params.ClientInfo, params.Capabilities)); kept > 1000 {
		t.Errorf("%d bytes are kept", kept)
	}
}
