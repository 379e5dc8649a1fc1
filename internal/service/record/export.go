package record

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

const exportPageSize = 1000

// AuthorizeExport checks a person's permission to export, and records the export. It also fails if the log cannot be
// signed, so that the caller learns of that before it starts its reply.
func (s *Service) AuthorizeExport(ctx context.Context, to api.Person) error {
	if err := s.store.RequirePermission(ctx, to, kernel.PermExport); err != nil {
		return err
	}
	if _, err := s.Checkpoint(ctx); err != nil {
		return err
	}
	return s.store.RecordEvent(ctx, kernel.RecordCopiedEvent(to.ID, "export"))
}

// Export writes the whole log and then its signed checkpoint. It checks no permission; see [Service.AuthorizeExport].
// It holds no transaction while it writes, so a slow reader blocks nobody.
func (s *Service) Export(ctx context.Context, w io.Writer) error {
	var from int64
	var entries []evidence.Entry
	var isLastPage bool
	var checkpoint string
	readPage := func(tx *store.ReadTx, signed string) (err error) {
		entries, err = tx.LogEntries(from, exportPageSize, false)
		if err != nil {
			return err
		}
		size, err := tx.LogSize()
		isLastPage = len(entries) == 0 || entries[len(entries)-1].Position == size-1
		checkpoint = signed
		return err
	}
	for !isLastPage {
		err := s.store.Read(ctx, func(tx *store.ReadTx) error { return readPage(tx, "") })
		if err == nil && isLastPage {
			// Read it again together with its checkpoint. Sealing may add further pages.
			err = s.withSealedLog(ctx, readPage)
		}
		if err != nil {
			return err
		}
		for _, entry := range entries {
			from = entry.Position + 1
			if _, err := w.Write(entry.Line()); err != nil {
				return err
			}
		}
	}
	_, err := w.Write(evidence.LastLine(checkpoint, ""))
	return err
}

// Feed returns the events from a position on, without their content. If there are none yet, it waits up to wait for
// some.
func (s *Service) Feed(ctx context.Context, p api.Person, from int64, limit int, wait time.Duration) (api.Feed, error) {
	if err := kernel.Authorize(p, kernel.PermReadAll, kernel.Resource{}); err != nil {
		return api.Feed{}, err
	}
	grew, stop := s.store.Watch(logGrewTopic)
	defer stop()
	timeout := time.After(wait)
	if err := s.Seal(ctx); err != nil {
		return api.Feed{}, err
	}
	for {
		entries, err := store.Get(ctx, s.store, func(tx *store.ReadTx) ([]evidence.Entry, error) {
			size, err := tx.LogSize()
			if err != nil {
				return nil, err
			}
			if from > size {
				return nil, kernel.Conflictf("the log has only %d events, so that cursor is from another log, or from before a restore", size)
			}
			return tx.LogEntries(from, limit, true)
		})
		if err != nil || len(entries) > 0 || wait == 0 {
			return newFeed(from, entries), err
		}
		select {
		case <-grew:
		case <-timeout:
			wait = 0
		case <-s.draining:
			wait = 0
		case <-ctx.Done():
			return api.Feed{}, ctx.Err()
		}
	}
}

func newFeed(from int64, entries []evidence.Entry) api.Feed {
	f := api.Feed{Events: []json.RawMessage{}}
	for _, entry := range entries {
		from = entry.Position + 1
		// CloudEvents compares the sequence extension as text, so it is padded with zeros.
		f.Events = append(f.Events, slices.Concat(fmt.Appendf(nil, `{"sequence":"%018d",`, from), entry.Event[1:]))
	}
	f.Next = strconv.FormatInt(from, 10)
	return f
}
