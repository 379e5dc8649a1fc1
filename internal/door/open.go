package door

import (
	"fmt"
	"net"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/doorsill/doorsill/internal/canon"
)

const (
	// OpenRate is how many requests a second one address may make of the routes that take no credential, in bursts of twice that.
	OpenRate = 200
	// MaxOpenBody is the size of the largest of them.
	MaxOpenBody = 256 << 10
)

// Open adds a path that takes no credential. The handler is told if the request is past a limit, so that it can refuse in its own protocol's words.
func (d *Door[P]) Open(path string, handler func(w http.ResponseWriter, r *http.Request, refused error)) {
	d.OpenTo(func(r *http.Request) bool { return r.URL.Path == path }, handler)
}

type opening struct {
	takes func(*http.Request) bool
	serve http.HandlerFunc
}

// OpenTo is [Door.Open] for whatever requests a handler takes.
func (d *Door[P]) OpenTo(takes func(*http.Request) bool, handler func(w http.ResponseWriter, r *http.Request, refused error)) {
	d.open = append(d.open, opening{takes, func(w http.ResponseWriter, r *http.Request) {
		defer d.limits.leave()
		address, _, _ := net.SplitHostPort(r.RemoteAddr)
		r.Body = http.MaxBytesReader(w, r.Body, MaxOpenBody)
		switch rate := min(d.Rate, OpenRate); {
		case !d.limits.enter():
			handler(w, r, crowded())
		case !d.limits.strangers.Allow(address, rate):
			handler(w, r, Problem(http.StatusTooManyRequests, "one address may make %d requests a second without a credential; this one was not looked at", rate))
		default:
			handler(w, r, nil)
		}
	}})
}

// Refuse answers with an error as a problem.
func (d *Door[P]) Refuse(w http.ResponseWriter, r *http.Request, err error) {
	f := d.problem(err)
	if f.Status == http.StatusUnauthorized && d.Challenge != nil {
		w.Header()["Www-Authenticate"] = d.Challenge(r)
	}
	write(w, f)
}

// Decoder reads JSON that does not come as a body, under the checks that a body of type T would meet.
func Decoder[T, P any](d *Door[P]) func(value any) (T, error) {
	schemas := d.api.OpenAPI().Components.Schemas
	schema := schemas.Schema(reflect.TypeFor[T](), true, "")
	return func(value any) (read T, err error) {
		var result huma.ValidateResult
		if huma.Validate(schemas, schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, value, &result); len(result.Errors) > 0 {
			return read, fmt.Errorf("%s", strings.TrimPrefix(huma.NewError(http.StatusBadRequest, "", result.Errors...).Error(), ": "))
		}
		return read, format.Unmarshal(canon.Bytes(value), &read)
	}
}
