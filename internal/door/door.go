// Package door is what the HTTP doors share: credentials, limits, JSON,
// problems and the OpenAPI document. A door translates. It holds no rule.
package door

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/identity"
	"github.com/doorsill/doorsill/internal/tracing"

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
}

// Door is one listener's routes, for callers of type P.
type Door[P any] struct {
	Config
	MaxBody int64
	// Challenge gives the WWW-Authenticate of a 401. If it is nil, that is a bare Bearer.
	Challenge    func(*http.Request) []string
	open         []opening
	api          huma.API
	mux          *http.ServeMux
	authenticate Authenticator[P]
	limits       limits
	// roomier has the routes that take more than MaxBody.
	roomier map[string]int64
}

// Authenticator finds who makes a request, and the name under which their requests are counted.
type Authenticator[P any] func(ctx context.Context, shown identity.Shown) (caller P, name string, err error)

// New makes a door with no routes but /readyz and /openapi.json.
func New[P any](name, description string, config Config, authenticate Authenticator[P]) *Door[P] {
	d := &Door[P]{Config: config, MaxBody: MaxBody, mux: http.NewServeMux(), authenticate: authenticate, roomier: map[string]int64{}}
	d.api = humago.New(d.mux, newSpec(name, description, config.Version))
	d.mux.HandleFunc("GET /readyz", d.ready)
	return d
}

func (d *Door[P]) ready(w http.ResponseWriter, r *http.Request) {
	if err := d.Ready(r.Context()); err != nil {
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
	if (r.Method == http.MethodGet || r.Method == http.MethodHead) && (r.URL.Path == "/readyz" || r.URL.Path == "/openapi.json") {
		d.mux.ServeHTTP(w, r)
		return
	} else if n := slices.IndexFunc(d.open, func(o opening) bool { return o.takes(r) }); n >= 0 {
		d.open[n].serve(w, r.WithContext(r.Context()))
		return
	}
	defer d.limits.leave()
	r = r.WithContext(r.Context()) // a copy, since net/http looks at the body that it made
	caller, err := d.admit(r)
	if err != nil {
		d.Refuse(w, r, err)
		return
	}
	r.Header.Set("Content-Type", "application/json") // whatever curl -d says
	ctx := tracing.Under(context.WithValue(r.Context(), callerKey{}, caller), r.Header.Get(tracing.Parent), strings.Join(r.Header.Values(tracing.State), ","))
	d.mux.ServeHTTP(w, r.WithContext(ctx))
}

func (d *Door[P]) admit(r *http.Request) (caller P, err error) {
	if !d.limits.enter() {
		return caller, crowded()
	}
	caller, name, err := d.authenticate(r.Context(), Shown(r))
	_, pattern := d.mux.Handler(r)
	switch most := max(d.MaxBody, d.roomier[pattern]); {
	case err != nil:
	case !d.limits.callers.Allow(name, d.Rate):
		err = Problem(http.StatusTooManyRequests, "one credential may make %d requests a second; this one was not looked at", d.Rate)
	case r.ContentLength > most:
		err = tooLarge(most)
	case pattern == "", path.Clean(r.URL.EscapedPath()) != r.URL.EscapedPath(): // which the mux would redirect
		err = Problem(http.StatusNotFound, "this door has no route %.20s %.100s; /openapi.json lists them", r.Method, r.URL.Path)
	default:
		err = cmp.Or(ambiguous(r), receive(r, most))
	}
	return caller, err
}
