package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

func TestSearchPagesCoverAllMatches(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		const stories = 2*searchWindow + 500
		r.write(func(tx *WriteTx) {
			tx.exec(`INSERT INTO stories (seq, id, action, requestor, agent, standing, at, erased)
				WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
				SELECT i, '' || i, 'a.' || (i % 2), 'person:' || (i % 3), CASE WHEN i % 2 = 0 OR i % 8001 = 0 THEN 'agent:even' ELSE 'agent:odd' END, 'read', i + i % 7, 0 FROM n`, stories)
		})
		for name, c := range map[string]struct {
			Query
			fits func(i int) bool
		}{
			"two common conditions that rarely coincide": {Query{Search: api.Search{Action: "a.1", Principal: "agent:even"}}, func(i int) bool { return i == 8001 }},
			"times that are out of order": {
				Query{Search: api.Search{Action: "a.*", Since: time.UnixMicro(100), Until: time.UnixMicro(400)}}, func(i int) bool { return i+i%7 >= 100 && i+i%7 < 400 },
			},
			"a read scope excludes others' reads and refusals": {
				Query{Scope: &kernel.ReadScope{Person: api.Person{ID: "person:1"}, Actions: []string{"a.1"}}}, func(i int) bool { return i%3 == 1 },
			},
		} {
			var got, want []int64
			for i := stories; i > 0; i-- {
				if c.fits(i) {
					want = append(want, int64(i))
				}
			}
			pages := 0
			for cursor := int64(0); pages == 0 || cursor != 0; pages++ {
				got = append(got, read(r, func(tx *ReadTx) (found []int64, err error) {
					found, cursor, err = tx.find(c.Query, cursor, 100)
					return found, err
				})...)
			}
			if !slices.Equal(got, want) || pages < 2 {
				t.Errorf("%s: %d pages have %.200s, want %.200s", name, pages, fmt.Sprint(got), fmt.Sprint(want))
			}
			c.Thorough = true
			equal(t, name, read(r, func(tx *ReadTx) ([]int64, error) {
				found, _, err := tx.find(c.Query, 0, stories)
				return found, err
			}), want)
		}
	})
}
