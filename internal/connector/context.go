package connector

import (
	"context"
	"errors"
)

type grantKey struct{}

// WithGrant records the id of the grant that the calls under ctx are made for. A connector that keeps a connection
// for each grant uses it to choose one.
func WithGrant(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, grantKey{}, id)
}

// GrantFrom returns the id that [WithGrant] recorded, or "".
func GrantFrom(ctx context.Context) string {
	id, _ := ctx.Value(grantKey{}).(string)
	return id
}

type intentKey struct{}

// WithIntent records the id of the intent that the calls under ctx are made for. A connector treats it as opaque.
func WithIntent(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, intentKey{}, id)
}

// IntentFrom returns the id that [WithIntent] recorded, or "".
func IntentFrom(ctx context.Context) string {
	id, _ := ctx.Value(intentKey{}).(string)
	return id
}

// Delegator creates a child of the parent grant, which must be no wider than the parent, and returns its token.
type Delegator func(ctx context.Context, parent string, terms any) (token string, err error)

type delegatorKey struct{}

// WithDelegator allows the calls under ctx to use [Delegate]. Use it only for a send that has passed the gate.
func WithDelegator(ctx context.Context, d Delegator) context.Context {
	return context.WithValue(ctx, delegatorKey{}, d)
}

// Delegate creates a child of the call's grant with the given terms, and returns its token for the connector to pass to
// the target. It fails unless ctx comes from [WithDelegator].
func Delegate(ctx context.Context, terms any) (token string, err error) {
	d, _ := ctx.Value(delegatorKey{}).(Delegator)
	if d == nil {
		return "", errors.New("a grant can be delegated only by a change that the server sends, not by a read or a worker")
	}
	return d(ctx, GrantFrom(ctx), terms)
}
