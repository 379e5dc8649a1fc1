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

// Reply is a response with a JSON body. A zero Status means 200.
type Reply[T any] struct {
	Status int
	Body   T
}

// OK turns the results of a service call into those of a handler.
func OK[T any](body T, err error) (*Reply[T], error) { return &Reply[T]{Body: body}, err }

// Route describes one route for the mux and the OpenAPI document.
type Route struct {
	// Pattern is a method and a path, as in "POST /v0/intents".
	Pattern, ID, Summary string
	// OtherStatuses describes the statuses, other than 200, that have the same type of body.
	OtherStatuses map[string]string
	// SyncRelease makes the route call [Config.SyncRelease] first. Set it if the route uses the release outside a
	// transaction, because another replica may have activated a new one.
	SyncRelease bool
	// MaxBody raises the door's limit on the size of a request body, for this route.
	MaxBody int64
}

// Handle adds an authenticated JSON route. The struct tags of I define its parameters, their validation and their
// OpenAPI description.
func Handle[P, I, O any](d *Door[P], route Route, handler func(ctx context.Context, caller P, in *I) (*Reply[O], error)) {
	op := d.operation(route)
	d.routeMaxBody[route.Pattern] = route.MaxBody
	for status, description := range route.OtherStatuses {
		op.Responses[status] = d.response(description, "application/json", reflect.TypeFor[O]())
		if status == "204" {
			op.Responses[status].Content = nil
		}
	}
	huma.Register(d.api, op, func(ctx context.Context, in *I) (reply *Reply[O], err error) {
		ctx, span := tracing.Start(ctx, tracing.KindServer, route.Pattern, "http.request.method", op.Method, "http.route", op.Path)
		defer func() { span.End(err != nil && d.problem(err).Status >= http.StatusInternalServerError) }()
		if route.SyncRelease {
			if err := d.SyncRelease(ctx); err != nil {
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
	op.MaxBodyBytes, op.BodyReadTimeout = -1, -1 // ServeHTTP has already read the body
	failed := d.response("The request itself failed.", "application/problem+json", reflect.TypeFor[api.Problem]())
	op.Responses = map[string]*huma.Response{"default": failed}
	return op
}

func (d *Door[P]) response(description, contentType string, body reflect.Type) *huma.Response {
	schema := d.api.OpenAPI().Components.Schemas.Schema(body, true, "")
	return &huma.Response{Description: description, Content: map[string]*huma.MediaType{contentType: {Schema: schema}}}
}

// Mount adds an authenticated path with its own protocol. The handler may return an error only if it has not written
// anything.
func (d *Door[P]) Mount(path string, handler func(http.ResponseWriter, *http.Request, P) error) {
	d.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		if err := handler(w, r, r.Context().Value(callerKey{}).(P)); err != nil {
			d.WriteError(w, r, err)
		}
	})
}

// Stream adds a route whose reply is streamed. If writing fails, the connection is aborted, so that a client cannot
// mistake a partial reply for a complete one.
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
			writeErr := write(w)
			flushErr := w.Flush()
			if err := cmp.Or(writeErr, flushErr); err != nil {
				if ctx.Err() == nil {
					d.Log.Error("a streamed reply was aborted", "error", err)
				}
				panic(http.ErrAbortHandler)
			}
		}}, nil
	})
}
