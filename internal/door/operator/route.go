package operator

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
)

// get adds a route that has no input.
func get[O any](route door.Route[api.Person], call func(context.Context, api.Person) (O, error)) {
	door.Handle(route, func(ctx context.Context, p api.Person, _ *struct{}) (O, error) {
		return call(ctx, p)
	})
}

// list adds a route that returns one page of a list. The page function builds the reply.
func list[T, O any](route door.Route[api.Person],
	find func(context.Context, api.Person, int64, int) ([]T, int64, error), page func(found []T, next string) O,
) {
	door.Handle(route, func(ctx context.Context, p api.Person, in *door.Paging) (O, error) {
		found, next, err := find(ctx, p, in.After, in.Limit)
		return page(found, door.Cursor(next)), err
	})
}

// withBody adds a route that takes a body.
func withBody[B, O any](route door.Route[api.Person], call func(context.Context, api.Person, B) (O, error)) {
	door.Handle(route, func(ctx context.Context, p api.Person, in *struct{ Body B }) (O, error) {
		return call(ctx, p, in.Body)
	})
}

// withID adds a route that takes an {id}.
func withID[O any](route door.Route[api.Person], call func(context.Context, api.Person, string) (O, error)) {
	door.Handle(route, func(ctx context.Context, p api.Person, in *door.ByID) (O, error) {
		return call(ctx, p, in.ID)
	})
}

// withIDAndBody adds a route that takes an {id} and a body.
func withIDAndBody[B, O any](route door.Route[api.Person], call func(context.Context, api.Person, string, B) (O, error)) {
	door.Handle(route, func(ctx context.Context, p api.Person, in *struct {
		door.ByID
		Body B
	},
	) (O, error) {
		return call(ctx, p, in.ID, in.Body)
	})
}
