// Package record keeps the log that auditors check: it gives committed events
// their places, signs the head, hands parts of it out, and erases content. It is
// never on the path of a request that acts, and decides nothing of one.
package record

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// sealBatchSize is how many events one transaction sequences. On SQLite, others wait for it.
	sealBatchSize = 256
	// sealInterval is how long the log may trail the replies while nobody asks for it.
	sealInterval = time.Second
	// retentionInterval is how often retention is applied.
	retentionInterval = time.Minute
	// scrubInterval is how soon a scrub that met a reader is tried again.
	scrubInterval = 5 * time.Second
)

// Service keeps the log of one deployment. Any number may, one on each replica.
type Service struct {
	store    *store.Store
	releases *active.Releases
	log      *slog.Logger
	keys     func() signing.Keys
	draining <-chan struct{}

	// lastSigned is a head that this process has seen committed, which every later log must extend, unless a loss is on record.
	lastSigned atomic.Pointer[signedHead]
	// needsScrub says that the database's files may still have erased content.
	needsScrub atomic.Bool
	scrubMu    sync.Mutex
}

// Config lists the dependencies of a [Service].
type Config struct {
	Store *store.Store
	// Keys returns the current signing keys.
	Keys func() signing.Keys
	// Releases and Log are not used by Seal, Checkpoint and Export, so a caller that needs only
	// those may leave them nil.
	Releases *active.Releases
	Log      *slog.Logger
	// Draining, if set, is closed when the server stops. That ends every wait in [Service.Feed].
	Draining <-chan struct{}
}

// New returns a Service. It does no background work until [Service.Run] is called.
func New(c Config) *Service {
	return &Service{store: c.Store, releases: c.Releases, log: c.Log, keys: c.Keys, draining: c.Draining}
}

type signedHead struct {
	evidence.Checkpoint
	lastLoss time.Time // that was on record when it was signed
}

// Run seals the log and applies retention until ctx ends.
func (k *Service) Run(ctx context.Context) {
	var chores sync.WaitGroup
	k.needsScrub.Store(true) // the last process may have been killed first
	chores.Go(func() { k.every(ctx, retentionInterval, "retention cannot be applied", k.ApplyRetention) })
	chores.Go(func() { k.every(ctx, scrubInterval, "erased content cannot be scrubbed", k.scrub) })
	k.every(ctx, sealInterval, "the log cannot be sealed", k.Seal)
	chores.Wait()
}

func (k *Service) every(ctx context.Context, pause time.Duration, failure string, work func(context.Context) error) {
	for said := ""; ctx.Err() == nil; {
		if err := work(ctx); err == nil {
			said = ""
		} else if ctx.Err() == nil && err.Error() != said {
			said = err.Error()
			k.log.Error(failure, "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// Seal puts every event that has been committed into the log, under a signed checkpoint.
func (k *Service) Seal(ctx context.Context) error {
	unsealed, err := store.Get(ctx, k.store, func(tx *store.ReadTx) (int64, error) { return tx.CountUnsequenced(1) })
	if err != nil || unsealed == 0 {
		return err
	}
	return k.withSealedLog(ctx, func(*store.ReadTx, string) error { return nil })
}

// isLogIntact reports whether the log is one that our keys have signed, and that goes on from the last that
// this process saw. Building on any other would sign whatever had been done to the tables.
func (k *Service) isLogIntact(tx *store.ReadTx, keys signing.Keys, checkpoint string, lastLoss time.Time) (bool, error) {
	if seen := k.lastSigned.Load(); seen != nil && lastLoss.Equal(seen.lastLoss) {
		if stored, err := tx.HasCommit(store.Commit{LogSize: seen.Size, LogRoot: seen.Root}); err != nil || !stored {
			return false, err
		}
	}
	head, err := tx.LogHead()
	if errors.Is(err, store.ErrMissingHash) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	text, _ := evidence.Open(checkpoint, keys.Verifiers(k.store.Origin()))
	return text == head.Text() || checkpoint == "" && head.Size == 0, nil
}

// sealBatch seals one batch.
func (k *Service) sealBatch(tx *store.WriteTx, lastLoss time.Time) (signed string, more bool, err error) {
	keys := k.keys()
	checkpoint, err := tx.Checkpoint()
	if err != nil {
		return "", false, err
	}
	intact, err := k.isLogIntact(tx.ReadTx, keys, checkpoint, lastLoss)
	if err != nil {
		return "", false, err
	}
	if !intact {
		return "", false, kernel.Conflictf("the log in the database is not the one that this server's keys last signed; " +
			"if you know why, as after the loss of a key, doorsill keys adopt and a restart sign it as it is and record that")
	}
	added, err := tx.ExtendLog(sealBatchSize)
	if err != nil {
		return "", false, err
	}
	if added > 0 {
		tx.Signal(logGrewTopic)
	}
	head, err := tx.LogHead()
	if err != nil {
		return "", false, err
	}
	signed, err = keys.SignNote(head.Origin, head.Text())
	if err == nil && signed != checkpoint {
		tx.SetCheckpoint(signed)
	}
	return signed, added == sealBatchSize, err
}

// logGrewTopic is signalled when the log has.
const logGrewTopic = "log"

// withSealedLog runs read on the whole log as it stands, with its signed checkpoint. Nothing
// is erased meanwhile, so whatever content is missing has its erasure in that log.
func (k *Service) withSealedLog(ctx context.Context, read func(tx *store.ReadTx, signed string) error) error {
	for more := true; more; {
		var signed string
		var lastLoss time.Time
		if err := k.store.Write(ctx, func(tx *store.WriteTx) (err error) {
			tx.LockLog()
			losses, err := tx.Losses()
			if err != nil {
				return err
			}
			lastLoss = losses.Last().At
			signed, more, err = k.sealBatch(tx, lastLoss)
			if more || err != nil {
				return err
			}
			return read(tx.ReadTx, signed)
		}); err != nil {
			return err
		}
		head, _ := evidence.ParseCheckpoint(signed) // it has just been spelled
		k.lastSigned.Store(&signedHead{head, lastLoss})
	}
	return nil
}

// Checkpoint is the signed head of a log that has every event so far.
func (k *Service) Checkpoint(ctx context.Context) (c api.Checkpoint, err error) {
	err = k.withSealedLog(ctx, func(_ *store.ReadTx, signed string) error { c.Checkpoint = signed; return nil })
	return c, err
}

// VerifierKeys is the keys that check it.
func (k *Service) VerifierKeys() api.VerifierKeys {
	return api.VerifierKeys{Keys: k.keys().VerifierKeys(k.store.Origin())}
}
