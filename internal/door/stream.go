package door

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
)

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
