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
	// batchReadConcurrency is how many of its reads are under way at once.
	batchReadConcurrency = 16
)

// ProposeBatch decides proposals one by one: neighbouring reads together, and all else in order. The request's
// Wait is for all of them. What stands behind an effect that is still to be sent by then is left undecided.
// Under the same Key, each effect gets the candidate that it had, and reads are made again.
func (a Engine) ProposeBatch(ctx context.Context, r Request, proposals []api.Proposal) ([]api.Decision, error) {
	if len(proposals) > MaxBatch {
		return nil, kernel.Invalidf("a batch may have %d proposals, and this has %d; nothing was decided", MaxBatch, len(proposals))
	}
	if caller := ratelimit.CallerFrom(ctx); caller != nil && caller.Inactive { // each proposal adds to the record
		if err := caller.Charge(len(proposals) - 1); err != nil {
			return nil, err
		}
	}
	decisions, over, key := make([]api.Decision, len(proposals)), time.Now().Add(r.Wait), r.Key
	r.Key = ""
	if key != "" {
		r.Batch = canon.Digest("batch", []string{r.Grant.ID, key})
	}
	r.batchLock = new(sync.Mutex)
	var reads errgroup.Group
	reads.SetLimit(batchReadConcurrency)
	var ahead *api.Intent
	for n, p := range proposals {
		if ahead != nil {
			decisions[n] = kernel.Undecided(ahead.ID)
			continue
		}
		if action := a.Snapshot().ForRequestor(r.Grant.Requestor).Actions[p.Action]; action != nil && action.Effect == contract.Read {
			reads.Go(func() (err error) { decisions[n], err = a.Propose(ctx, r, p); return err })
			continue
		}
		one, err := r, reads.Wait()
		one.moreInBatch = n < len(proposals)-1
		one.Wait = max(time.Until(over), 0)
		if key != "" {
			one.Key = fmt.Sprint("batch\n", n, "\n", key) // which no header can spell
		}
		if err == nil {
			decisions[n], err = a.Propose(ctx, one, p)
		}
		if err != nil {
			return nil, err
		}
		if i := decisions[n].Intent; i != nil && (i.State == api.Queued || i.State == api.Sending) {
			ahead = i
		}
	}
	return decisions, reads.Wait()
}
