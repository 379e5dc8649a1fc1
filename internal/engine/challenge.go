package engine

import (
	"context"

	"github.com/doorsill/doorsill/api"
)

// Challenge is what a person's passkey must sign in order to approve an intent. To ask changes nothing.
func (a Admitter) Challenge(ctx context.Context, p api.Person, id string) (api.Challenge, error) {
	i, _, err := a.load(ctx, id)
	if err != nil {
		return api.Challenge{}, err
	} else if !a.Purview(p).Sees(i) {
		return api.Challenge{}, noIntent(id)
	}
	return i.Challenge(a.Current(), p.ID), nil
}
