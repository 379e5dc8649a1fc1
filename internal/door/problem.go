package door

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// huma is configured through these variables only.
func init() {
	huma.ValidateStrictCasing, huma.DefaultArrayNullable = true, false
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		if status == http.StatusUnprocessableEntity { // here, 422 is a decision on a candidate
			status = http.StatusBadRequest
		}
		var details []string
		for _, cause := range causes[:min(len(causes), 10)] {
			if detail, is := errors.AsType[*huma.ErrorDetail](cause); is { // its Error would echo the whole body
				details = append(details, fmt.Sprintf("%.100s: %.300s", detail.Location, detail.Message))
			} else if cause != nil {
				details = append(details, fmt.Sprintf("%.300v", cause))
			}
		}
		if details != nil {
			message = strings.Join(details, "; ")
		}
		return newFailure(status, message)
	}
}

// failure is an [api.Problem] that huma knows how to send.
type failure api.Problem

func newFailure(status int, detail string) *failure {
	return &failure{Title: http.StatusText(status), Status: status, Detail: detail}
}

func (f *failure) Error() string             { return f.Detail }
func (f *failure) Unwrap() error             { return (*api.Problem)(f) }
func (f *failure) GetStatus() int            { return f.Status }
func (f *failure) ContentType(string) string { return "application/problem+json" }

func (f *failure) GetHeaders() http.Header {
	switch f.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {"1"}}
	}
	return nil
}

// Problem is a failure of the request itself.
func Problem(status int, format string, args ...any) error {
	return newFailure(status, fmt.Sprintf(format, args...))
}

// Refused is the problem that stands for some reasons, where a route has no decision to put them in.
func Refused(status int, why []api.Reason) error {
	var messages []string
	for _, r := range why {
		messages = append(messages, r.Message)
	}
	f := newFailure(status, strings.Join(messages, "; "))
	f.Reasons = why
	return f
}

var statuses = map[kernel.DenialKind]int{
	kernel.Invalid:         http.StatusBadRequest,
	kernel.Unauthenticated: http.StatusUnauthorized,
	kernel.Forbidden:       http.StatusForbidden,
	kernel.NotFound:        http.StatusNotFound,
	kernel.Conflict:        http.StatusConflict,
	kernel.Mismatch:        http.StatusUnprocessableEntity,
	kernel.TooManyRequests: http.StatusTooManyRequests,
	kernel.Overloaded:      http.StatusServiceUnavailable,
}

// Problem is an error as a caller may see it: nil, or an [*api.Problem].
func (d *Door[P]) Problem(err error) error {
	if err == nil {
		return nil
	}
	return (*api.Problem)(d.problem(err))
}

// problem keeps what is broken in the machinery to the log.
func (d *Door[P]) problem(err error) *failure {
	if p, is := errors.AsType[*api.Problem](err); is {
		return (*failure)(p)
	}
	if denial, is := errors.AsType[*kernel.Denial](err); is {
		f := newFailure(statuses[denial.Kind], denial.Message)
		f.Reasons = denial.Reasons
		return f
	}
	if !errors.Is(err, context.Canceled) {
		d.Log.Error("a request failed", "error", err)
	}
	return newFailure(http.StatusServiceUnavailable, "the record could not be read or written, so the request may or may not have been taken; it is safe to make it again")
}

func write(w http.ResponseWriter, f *failure) {
	for name, values := range f.GetHeaders() {
		if w.Header()[name] == nil {
			w.Header()[name] = values
		}
	}
	w.Header().Set("Content-Type", f.ContentType(""))
	w.WriteHeader(f.Status)
	_ = format.Marshal(w, f) // the caller has gone
}

// Refuse answers with an error as a problem.
func (d *Door[P]) Refuse(w http.ResponseWriter, r *http.Request, err error) {
	f := d.problem(err)
	if f.Status == http.StatusUnauthorized && d.Challenge != nil {
		w.Header()["Www-Authenticate"] = d.Challenge(r)
	}
	write(w, f)
}
