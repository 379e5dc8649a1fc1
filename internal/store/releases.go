package store

// ActiveRelease is the digest of the release that governs, or empty.
func (tx *Tx) ActiveRelease() string { return tx.setting("release") }

// ActivateRelease keeps a release, and makes it the one that governs.
func (tx *Tx) ActivateRelease(digest string, source []byte) {
	tx.exec(`INSERT INTO releases (digest, source) VALUES ($1, $2) ON CONFLICT (digest) DO UPDATE SET source = $2`, digest, source)
	tx.set("release", digest)
}

// Release is the source of a release that was once active, or nil.
func (tx *Tx) Release(digest string) []byte {
	return first(column[[]byte](tx, `SELECT source FROM releases WHERE digest = $1`, digest))
}

// Keyings gives, for each action that was ever active, the keying that its intents have.
func (tx *Tx) Keyings() map[string]string {
	all := map[string]string{}
	var action, digest string
	tx.each(`SELECT action, digest FROM keyings`, nil, []any{&action, &digest}, func() { all[action] = digest })
	return all
}

// SetKeying notes the keying that an action's intents now have.
func (tx *Tx) SetKeying(action, digest string) {
	tx.exec(`INSERT INTO keyings (action, digest) VALUES ($1, $2) ON CONFLICT (action) DO UPDATE SET digest = $2`, action, digest)
}
