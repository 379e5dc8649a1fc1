package store

import "context"

type priorityKey struct{}

// WithPriority marks the context of a halt or a revocation. Its reads use reserved connections,
// so that they do not wait behind other reads. An exclusive write always has its own.
func WithPriority(ctx context.Context) context.Context {
	return context.WithValue(ctx, priorityKey{}, true)
}

func hasPriority(ctx context.Context) bool { return ctx.Value(priorityKey{}) != nil }

// reservedConns is how many connections are kept for urgent reads and the readiness check, which takes one at most.
const reservedConns = 2
