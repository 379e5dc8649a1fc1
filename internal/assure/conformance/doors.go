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
	"github.com/doorsill/doorsill/internal/service/cases"
	"github.com/doorsill/doorsill/internal/service/runs"
)

// Doors is a server's own agent door in front of a stage. Requests are handed to it, and no socket is opened.
type Doors struct {
	stage   *assure.Stage
	waivers []Waiver
	handler http.Handler
	tools   *mcp.Handler
}

const nowhere = "http://doorsill.invalid"

// Open puts them in front of a stage.
func Open(stage *assure.Stage, waivers ...Waiver) Doors {
	const version, unlimited = "conformance", 1 << 20
	log := slog.New(slog.DiscardHandler)
	tools := &mcp.Handler{Options: mcp.Options{Version: version, Hold: time.Nanosecond, Log: log, Approve: mcp.ApproveByID}}
	releases := stage.Releases
	services := agent.Services{
		Auth: auth.New(stage.Store, releases, log), Cases: cases.New(stage.Store, releases), Runs: runs.New(stage.Store, releases),
	}
	services.Authenticator = auth.NewAuthenticator(services.Auth, stage.Engine, func() string { return nowhere })
	config := door.Config{Version: version, Rate: unlimited, Log: log, SyncRelease: func(context.Context) error { return nil }}
	return Doors{stage, waivers, agent.New(config, stage.Engine, services, tools), tools}
}

// Close ends their sessions.
func (d Doors) Close() { d.tools.Close() }

// Agent is a client of them.
func (d Doors) Agent(token string) client.Agent {
	return client.Agent{URL: nowhere, Token: token, HTTP: &http.Client{Transport: d}}
}

// RoundTrip hands a request over.
func (d Doors) RoundTrip(r *http.Request) (*http.Response, error) {
	arrived, reply := httptest.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), r.Body), httptest.NewRecorder()
	arrived.Header, arrived.ContentLength = r.Header.Clone(), r.ContentLength
	d.handler.ServeHTTP(reply, arrived)
	return reply.Result(), nil
}
