package connectortest_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/a2a"
	httpconnector "github.com/doorsill/doorsill/internal/connector/http"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release/schema"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

// work is the target's behaviour for a request that contains EFFECT, FLOOD, SLOW or ECHO.
type work func(ctx context.Context, request string, header http.Header) string

// overHTTP runs the suite for a kind that uses HTTP. It replaces WORD in the request with each of those words.
func overHTTP(t *testing.T, kind *connector.Kind, request string, serve func(work) http.Handler) {
	connectortest.Run(t, func(t *testing.T) connectortest.Subject {
		var ledger atomic.Int64
		begun, ended := make(chan struct{}), make(chan struct{})
		target := httptest.NewServer(serve(func(ctx context.Context, request string, header http.Header) string {
			switch {
			case strings.Contains(request, "EFFECT"):
				ledger.Add(1)
			case strings.Contains(request, "FLOOD"):
				return strings.Repeat("x", 2<<20)
			case strings.Contains(request, "SLOW"):
				close(begun)
				<-ctx.Done()
				close(ended)
			}
			return header.Get("Authorization")
		}))
		t.Cleanup(target.Close)
		requestWith := func(word string) string { return strings.ReplaceAll(request, "WORD", word) }
		return connectortest.Subject{
			Kind: kind, Addr: target.Listener.Addr().String(),
			Settings: `{url: "http://ADDR", max_reply: 65536, headers: {Authorization: "Bearer ${{ env.SECRET }}"}}`,
			Effect:   requestWith("EFFECT"), Commit: "EFFECT", Ledger: func() int { return int(ledger.Load()) },
			Slow: requestWith("SLOW"), Begun: func() { <-begun }, Ended: func() { <-ended }, Flood: requestWith("FLOOD"), Echo: requestWith("ECHO"),
		}
	})
}

func answering(shape func(text string) any) func(work) http.Handler {
	return func(do work) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(shape(do(r.Context(), string(body), r.Header)))
		})
	}
}

func TestHTTP(t *testing.T) {
	overHTTP(t, httpconnector.Kind, `{"post":"/","headers":{"Idempotency-Key":"k"},"json":"WORD"}`, answering(func(text string) any { return text }))
}

func TestA2A(t *testing.T) {
	type o = map[string]any
	overHTTP(t, a2a.Kind, `{"send":{"key":"k","text":"WORD"}}`, answering(func(text string) any {
		return o{"result": o{"message": o{"parts": []o{{"text": text}}}}}
	}))
}

func TestMCP(t *testing.T) {
	overHTTP(t, mcp.New(mcp.Options{}, mcp.Schemas{SortSets: schema.SortSets, Defaults: schema.Defaults}), `{"tool":"do","arguments":{"what":"WORD"}}`, func(do work) http.Handler {
		return sdk.NewStreamableHTTPHandler(func(r *http.Request) *sdk.Server {
			server := sdk.NewServer(&sdk.Implementation{Name: "target"}, nil)
			sdk.AddTool(server, &sdk.Tool{Name: "do"}, func(_ context.Context, _ *sdk.CallToolRequest, in map[string]string) (*sdk.CallToolResult, any, error) {
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: do(r.Context(), in["what"], r.Header)}}}, nil, nil
			})
			return server
		}, &sdk.StreamableHTTPOptions{Stateless: true})
	})
}
