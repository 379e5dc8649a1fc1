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
	"reflect"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/identity"
	"github.com/doorsill/doorsill/internal/tracing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/canon"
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
	spec := huma.DefaultConfig("Doorsill "+name+" door", config.Version)
	spec.Info.Description = description
	spec.DocsPath, spec.SchemasPath, spec.CreateHooks = "", "", nil // the docs page would load from a CDN
	spec.RejectUnknownQueryParameters = true
	spec.Formats = map[string]huma.Format{"application/json": format, "json": format}
	spec.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	spec.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	spec.Security = []map[string][]string{{"token": {}}}
	spec.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[api.Decimal](), reflect.TypeFor[decimal]())
	d := &Door[P]{Config: config, MaxBody: MaxBody, mux: http.NewServeMux(), authenticate: authenticate, roomier: map[string]int64{}}
	d.api = humago.New(d.mux, spec)
	d.mux.HandleFunc("GET /readyz", d.ready)
	return d
}

// schemaName keeps the parts of an envelope apart from the API's own types of the same names.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if envelope := reflect.TypeFor[evidence.Envelope](); t != envelope && t.PkgPath() == envelope.PkgPath() {
		return envelope.Name() + name
	}
	return name
}

type decimal string

func (decimal) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Description: "An exact decimal.", OneOf: []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeNumber}}}
}

// format refuses duplicate keys, unknown or wrongly cased fields and deep nesting.
var format = huma.Format{
	Marshal: func(w io.Writer, v any) error {
		return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true)), v)
	},
	Unmarshal: func(data []byte, v any) (err error) {
		if loose, is := v.(*any); is {
			*loose, err = canon.Parse(data)
			return err
		}
		return json.Unmarshal(data, v, json.RejectUnknownMembers(true))
	},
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

// Mount adds a path that speaks a protocol of its own. An error must come before anything is written.
func (d *Door[P]) Mount(path string, handler func(http.ResponseWriter, *http.Request, P) error) {
	d.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		if err := handler(w, r, r.Context().Value(callerKey{}).(P)); err != nil {
			d.Refuse(w, r, err)
		}
	})
}

// Reply is a response with a JSON body. A zero Status is the route's own.
type Reply[T any] struct {
	Status int
	Body   T
}

// OK is the reply to a call that gave body, unless it failed.
func OK[T any](body T, err error) (*Reply[T], error) { return &Reply[T]{Body: body}, err }

// Route describes one route.
type Route struct {
	// Pattern is a method and a path, as in "POST /v0/intents".
	Pattern, ID, Summary string
	// Also describes the statuses, other than 200, that have the same body.
	Also map[string]string
	// Current says that it consults the release outside a transaction, so it
	// must first take up any that another replica has activated.
	Current bool
	// MaxBody is the size of its largest request, if that is more than the door's.
	MaxBody int64
}

// Handle adds a route.
func Handle[P, I, O any](d *Door[P], route Route, handler func(ctx context.Context, caller P, in *I) (*Reply[O], error)) {
	op := d.operation(route)
	d.roomier[route.Pattern] = route.MaxBody
	for status, description := range route.Also {
		if op.Responses[status] = d.response(description, "application/json", reflect.TypeFor[O]()); status == "204" {
			op.Responses[status].Content = nil
		}
	}
	huma.Register(d.api, op, func(ctx context.Context, in *I) (reply *Reply[O], err error) {
		ctx, span := tracing.Start(ctx, tracing.Request, route.Pattern, "http.request.method", op.Method, "http.route", op.Path)
		defer func() { span.End(err != nil && d.problem(err).Status >= http.StatusInternalServerError) }()
		if route.Current {
			if err := d.Ready(ctx); err != nil {
				return nil, d.problem(err)
			}
		}
		reply, err = handler(ctx, ctx.Value(callerKey{}).(P), in)
		if err != nil {
			return nil, d.problem(err)
		}
		reply.Status = max(reply.Status, http.StatusOK)
		return reply, nil
	})
}

func (d *Door[P]) operation(route Route) huma.Operation {
	method, pattern, _ := strings.Cut(route.Pattern, " ")
	op := huma.Operation{Method: method, Path: pattern, OperationID: route.ID, Summary: route.Summary, DefaultStatus: http.StatusOK}
	op.MaxBodyBytes, op.BodyReadTimeout = -1, -1 // it has been received already
	op.Responses = map[string]*huma.Response{"default": d.response("The request itself failed.", "application/problem+json", reflect.TypeFor[api.Problem]())}
	return op
}

func (d *Door[P]) response(description, contentType string, body reflect.Type) *huma.Response {
	schema := d.api.OpenAPI().Components.Schemas.Schema(body, true, "")
	return &huma.Response{Description: description, Content: map[string]*huma.MediaType{contentType: {Schema: schema}}}
}
