package store

import (
	"context"
	"errors"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/datakey"
)

// ErrDataKeyLost means that the database has a data key, and none of the given keys decrypts it.
var ErrDataKeyLost = errors.New("none of these keys decrypts the database's data key")

// dataKey returns nil until the store has been unlocked.
func (tx *ReadTx) dataKey() datakey.Key {
	if tx.newKey != nil {
		return tx.newKey
	}
	key, _ := tx.store.dataKey.Load().(datakey.Key)
	return key
}

// Unlock loads the database's data key, or creates one if it has none. The data key is stored encrypted under each of
// the given keys, by name, so that any one of them unlocks this database and its later backups.
//
// If none of them decrypts it, Unlock returns [ErrDataKeyLost], unless replace is set. It then creates a new data key,
// and whatever was encrypted or hashed with the old one is lost. That is the only way in which the data key changes.
func (s *Store) Unlock(ctx context.Context, keys map[string]datakey.Key, replace bool) (replaced bool, err error) {
	var key datakey.Key
	err = s.WriteExclusive(ctx, func(tx *WriteTx) (err error) {
		var exists bool
		key, exists, err = tx.readDataKey(keys)
		if err != nil {
			return err
		}
		replaced = key == nil && exists
		if replaced && !replace {
			return ErrDataKeyLost
		}
		if key == nil {
			key = datakey.New()
			if err := tx.adoptDataKey(key, replaced); err != nil {
				return err
			}
		}
		for _, name := range canon.Keys(keys) {
			tx.exec(`INSERT INTO data_keys (public_key, encrypted) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, keys[name].Encrypt(key))
		}
		return nil
	})
	if err == nil {
		s.dataKey.Store(key)
	}
	return replaced, err
}

func (tx *ReadTx) readDataKey(keys map[string]datakey.Key) (key datakey.Key, exists bool, err error) {
	var name string
	var encrypted []byte
	err = tx.query(`SELECT public_key, encrypted FROM data_keys`, nil, []any{&name, &encrypted}, func() {
		exists = true
		if key == nil && keys[name] != nil {
			key, _ = keys[name].Decrypt(encrypted) // if this row is damaged, the next is tried
		}
	})
	return key, exists, err
}
