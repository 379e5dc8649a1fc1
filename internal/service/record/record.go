// Package record maintains the log that auditors check. It seals committed events into the log, which means appending
// them and signing a new checkpoint. It also serves exports, envelopes, receipts and searches, and erases content. No
// proposal waits for it, and it takes no part in a decision. Start with [Service.Seal].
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
	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// sealBatchSize is how many events one transaction appends. On SQLite, all other writes wait for it.
	sealBatchSize = 256
	// sealInterval is how far the log may lag behind the commits while nobody asks for it.
	sealInterval = time.Second
	// retentionInterval is how often retention is applied.
	retentionInterval = time.Minute
	// scrubInterval is how soon a scrub that a reader blocked is retried.
	scrubInterval = 5 * time.Second
)

// Service maintains the log of one database. Each replica runs its own.
type Service struct {
	store    *store.Store
	releases *active.Releases
	log      *slog.Logger
	keys     func() signing.Keys
	draining <-chan struct{}

	// lastSigned is the last checkpoint that this process committed. Every later log must extend it, unless a loss has
	// been recorded since.
	lastSigned atomic.Pointer[signedHead]
	// needsScrub is true if the database's files may still hold erased content.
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
	lastLoss time.Time // the latest recorded loss when it was signed
}

// Run seals the log, applies retention and scrubs erased content until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	s.needsScrub.Store(true) // the previous process may have been killed between an erasure and its scrub
	tasks.Go(func() { s.every(ctx, retentionInterval, "retention cannot be applied", s.ApplyRetention) })
	tasks.Go(func() { s.every(ctx, scrubInterval, "erased content cannot be scrubbed", s.scrub) })
	s.every(ctx, sealInterval, "the log cannot be sealed", s.Seal)
	tasks.Wait()
}

// every repeats work until ctx ends. It logs an error only if it differs from the previous one.
func (s *Service) every(ctx context.Context, pause time.Duration, failure string, work func(context.Context) error) {
	for logged := ""; ctx.Err() == nil; {
		err := work(ctx)
		if err == nil {
			logged = ""
		} else if ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			s.log.Error(failure, "error", err)
		}
		deadline.Sleep(ctx, pause)
	}
}

// Seal appends every committed event to the log, and signs a new checkpoint.
func (s *Service) Seal(ctx context.Context) error {
	unsealed, err := store.Get(ctx, s.store, func(tx *store.ReadTx) (int64, error) { return tx.CountUnsequenced(1) })
	if err != nil || unsealed == 0 {
		return err
	}
	return s.withSealedLog(ctx, func(*store.ReadTx, string) error { return nil })
}

// isLogIntact reports whether the stored log is one that these keys have signed, and extends the last one that this
// process signed. Extending any other log would put a signature on whatever had been done to the tables.
func (s *Service) isLogIntact(tx *store.ReadTx, keys signing.Keys, checkpoint string, lastLoss time.Time) (bool, error) {
	if seen := s.lastSigned.Load(); seen != nil && lastLoss.Equal(seen.lastLoss) {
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
	text, _ := evidence.Open(checkpoint, keys.Verifiers(s.store.Origin()))
	return text == head.Text() || checkpoint == "" && head.Size == 0, nil
}

// sealBatch appends one batch of events and returns the signed checkpoint. The caller must hold the lock on the log.
func (s *Service) sealBatch(tx *store.WriteTx, lastLoss time.Time) (signed string, more bool, err error) {
	keys := s.keys()
	checkpoint, err := tx.Checkpoint()
	if err != nil {
		return "", false, err
	}
	intact, err := s.isLogIntact(tx.ReadTx, keys, checkpoint, lastLoss)
	if err != nil {
		return "", false, err
	}
	if !intact {
		return "", false, kernel.Conflictf("the log in the database is not the one that this server's keys last signed; " +
			"if you know why, as after the loss of a key, run doorsill keys adopt and restart, which signs the log as it is and records that")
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

// logGrewTopic is signalled when events are appended to the log.
const logGrewTopic = "log"

// withSealedLog seals every committed event, and then calls read with the signed checkpoint in the same transaction.
// Nothing can be erased meanwhile, so any content that is missing has its erasure in that log.
func (s *Service) withSealedLog(ctx context.Context, read func(tx *store.ReadTx, signed string) error) error {
	for more := true; more; {
		var signed string
		var lastLoss time.Time
		err := s.store.Write(ctx, func(tx *store.WriteTx) (err error) {
			tx.LockLog()
			losses, err := tx.Losses()
			if err != nil {
				return err
			}
			lastLoss = losses.Last().At
			signed, more, err = s.sealBatch(tx, lastLoss)
			if more || err != nil {
				return err
			}
			return read(tx.ReadTx, signed)
		})
		if err != nil {
			return err
		}
		head, _ := evidence.ParseCheckpoint(signed) // sealBatch has just produced it
		s.lastSigned.Store(&signedHead{head, lastLoss})
	}
	return nil
}

// Checkpoint returns the signed checkpoint of a log that has every event committed so far.
func (s *Service) Checkpoint(ctx context.Context) (c api.Checkpoint, err error) {
	err = s.withSealedLog(ctx, func(_ *store.ReadTx, signed string) error {
		c.Checkpoint = signed
		return nil
	})
	return c, err
}

// VerifierKeys returns the public keys that verify the checkpoints.
func (s *Service) VerifierKeys() api.VerifierKeys {
	return api.VerifierKeys{Keys: s.keys().VerifierKeys(s.store.Origin())}
}
