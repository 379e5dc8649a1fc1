// Package door has what Doorsill's HTTP listeners (its doors) share: authentication, rate limits and backpressure,
// strict JSON decoding, error replies and the OpenAPI document. The subpackages agent, operator and worker add the
// routes.
//
// A door only translates between a protocol and calls of the engine or a service. It makes no policy decisions, and
// imports neither the store nor a connector. Start with [Door.ServeHTTP] and [Handle]. The limits are listed in
// limits.go.
package door

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
)

// MaxBody is the default limit on the size of a request body, in bytes.
const MaxBody = 1 << 20

// Config has the settings that all doors share.
type Config struct {
	Version string
	// Rate is the rate limit of one credential, in requests per second. The burst is twice the rate.
	Rate int
	Log  *slog.Logger
	// SyncRelease loads the store's active release if another replica has changed it. It fails if the store is
	// unavailable or this replica cannot use that release.
	SyncRelease func(context.Context) error
	// Probe answers /readyz. That route needs no credential, so Probe must be cheap.
	Probe func(context.Context) error
}

// Door is the HTTP handler of one listener. P is the type of an authenticated caller.
type Door[P any] struct {
	Config
	MaxBody int64
	// Challenge returns the WWW-Authenticate headers of a 401. The default is "Bearer".
	Challenge func(*http.Request) []string
	// Inactive reports whether a caller's credential is revoked or expired. Such callers have a lower rate limit. It
	// may be nil.
	Inactive     func(P) bool
	anonymous    []anonymousRoute
	api          huma.API
	mux          *http.ServeMux
	authenticate Authenticator[P]
	limits       *limits
	// routeMaxBody has the body size limits of individual routes, by pattern. They can only raise MaxBody.
	routeMaxBody map[string]int64
}

// Authenticator verifies a request's credentials. It returns the caller, and the key under which the caller is rate
// limited.
type Authenticator[P any] func(ctx context.Context, credentials verify.Credentials) (caller P, name string, err error)

// New returns a door whose only routes are /readyz and /openapi.json.
func New[P any](name, description string, config Config, authenticate Authenticator[P]) *Door[P] {
	d := &Door[P]{
		Config: config, MaxBody: MaxBody, mux: http.NewServeMux(), authenticate: authenticate,
		routeMaxBody: map[string]int64{}, limits: newLimits(config.Rate),
	}
	d.api = humago.New(d.mux, newSpec(name, description, config.Version))
	d.mux.HandleFunc("GET /readyz", d.ready)
	return d
}

func (d *Door[P]) ready(w http.ResponseWriter, r *http.Request) {
	if err := d.Probe(r.Context()); err != nil {
		writeProblem(w, d.problem(err))
		return
	}
	_, _ = io.WriteString(w, "ready\n")
}

type callerKey struct{}

// ServeHTTP authenticates a request, applies the limits and reads the body. Only then does it call the route.
func (d *Door[P]) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	req := d.limits.begin(w, r)
	defer req.release()
	if (r.Method == http.MethodGet || r.Method == http.MethodHead) && (r.URL.Path == "/readyz" || r.URL.Path == "/openapi.json") {
		req.shortenDeadlines()
		d.mux.ServeHTTP(req, req.request)
		return
	}
	if n := slices.IndexFunc(d.anonymous, func(o anonymousRoute) bool { return o.matches(r) }); n >= 0 {
		d.serveAnonymous(req, d.anonymous[n])
		return
	}
	caller, err := d.accept(req)
	if err != nil {
		req.shortenDeadlines()
		d.WriteError(req, req.request, err)
		return
	}
	r.Header.Set("Content-Type", "application/json") // curl -d sends a form content type by default
	ctx := context.WithValue(req.context(), callerKey{}, caller)
	ctx = tracing.WithParent(ctx, r.Header.Get(tracing.Parent), strings.Join(r.Header.Values(tracing.State), ","))
	d.mux.ServeHTTP(req, req.request.WithContext(ctx))
}

// accept authenticates a request, checks its route and parameters, and reads its body.
func (d *Door[P]) accept(req *activeRequest) (caller P, err error) {
	caller, err = d.identify(req)
	if err != nil {
		return caller, err
	}
	r := req.request
	_, pattern := d.mux.Handler(r)
	if pattern == "" || path.Clean(r.URL.EscapedPath()) != r.URL.EscapedPath() { // the mux would redirect an unclean path
		return caller, Problem(http.StatusNotFound, "this door has no route %.20s %.100s; /openapi.json lists them", r.Method, r.URL.Path)
	}
	if err := checkParameters(r); err != nil {
		return caller, err
	}
	return caller, req.receiveBody(max(d.MaxBody, d.routeMaxBody[pattern]))
}
