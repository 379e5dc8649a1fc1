package mcp_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door/mcp"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMalformedLineDoesNotEndTheSession(t *testing.T) {
	forEachTransport(t, overStdio, Patience, func(t *testing.T, s *fixture, p *peer) {
		_, held := p.start("tools/call", callParams("put", note("a", "ask")))
		call := `{"jsonrpc":"2.0","id":99,"method":"tools/call","params":` + join(callParams("add", note("b", "x"))) + `}`
		for line, code := range map[string]string{
			"hello": "-32700", call[:40]: "-32700", call + call: "-32700", "\xff": "-32700",
			`{}`: "-32600", `7`: "-32600", `[]`: "-32600", "[" + call + "]": "-32600", `{"jsonrpc":"1.0","id":1,"method":"ping"}`: "-32600",
			call + strings.Repeat(" ", sdk.DefaultMaxLineLength): "-32600",
		} {
			Must(fmt.Fprint(p.input, "\n \r\n", line, "\n"))(t)
			Want(t, code, p.await("").Error.Code)
		}
		Must(fmt.Fprint(p.input, ` {"jsonrpc":"2.0","method":"notifications/unheard_of"} `, "\r\n"))(t)
		p.call("add", note("b", strings.Repeat("x", 2<<20))).wantText(true, "nothing sent")
		s.approve(s.waitForIntentIn(api.AwaitingApproval))
		p.result(Receive(t, held)).wantOutcome("200 verified")
		p.disconnect()
		Want(t, "<nil> [ask] 0", Receive(t, p.served), s.notes.writes(), len(p.notifications))
	})
}

func TestServeEndsWithItsContextWhileACallIsHeld(t *testing.T) {
	t.Parallel()
	s := start(t, newHTTP, Patience)
	door := Must(mcp.New(t.Context(), s.Agent, mcp.Options{Hold: 2 * Patience, Approve: mcp.ApproveByID}))(t)
	in, input := io.Pipe()
	output, out := io.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	served := Later(func() error { defer out.Close(); return door.Serve(ctx, in, out) })
	session := Must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(),
		&sdk.IOTransport{Reader: output, Writer: input}, nil))(t)
	defer session.Close()
	put := &sdk.CallToolParams{Name: "put", Arguments: map[string]string{"key": "a", "text": "ask"}}
	go session.CallTool(t.Context(), put) //nolint:errcheck // the call is aborted
	waiting := s.waitForIntentIn(api.AwaitingApproval)
	cancel()
	Want(t, "<nil>", Receive(t, served))
	s.approve(waiting)
	Want(t, waiting+" [ask]", s.waitForIntentIn(api.Verified), s.notes.writes())
}
