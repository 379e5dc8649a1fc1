package engine

import (
	"context"

	"github.com/doorsill/doorsill/api"
)

// PasskeyChallenge is what a person's passkey must sign in order to approve an intent. To ask changes nothing.
func (a Engine) PasskeyChallenge(ctx context.Context, p api.Person, id string) (api.Challenge, error) {
	i, _, err := a.loadIntent(ctx, id)
	if err != nil {
		return api.Challenge{}, err
	} else if !a.ReadScope(p).CanReadIntent(i) {
		return api.Challenge{}, intentNotFound(id)
	}
	return i.Challenge(a.Active(), p.ID), nil
}
