package mcp

import (
	"fmt"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestChildGrantsEvictOnlyTheirOwnSessions(t *testing.T) {
	h := Handler{doors: map[string]*grantDoor{"modest": {limitKey: "modest"}}}
	for n := range MaxGrants {
		h.doors[fmt.Sprint("child ", n)] = &grantDoor{limitKey: "greedy", lastUsed: time.Unix(int64(n), 0)}
	}
	got := fmt.Sprint(h.idlest(), "; ", h.sessionLimit(h.doors["child 1"]), h.sessionLimit(h.doors["modest"]))
	if want := fmt.Sprint("child 0; 2 ", MaxSessions); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestInitializeParamsAreTrimmed(t *testing.T) {
	padding := strings.Repeat("x", 10_000)
	params := &sdk.InitializeParams{
		Meta: sdk.Meta{"a": padding}, ProtocolVersion: padding, ClientInfo: &sdk.Implementation{Name: padding},
		Capabilities: &sdk.ClientCapabilities{Experimental: map[string]any{"a": padding}, Extensions: map[string]any{"a": padding}},
	}
	trimInitialize(&sdk.ServerRequest[*sdk.InitializeParams]{Params: params})
	if kept := len(fmt.Sprint(params, params.ClientInfo, params.Capabilities)); kept > 1000 {
		t.Errorf("%d bytes are kept", kept)
	}
}
