// Package door is what the HTTP doors share: credentials, limits, JSON,
// problems and the OpenAPI document. A door translates. It holds no rule.
package door

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/service/auth/verify"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
)

// MaxBody is the size of the largest request, unless a door says otherwise.
const MaxBody = 1 << 20

// Config is what every door is made with.
type Config struct {
	Version string
	// Rate is how many requests a second one credential may make, in bursts of twice that.
	Rate int
	Log  *slog.Logger
	// Ready fails unless the store answers and its active release governs here.
	Ready func(context.Context) error
	// Probe answers /readyz. Anyone may ask, so it must cost little.
	Probe func(context.Context) error
}

// Door is one listener's routes, for callers of type P.
type Door[P any] struct {
	Config
	MaxBody int64
	// Challenge gives the WWW-Authenticate of a 401. If it is nil, that is a bare Bearer.
	Challenge func(*http.Request) []string
	// Lapsed reports whether a caller's credential is revoked or expired. If it is nil, none is.
	Lapsed       func(P) bool
	open         []opening
	api          huma.API
	mux          *http.ServeMux
	authenticate Authenticator[P]
	limits       *limits
	// roomier has the routes that take more than MaxBody.
	roomier map[string]int64
}

// Authenticator finds who makes a request, and the name under which their requests are counted.
type Authenticator[P any] func(ctx context.Context, shown verify.Credentials) (caller P, name string, err error)

// New makes a door with no routes but /readyz and /openapi.json.
func New[P any](name, description string, config Config, authenticate Authenticator[P]) *Door[P] {
	d := &Door[P]{Config: config, MaxBody: MaxBody, mux: http.NewServeMux(), authenticate: authenticate, roomier: map[string]int64{}, limits: newLimits(config.Rate)}
	d.api = humago.New(d.mux, newSpec(name, description, config.Version))
	d.mux.HandleFunc("GET /readyz", d.ready)
	return d
}

func (d *Door[P]) ready(w http.ResponseWriter, r *http.Request) {
	if err := d.Probe(r.Context()); err != nil {
		write(w, d.problem(err))
		return
	}
	_, _ = io.WriteString(w, "ready\n")
}

type callerKey struct{}

// ServeHTTP refuses a wrong token, and whatever is past a limit, before any other work.
func (d *Door[P]) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	x := d.limits.begin(w, r)
	defer x.end()
	if (r.Method == http.MethodGet || r.Method == http.MethodHead) && (r.URL.Path == "/readyz" || r.URL.Path == "/openapi.json") {
		x.dismiss()
		d.mux.ServeHTTP(x, x.request)
		return
	} else if n := slices.IndexFunc(d.open, func(o opening) bool { return o.takes(r) }); n >= 0 {
		d.serveOpen(x, d.open[n])
		return
	}
	caller, err := d.admit(x)
	if err != nil {
		x.dismiss()
		d.Refuse(x, x.request, err)
		return
	}
	r.Header.Set("Content-Type", "application/json") // whatever curl -d says
	ctx := tracing.Under(context.WithValue(x.context(), callerKey{}, caller), r.Header.Get(tracing.Parent), strings.Join(r.Header.Values(tracing.State), ","))
	d.mux.ServeHTTP(x, x.request.WithContext(ctx))
}

func (d *Door[P]) admit(x *exchange) (caller P, err error) {
	caller, err = d.identify(x)
	if err != nil {
		return caller, err
	}
	r := x.request
	_, pattern := d.mux.Handler(r)
	if pattern == "" || path.Clean(r.URL.EscapedPath()) != r.URL.EscapedPath() { // which the mux would redirect
		return caller, Problem(http.StatusNotFound, "this door has no route %.20s %.100s; /openapi.json lists them", r.Method, r.URL.Path)
	}
	if err := ambiguous(r); err != nil {
		return caller, err
	}
	return caller, x.receive(max(d.MaxBody, d.roomier[pattern]))
}
