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

// These huma settings exist only as global variables.
func init() {
	huma.ValidateStrictCasing, huma.DefaultArrayNullable = true, false
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		if status == http.StatusUnprocessableEntity { // Doorsill reserves 422 for a decision on an invalid proposal
			status = http.StatusBadRequest
		}
		var details []string
		for _, cause := range causes[:min(len(causes), 10)] {
			if detail, is := errors.AsType[*huma.ErrorDetail](cause); is { // its Error method would echo the whole body
				details = append(details, fmt.Sprintf("%.100s: %.300s", detail.Location, detail.Message))
			} else if cause != nil {
				details = append(details, fmt.Sprintf("%.300v", cause))
			}
		}
		if details != nil {
			message = strings.Join(details, "; ")
		}
		return newProblemError(status, message)
	}
}

// problemError is an [api.Problem] with the methods that huma needs to send it.
type problemError api.Problem

func newProblemError(status int, detail string) *problemError {
	return &problemError{Title: http.StatusText(status), Status: status, Detail: detail}
}

func (f *problemError) Error() string             { return f.Detail }
func (f *problemError) Unwrap() error             { return (*api.Problem)(f) }
func (f *problemError) GetStatus() int            { return f.Status }
func (f *problemError) ContentType(string) string { return "application/problem+json" }

func (f *problemError) GetHeaders() http.Header {
	switch f.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {"1"}}
	}
	return nil
}

// Problem returns an error that is sent as an RFC 9457 problem with this status.
func Problem(status int, format string, args ...any) error {
	return newProblemError(status, fmt.Sprintf(format, args...))
}

// ReasonsProblem returns a problem that carries reasons, for a route whose reply is not a decision.
func ReasonsProblem(status int, why []api.Reason) error {
	var messages []string
	for _, r := range why {
		messages = append(messages, r.Message)
	}
	f := newProblemError(status, strings.Join(messages, "; "))
	f.Reasons = why
	return f
}

var denialStatuses = map[kernel.DenialKind]int{
	kernel.Invalid:         http.StatusBadRequest,
	kernel.Unauthenticated: http.StatusUnauthorized,
	kernel.Forbidden:       http.StatusForbidden,
	kernel.NotFound:        http.StatusNotFound,
	kernel.Conflict:        http.StatusConflict,
	kernel.Mismatch:        http.StatusUnprocessableEntity,
	kernel.TooManyRequests: http.StatusTooManyRequests,
	kernel.Overloaded:      http.StatusServiceUnavailable,
}

// PublicError converts an error to the [*api.Problem] that a caller may see. It returns nil for nil.
func (d *Door[P]) PublicError(err error) error {
	if err == nil {
		return nil
	}
	return (*api.Problem)(d.problem(err))
}

// problem converts an error to a reply. An internal error is logged, and the caller gets a 503 without its details.
func (d *Door[P]) problem(err error) *problemError {
	if p, is := errors.AsType[*api.Problem](err); is {
		return (*problemError)(p)
	}
	if denial, is := errors.AsType[*kernel.Denial](err); is {
		f := newProblemError(denialStatuses[denial.Kind], denial.Message)
		f.Reasons = denial.Reasons
		return f
	}
	if !errors.Is(err, context.Canceled) {
		d.Log.Error("a request failed", "error", err)
	}
	return newProblemError(http.StatusServiceUnavailable,
		"the record could not be read or written, so the request may or may not have been accepted; it is safe to retry")
}

func writeProblem(w http.ResponseWriter, f *problemError) {
	for name, values := range f.GetHeaders() {
		if w.Header()[name] == nil {
			w.Header()[name] = values
		}
	}
	w.Header().Set("Content-Type", f.ContentType(""))
	w.WriteHeader(f.Status)
	_ = strictJSON.Marshal(w, f) // fails only if the caller has disconnected
}

// WriteError sends an error as a problem reply.
func (d *Door[P]) WriteError(w http.ResponseWriter, r *http.Request, err error) {
	f := d.problem(err)
	if f.Status == http.StatusUnauthorized && d.Challenge != nil {
		w.Header()["Www-Authenticate"] = d.Challenge(r)
	}
	writeProblem(w, f)
}
