package store

import (
	"crypto/rand"
	"maps"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Record adds events to the record, at the transaction's time. They join the log later, in [WriteTx.ExtendLog]. An
// event's content is stored apart from it and covered by a salted digest, so that it can be erased.
func (tx *WriteTx) Record(events ...kernel.Event) {
	var rows []any
	for _, e := range events {
		stored := evidence.Event{
			ID: ids.New("evt"), Source: tx.store.origin, Type: e.Type, Subject: e.Subject, Time: tx.Now(), Trace: e.Trace,
			Data: canon.Object{},
		}
		maps.Copy(stored.Data, e.Data)
		var salt, content any
		if len(e.Content) > 0 {
			var random [evidence.SaltSize]byte
			_, _ = rand.Read(random[:]) // it never fails
			encoded := canon.Bytes(e.Content)
			salt, content = random[:], encoded
			stored.Data["content"] = evidence.ContentDigest(random, encoded)
		}
		rows = append(rows, e.Subject, stored.Bytes(), salt, content)
		tx.indexEvent(e)
		tx.commit.Subject, tx.commit.Event = e.Subject, stored.ID
	}
	tx.insert("events", "subject, body, salt, content", rows)
	tx.events = append(tx.events, events...)
}

// Timeline returns one page of a subject's events, oldest first. An erased event has no content.
func (tx *ReadTx) Timeline(subject string, cursor int64, limit int) (page []*api.Event, next int64, err error) {
	var rows []seqRow[api.Event]
	var seq int64
	var body, content []byte
	err = tx.query(`SELECT seq, body, content FROM events WHERE subject = $1 AND seq > $2 ORDER BY seq LIMIT $3`,
		[]any{subject, cursor, limit + 1}, []any{&seq, &body, &content}, func() {
			e, err := evidence.ParseEvent(body)
			tx.fail(err)
			event := &api.Event{ID: e.ID, Type: string(e.Type), Time: e.Time, Data: canon.Bytes(e.Data), Content: content}
			rows = append(rows, seqRow[api.Event]{seq, event})
		})
	page, next = cutPage(rows, limit)
	return page, next, err
}

// LastEventTime returns the time of the newest event, or zero if there is none.
func (tx *ReadTx) LastEventTime() (time.Time, error) {
	body, err := queryValue[[]byte](tx, `SELECT body FROM events ORDER BY seq DESC LIMIT 1`)
	e, _ := evidence.ParseEvent(body) // fails if there is none
	return e.Time, err
}

// SetObserver sets a function that is called with each event after its commit. Call it before the store is shared.
func (s *Store) SetObserver(observer func(kernel.Event)) { s.observer = observer }
