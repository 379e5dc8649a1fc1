package store

import "context"

type urgentKey struct{}

// Urgent marks the context of a halt or a revocation. Its reads use reserved connections,
// so that they do not wait behind other reads. An exclusive write always has its own.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

func isUrgent(ctx context.Context) bool { return ctx.Value(urgentKey{}) != nil }

// reserved is how many connections are kept for urgent reads and the readiness check, which takes one at most.
const reserved = 2
