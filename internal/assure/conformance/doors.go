package conformance

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/agent"
	"github.com/doorsill/doorsill/internal/door/mcp"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/service/runs"
)

// Doors is the server's real agent handler, serving a sandbox. Requests call it directly, without a socket.
type Doors struct {
	waivers []Waiver
	handler http.Handler
	tools   *mcp.Handler
}

// baseURL is never resolved or dialled.
const baseURL = "http://doorsill.invalid"

// Open creates the handler for a sandbox. The caller must close it.
func Open(sandbox *assure.Sandbox, waivers ...Waiver) Doors {
	const version, unlimited = "conformance", 1 << 20
	log := slog.New(slog.DiscardHandler)
	tools := &mcp.Handler{Options: mcp.Options{Version: version, Hold: time.Nanosecond, Log: log, Approve: mcp.ApproveByID}}
	services := agent.Services{Auth: sandbox.Auth, Cases: sandbox.Cases, Runs: runs.New(sandbox.Store, sandbox.Releases)}
	services.Authenticator = auth.NewAuthenticator(services.Auth, sandbox.Engine, func() string { return baseURL })
	config := door.Config{
		Version: version, Rate: unlimited, Log: log, SyncRelease: func(context.Context) error { return nil },
	}
	return Doors{waivers, agent.New(config, sandbox.Engine, services, tools), tools}
}

// Close ends any MCP sessions.
func (d Doors) Close() { d.tools.Close() }

// Agent returns a client that calls the handler with the given token.
func (d Doors) Agent(token string) client.Agent {
	return client.Agent{URL: baseURL, Token: token, HTTP: &http.Client{Transport: d}}
}

// RoundTrip implements [http.RoundTripper] by calling the handler.
func (d Doors) RoundTrip(r *http.Request) (*http.Response, error) {
	request, reply := httptest.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), r.Body), httptest.NewRecorder()
	request.Header, request.ContentLength = r.Header.Clone(), r.ContentLength
	d.handler.ServeHTTP(reply, request)
	return reply.Result(), nil
}
