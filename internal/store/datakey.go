package store

import (
	"context"
	"errors"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/datakey"
)

// ErrDataKeyLost says that the database has a data key, which none of the given keys decrypts.
var ErrDataKeyLost = errors.New("none of these keys decrypts the database's data key")

// dataKey is nil until the store has been unlocked.
func (tx *txn) dataKey() datakey.Key {
	if tx.newKey != nil {
		return tx.newKey
	}
	key, _ := tx.store.dataKey.Load().(datakey.Key)
	return key
}

// Unlock takes up the database's data key, and makes one if it has none. That key never changes. It is stored
// encrypted under each of the given keys, by name, so that any one of them unlocks this database and its later backups.
// If it is lost and replace is set, there is a new one, and what was encrypted or keyed under the old one is forgotten.
func (s *Store) Unlock(ctx context.Context, keys map[string]datakey.Key, replace bool) (replaced bool, err error) {
	var key datakey.Key
	err = s.txWriteExclusive(ctx, func(tx *txn) error {
		var exists bool
		key, exists = tx.readDataKey(keys)
		replaced = key == nil && exists
		if replaced && !replace {
			return ErrDataKeyLost
		}
		if key == nil {
			key = datakey.New()
			tx.adoptDataKey(key, replaced)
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

func (tx *txn) readDataKey(keys map[string]datakey.Key) (key datakey.Key, exists bool) {
	var name string
	var encrypted []byte
	tx.query(`SELECT public_key, encrypted FROM data_keys`, nil, []any{&name, &encrypted}, func() {
		exists = true
		if key == nil && keys[name] != nil {
			key, _ = keys[name].Decrypt(encrypted) // a damaged row leaves the others to try
		}
	})
	return key, exists
}
