package door

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/tracing"
)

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
		op.Responses[status] = d.response(description, "application/json", reflect.TypeFor[O]())
		if status == "204" {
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

// Mount adds a path that speaks a protocol of its own. An error must come before anything is written.
func (d *Door[P]) Mount(path string, handler func(http.ResponseWriter, *http.Request, P) error) {
	d.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		if err := handler(w, r, r.Context().Value(callerKey{}).(P)); err != nil {
			d.Refuse(w, r, err)
		}
	})
}

// Stream adds a route whose reply is written as it is made. If that fails, the
// connection is broken, so that no client takes a part for the whole.
func Stream[P, I any](d *Door[P], route Route, contentType string, handler func(context.Context, P, *I) (write func(io.Writer) error, err error)) {
	op := d.operation(route)
	op.Responses["200"] = &huma.Response{Description: "OK", Content: map[string]*huma.MediaType{contentType: {}}}
	huma.Register(d.api, op, func(ctx context.Context, in *I) (*huma.StreamResponse, error) {
		write, err := handler(ctx, ctx.Value(callerKey{}).(P), in)
		if err != nil {
			return nil, d.problem(err)
		}
		return &huma.StreamResponse{Body: func(reply huma.Context) {
			reply.SetHeader("Content-Type", contentType)
			w := bufio.NewWriterSize(reply.BodyWriter(), 64<<10)
			if err := cmp.Or(write(w), w.Flush()); err != nil {
				if ctx.Err() == nil {
					d.Log.Error("a reply broke off", "error", err)
				}
				panic(http.ErrAbortHandler)
			}
		}}, nil
	})
}
