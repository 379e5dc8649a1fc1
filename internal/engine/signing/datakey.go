package signing

import (
	"context"
	"errors"

	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/store"
)

// Unlock decrypts the store's data key, which the database holds encrypted under each of these keys. If none of
// them can decrypt it, Unlock returns [ErrUnknownKeys], or with replace creates a new data key.
func (k Keys) Unlock(ctx context.Context, s *store.Store, replace bool) (replaced bool, err error) {
	keys := map[string]datakey.Key{}
	for n, public := range k.Public() {
		keys[public] = k[n].Seed()
	}
	replaced, err = s.Unlock(ctx, keys, replace)
	if errors.Is(err, store.ErrDataKeyLost) {
		return false, ErrUnknownKeys
	}
	return replaced, err
}
