package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// vmSteps counts the instructions that SQLite's writer has run since it was last asked.
func (r testStore) vmSteps() (count int) {
	r.write(func(tx *WriteTx) {
		for _, s := range tx.conn.(*sqliteConn).statements {
			count += s.Status(sqlite3.STMTSTATUS_VM_STEP, true)
		}
	})
	return count
}

func TestQueryCostDoesNotGrowWithHistory(t *testing.T) {
	t.Parallel()
	r := openTestStore(t, "")
	cost := func(id string, others int) int {
		var old []kernel.Intent
		for n := range others {
			old = append(old, chargedIntent(fmt.Sprint(id, n), api.Verified, 1, 2*time.Hour))
		}
		r.putIntents(old...)
		r.used(time.Hour) // the total follows its window once
		r.vmSteps()
		i := chargedIntent(id, api.Sending, 1, 0)
		i.HoldsFence, i.Attempts = true, []kernel.Attempt{{GatedAt: i.Since}}
		r.facts(kernel.FactQuery{Grant: i.Origin.Grant, Consequence: i.Normal.Consequence, Fences: i.Normal.Fences(), Charges: i.Charges, Halts: true, PreApprovalKey: id})
		r.putIntents(i)
		r.putIntents(chargedIntent(id, api.Verified, 1, 0))
		return r.vmSteps()
	}
	if few, many := cost("a", slideAfter), cost("b", 1000); few == 0 || many > few*11/10 {
		t.Errorf("it takes %d steps after a few, and %d after a thousand more", few, many)
	}
}
