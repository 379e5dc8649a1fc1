package store

import (
	"cmp"
	"crypto/rand"
	"maps"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Record writes down events.
func (tx *txn) Record(events ...kernel.Event) {
	var rows []any
	for _, e := range events {
		sealed := evidence.Event{ID: ids.New("evt"), Source: tx.store.origin, Type: e.Type, Subject: e.Subject, Time: tx.Now(), Trace: e.Trace, Data: canon.Object{}}
		maps.Copy(sealed.Data, e.Data)
		var salt, content any
		if len(e.Content) > 0 {
			var random [evidence.SaltSize]byte
			_, _ = rand.Read(random[:]) // it never fails
			encoded := canon.Bytes(e.Content)
			salt, content, sealed.Data["content"] = random[:], encoded, evidence.ContentDigest(random, encoded)
		}
		rows = append(rows, e.Subject, sealed.Bytes(), salt, content)
		tx.indexEvent(e)
		tx.commit.Subject, tx.commit.Event = e.Subject, sealed.ID
	}
	tx.insert("events", "subject, body, salt, content", rows)
	tx.events = append(tx.events, events...)
}

// Timeline is one page of a subject's events, oldest first, from after the cursor.
func (tx *txn) Timeline(subject string, cursor int64, limit int) ([]*api.Event, int64) {
	var rows []seqRow[api.Event]
	var seq int64
	var body, content []byte
	tx.query(`SELECT seq, body, content FROM events WHERE subject = $1 AND seq > $2 ORDER BY seq LIMIT $3`,
		[]any{subject, cursor, limit + 1}, []any{&seq, &body, &content}, func() {
			e, err := evidence.ParseEvent(body)
			tx.err = cmp.Or(tx.err, err)
			rows = append(rows, seqRow[api.Event]{seq, &api.Event{ID: e.ID, Type: string(e.Type), Time: e.Time, Data: canon.Bytes(e.Data), Content: content}})
		})
	return cutPage(rows, limit)
}

// SetObserver has each event given to observer once it is committed. It must come before the store is used by others.
func (s *Store) SetObserver(observer func(kernel.Event)) { s.observer = observer }
