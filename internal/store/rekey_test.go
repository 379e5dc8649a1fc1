package store

import (
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// A store that is not unlocked writes plain digests, as version 0.1.0 did.
func TestFirstDataKeyRekeysExistingRows(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		charges := []policy.Charge{{Meter: "sha256:meter", Amount: 7, Window: time.Hour}}
		waiting, erased := newIntent("waiting", api.Queued, "account"), newIntent("erased", api.Verified)
		waiting.Charges, erased.ErasedDigest = charges, "sha256:intent"
		r.putIntents(waiting, erased)
		r.write(func(tx *WriteTx) {
			tx.exec(`UPDATE stories SET erased = 1 WHERE id = $1`, erased.ID)
			tx.exec(`UPDATE intents SET body = $2 WHERE id = $1`, erased.ID, canon.Encode(erased))
			tx.PutLastRead(&kernel.LastRead{Grant: "grant", Resources: []string{"page"}, Facts: map[string]string{"page.pin": "sha256:pin"}}, tx.Now())
		})

		_, err := r.Unlock(t.Context(), map[string]datakey.Key{"a": datakey.New()}, false)
		must(t, err)

		for _, query := range []string{
			`SELECT name FROM fences`, `SELECT name FROM meters`, `SELECT meter FROM charges`,
			`SELECT resources FROM last_reads`, `SELECT consequence FROM intents WHERE id = 'erased'`,
		} {
			for _, digest := range r.queryStrings(query) {
				equal(t, query, datakey.IsKeyed(digest), true)
			}
		}
		f := r.facts(kernel.FactQuery{Grant: "grant", Consequence: erased.Normal.Consequence, Fences: []string{"account"}, Charges: charges, LastRead: []string{"page"}})
		equal(t, "the duplicate", f.Earlier.Normal.Consequence, erased.Normal.Consequence)
		equal(t, "the queue at the fence", f.Rivals[0].ID, waiting.ID)
		equal(t, "the spending", f.MeterUsage["sha256:meter"], 7)
		equal(t, "the last read", f.LastRead.Facts["page.pin"], f.Key.Digest("sha256:pin"))
	})
}
