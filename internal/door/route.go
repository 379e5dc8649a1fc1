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

// Route is a route that is about to be added to a door, with [Handle], [HandleWithStatus] or [Stream].
type Route[P any] struct {
	door        *Door[P]
	pattern     string
	op          huma.Operation
	syncRelease bool
}

// Route describes a route for the mux and the OpenAPI document. The pattern is a method and a path, as in
// "POST /v0/intents", and id is the OpenAPI operation id.
func (d *Door[P]) Route(pattern, id, summary string) Route[P] {
	method, path, _ := strings.Cut(pattern, " ")
	failed := d.response("The request itself failed.", "application/problem+json", reflect.TypeFor[api.Problem]())
	return Route[P]{door: d, pattern: pattern, op: huma.Operation{
		Method: method, Path: path, OperationID: id, Summary: summary,
		DefaultStatus: http.StatusOK, Responses: map[string]*huma.Response{"default": failed},
		MaxBodyBytes: -1, BodyReadTimeout: -1, // ServeHTTP has already read the body
	}}
}

// WithSync makes a JSON route call [Config.SyncRelease] first. Use it if the route uses the release outside a
// transaction, because another replica may have activated a new one.
func (r Route[P]) WithSync() Route[P] {
	r.syncRelease = true
	return r
}

// WithMaxBody raises the door's limit on the size of a request body, for this route.
func (r Route[P]) WithMaxBody(limit int64) Route[P] {
	r.door.routeMaxBody[r.pattern] = limit
	return r
}

// Handle adds an authenticated JSON route that replies with 200 or a problem. The struct tags of I define its
// parameters, their validation and their OpenAPI description.
func Handle[P, I, O any](route Route[P], handler func(ctx context.Context, caller P, in *I) (O, error)) {
	HandleWithStatus(route, nil, func(ctx context.Context, caller P, in *I) (O, int, error) {
		body, err := handler(ctx, caller, in)
		return body, http.StatusOK, err
	})
}

// HandleWithStatus is like [Handle], but the handler also returns the reply's status. otherStatuses describes each one
// that it may return, other than 200.
func HandleWithStatus[P, I, O any](route Route[P], otherStatuses map[string]string, handler func(context.Context, P, *I) (O, int, error)) {
	type reply struct {
		Status int
		Body   O
	}
	d, op := route.door, route.op
	for status, description := range otherStatuses {
		op.Responses[status] = d.response(description, "application/json", reflect.TypeFor[O]())
		if status == "204" {
			op.Responses[status].Content = nil
		}
	}
	huma.Register(d.api, op, func(ctx context.Context, in *I) (_ *reply, err error) {
		ctx, span := tracing.Start(ctx, tracing.KindServer, route.pattern, "http.request.method", op.Method, "http.route", op.Path)
		defer func() { span.End(err != nil && d.problem(err).Status >= http.StatusInternalServerError) }()
		if route.syncRelease {
			if err := d.SyncRelease(ctx); err != nil {
				return nil, d.problem(err)
			}
		}
		body, status, err := handler(ctx, ctx.Value(callerKey{}).(P), in)
		if err != nil {
			return nil, d.problem(err)
		}
		return &reply{status, body}, nil
	})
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
func Stream[P, I any](route Route[P], contentType string, handler func(context.Context, P, *I) (write func(io.Writer) error, err error)) {
	d, op := route.door, route.op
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
