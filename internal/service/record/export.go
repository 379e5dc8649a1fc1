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

// AuthorizeExport records that someone is about to get an export. It fails if none could be signed.
func (k *Service) AuthorizeExport(ctx context.Context, to api.Person) error {
	if err := k.store.RequirePermission(ctx, to, kernel.PermExport); err != nil {
		return err
	}
	if _, err := k.Checkpoint(ctx); err != nil {
		return err
	}
	return k.store.RecordEvent(ctx, kernel.RecordCopiedEvent(to.ID, "export"))
}

// Export writes the whole log and then its checkpoint. It holds no transaction while it writes.
func (k *Service) Export(ctx context.Context, w io.Writer) error {
	for from, last := int64(0), ""; last == ""; {
		var entries []evidence.Entry
		var ends bool
		read := func(tx *store.ReadTx) (err error) {
			entries, err = tx.LogEntries(from, exportPageSize, false)
			if err != nil {
				return err
			}
			size, err := tx.LogSize()
			ends = len(entries) == 0 || entries[len(entries)-1].Position == size-1
			return err
		}
		err := k.store.Read(ctx, read)
		if err == nil && ends {
			err = k.withSealedLog(ctx, func(tx *store.ReadTx, signed string) error { last = signed; return read(tx) })
		}
		if !ends {
			last = ""
		}
		for _, entry := range entries {
			from = entry.Position + 1
			if err == nil {
				_, err = w.Write(entry.Line())
			}
		}
		if err == nil && last != "" {
			_, err = w.Write(evidence.LastLine(last, ""))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Feed is the events from a position on, without their content. If there are none yet, it waits for some.
func (k *Service) Feed(ctx context.Context, p api.Person, from int64, limit int, wait time.Duration) (api.Feed, error) {
	if err := kernel.Authorize(p, kernel.PermReadAll, kernel.Resource{}); err != nil {
		return api.Feed{}, err
	}
	signal, stop := k.store.Watch(logGrewTopic)
	defer stop()
	var entries []evidence.Entry
	for over, err := time.After(wait), k.Seal(ctx); ; {
		if err == nil {
			err = k.store.Read(ctx, func(tx *store.ReadTx) (err error) {
				entries, err = tx.LogEntries(from, limit, true)
				if err != nil {
					return err
				}
				size, err := tx.LogSize()
				if err != nil {
					return err
				}
				if from > size {
					return kernel.Conflictf("the log has only %d events, so that cursor is of another log, or from before a restore", size)
				}
				return nil
			})
		}
		if err != nil || len(entries) > 0 || wait == 0 {
			return newFeed(from, entries), err
		}
		select {
		case <-signal:
		case <-over:
			wait = 0
		case <-k.draining:
			wait = 0
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
}

func newFeed(from int64, entries []evidence.Entry) api.Feed {
	f := api.Feed{Events: []json.RawMessage{}}
	for _, entry := range entries {
		from = entry.Position + 1
		// The extension is compared as text, so it is padded.
		f.Events = append(f.Events, slices.Concat(fmt.Appendf(nil, `{"sequence":"%018d",`, from), entry.Event[1:]))
	}
	f.Next = strconv.FormatInt(from, 10)
	return f
}
