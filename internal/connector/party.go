package connector

import (
	"context"
	"errors"
)

type partyKey struct{}

// WithGrant marks the calls under ctx as made for one party. A connector that has a line for each uses that party's.
func WithGrant(ctx context.Context, party string) context.Context {
	return context.WithValue(ctx, partyKey{}, party)
}

// GrantFrom is what [WithGrant] was given.
func GrantFrom(ctx context.Context) string {
	party, _ := ctx.Value(partyKey{}).(string)
	return party
}

type intentKey struct{}

// WithIntent marks the calls under ctx as made for one intent. To a connector, its id is only a name.
func WithIntent(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, intentKey{}, id)
}

// IntentFrom is what [WithIntent] was given, or empty.
func IntentFrom(ctx context.Context) string {
	id, _ := ctx.Value(intentKey{}).(string)
	return id
}

// Delegator makes a grant that narrows the one which a call is made for, and gives its token.
type Delegator func(ctx context.Context, parent string, terms any) (token string, err error)

type delegatorKey struct{}

// WithDelegator lets the calls under ctx lend some of their party's authority. Only a send that has passed the gate may.
func WithDelegator(ctx context.Context, d Delegator) context.Context {
	return context.WithValue(ctx, delegatorKey{}, d)
}

// Delegate gives the token of a new grant with these terms, for a call to pass on.
func Delegate(ctx context.Context, terms any) (token string, err error) {
	d, _ := ctx.Value(delegatorKey{}).(Delegator)
	if d == nil {
		return "", errors.New("only a send that the server itself makes can lend a grant")
	}
	return d(ctx, GrantFrom(ctx), terms)
}
