package operator

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/auth"
)

func linkRoute(d *door.Door[api.Person], auth *auth.Authenticator) {
	door.Handle(d, door.Route{Pattern: "POST /v0/console-links", ID: "make-console-link", Summary: "Get a one-time link that signs you in to the console"},
		func(ctx context.Context, _ api.Person, in *struct {
			// The token itself is needed, since a session must end with it.
			Authorization string `header:"Authorization" hidden:"true"`
			Body          api.NewConsoleLink
		},
		) (*door.Reply[api.ConsoleLink], error) {
			token, _ := door.Token(in.Authorization)
			return door.OK(auth.ConsoleLink(ctx, token, in.Body))
		})
}
