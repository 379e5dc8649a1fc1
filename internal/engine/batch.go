package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/contract"
)

const (
	// MaxBatch is how many proposals a batch may have.
	MaxBatch = 128
	// batchReadConcurrency is how many of a batch's reads run at once.
	batchReadConcurrency = 16
)

// ProposeBatch decides proposals in order, except that adjacent reads run concurrently. r.Wait is
// the total for the batch. If a change is still queued or being sent when that is over, the
// proposals after it are left undecided.
//
// If the batch is repeated with the same r.Key, each change gets the candidate that it had before,
// and the reads are made again.
func (e *Engine) ProposeBatch(ctx context.Context, r Request, proposals []api.Proposal) ([]api.Decision, error) {
	if len(proposals) > MaxBatch {
		return nil, kernel.Invalidf("a batch may have %d proposals, and this has %d; nothing was decided", MaxBatch, len(proposals))
	}
	// Each proposal adds to the record, so each counts against the rate limit of an invalid grant.
	if caller := ratelimit.CallerFrom(ctx); caller != nil && caller.Inactive {
		if err := caller.Charge(len(proposals) - 1); err != nil {
			return nil, err
		}
	}
	deadline := time.Now().Add(r.Wait)
	batchKey := r.Key
	r.Key = ""
	if batchKey != "" {
		r.batchID = canon.Digest("batch", []string{r.Grant.ID, batchKey})
	}
	r.batchLock = new(sync.Mutex)

	decisions := make([]api.Decision, len(proposals))
	var reads errgroup.Group
	reads.SetLimit(batchReadConcurrency)
	var unfinished *api.Intent
	for n, p := range proposals {
		if unfinished != nil {
			decisions[n] = kernel.BatchUnfinishedDecision(unfinished.ID)
			continue
		}
		action := e.releases.Snapshot().ForRequestor(r.Grant.Requestor).Actions[p.Action]
		if action != nil && action.Effect == contract.Read {
			read := func() (err error) {
				decisions[n], err = e.Propose(ctx, r, p)
				return err
			}
			reads.Go(func() error { return recoverPanic(read) }) // net/http recovers only on its own goroutine
			continue
		}
		if err := reads.Wait(); err != nil {
			return nil, err
		}
		change := r
		change.moreInBatch = n < len(proposals)-1
		change.Wait = max(time.Until(deadline), 0)
		if batchKey != "" {
			// No HTTP header can contain a newline, so this cannot collide with a caller's key.
			change.Key = fmt.Sprint("batch\n", n, "\n", batchKey)
		}
		var err error
		decisions[n], err = e.Propose(ctx, change, p)
		if err != nil {
			return nil, err
		}
		if i := decisions[n].Intent; i != nil && (i.State == api.Queued || i.State == api.Sending) {
			unfinished = i
		}
	}
	return decisions, reads.Wait()
}
