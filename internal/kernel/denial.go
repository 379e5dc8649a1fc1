package kernel

import (
	"fmt"

	"github.com/doorsill/doorsill/api"
)

// Denial is the error for a refused request other than a proposal, which gets a decision instead.
// Its message is safe to show to the caller. Doors map its kind to a status code.
type Denial struct {
	Kind    DenialKind
	Message string
	// Reasons lists the individual causes, if there are several.
	Reasons []api.Reason
}

func (d *Denial) Error() string { return d.Message }

// DenialKind classifies a [Denial]. Each kind has a constructor, such as [Invalidf].
type DenialKind int

// The kinds of denial.
const (
	Invalid DenialKind = iota
	Unauthenticated
	Forbidden
	NotFound
	Conflict
	Mismatch
	TooManyRequests
	Overloaded
)

// Deny returns a [Denial] of the given kind.
func Deny(kind DenialKind, format string, args ...any) error {
	return &Denial{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Invalidf reports a malformed request.
func Invalidf(format string, args ...any) error { return Deny(Invalid, format, args...) }

// Unauthenticatedf reports a credential that is missing or not accepted.
func Unauthenticatedf(format string, args ...any) error {
	return Deny(Unauthenticated, format, args...)
}

// Forbiddenf reports a caller who lacks permission. Role checks belong in [Authorize].
func Forbiddenf(format string, args ...any) error { return Deny(Forbidden, format, args...) }

// NotFoundf reports something that does not exist, or that the caller may not know of.
func NotFoundf(format string, args ...any) error { return Deny(NotFound, format, args...) }

// Conflictf reports a request that the current state does not allow.
func Conflictf(format string, args ...any) error { return Deny(Conflict, format, args...) }

// Mismatchf reports an idempotency key that was reused for a different request.
func Mismatchf(format string, args ...any) error { return Deny(Mismatch, format, args...) }

// TooManyRequestsf reports a caller who has exceeded a rate limit.
func TooManyRequestsf(format string, args ...any) error {
	return Deny(TooManyRequests, format, args...)
}

// Overloadedf reports a request that was not started because the server cannot take it now.
func Overloadedf(format string, args ...any) error { return Deny(Overloaded, format, args...) }
