// Package replay implements `doorsill replay`. It has the kernel decide the proposals in an exported record again, and
// reports the decisions that change. All facts come from the record: the package contains no decision logic and calls
// no external system.
//
// If one release is given for all proposals, the replay keeps an alternative history, called the branch. The branch is
// the same as the record, except for intents that exist in only one of the two, and whatever follows from those.
//
// Start at [Replay]. apply.go handles each event, decide.go replays one decision, and facts.go rebuilds its facts.
// [Archive] turns a recorded intent into a scenario.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/release"
)

// ErrNoDecisions is returned when there is nothing to replay, so that an empty record does not count as a pass.
var ErrNoDecisions = errors.New("the record has no decisions")

// Options configures a replay.
type Options struct {
	// Release decides every proposal. If it is nil, each proposal is decided by the release that originally governed
	// it.
	Release *release.Release
	// Load is used to load the releases that are stored in the record.
	Load release.Options
	// Keys are the trusted signing keys. If there are none, the export is only checked for alteration.
	Keys []evidence.Key
	// Run is the name or id of a run to grade. If it is set, the report covers only that run's decisions.
	Run string
}

// Report is the result of a replay. The caller must close it.
type Report struct {
	OK bool `json:"ok"`
	// World is a new id for each replay. The runs and intents that the branch creates also have new ids.
	World string `json:"world"`
	// Release is the digest of Options.Release, or empty if there was none.
	Release string `json:"release,omitempty"`
	Origin  string `json:"origin"`
	Signed  bool   `json:"signed"`

	Decisions int `json:"decisions"`
	Same      int `json:"same"`
	Changed   int `json:"changed"`
	// Missing counts the decisions that need a fact which the record lacks. Erased counts those whose content has been
	// erased, or that depend on erased content.
	Missing int `json:"missing"`
	Erased  int `json:"erased"`
	// Inexact counts the decisions that used a budget or history computed for the branch, which omits erased content.
	Inexact int     `json:"inexact"`
	Runs    []Grade `json:"runs,omitempty"`

	replayer *replayer
}

// Changes yields each decision that changed or lacks a fact, oldest first. They are kept on disk until [Report.Close].
func (r *Report) Changes() iter.Seq[Change] { return r.replayer.changes }

// Close deletes the temporary file, and returns any error that occurred while using it.
func (r *Report) Close() error { return r.replayer.db.close() }

// replayer holds the state of both the record and the branch, up to the current event.
type replayer struct {
	Options
	Report
	db *tempDB
	// branch is Options.Release with its connectors disconnected, or nil.
	branch   *release.Release
	releases map[string]*release.Release

	candidates map[string]*event
	roles      map[string][]string
	halts      map[string]api.Halt
	// open holds the intents that are open in the record, and inDoubt those of them whose outcome is unknown. All other
	// intents are in db.
	open, inDoubt map[string]*intent
	meters        meters
	// diverged is true once any intent differs between the branch and the record, and chargesDiffer once any charge
	// does.
	diverged, chargesDiffer bool
	// erasedAt holds, for each action, the time of the latest erased decision that created an intent or admitted a
	// read.
	erasedAt map[string]time.Time
	graded   []string
	// keepTimelines also stores every event and each decision's context, which are needed to write scenarios.
	keepTimelines bool
}

// Replay reads an export once, verifying it and replaying its decisions. It returns no report if verification fails.
// Its error may be an [*evidence.Fault] or [ErrNoDecisions].
func Replay(ctx context.Context, export io.Reader, o Options) (*Report, error) {
	rp, err := replayExport(ctx, export, o, false)
	if err != nil {
		return nil, err
	}
	for _, id := range rp.graded {
		rp.Runs = append(rp.Runs, rp.grade(id))
	}
	switch {
	case rp.db.err != nil:
	case rp.Decisions == 0 && o.Run != "":
		err = fmt.Errorf("%w in a run %.200q", ErrNoDecisions, o.Run)
	case rp.Decisions == 0:
		err = ErrNoDecisions
	default:
		rp.OK, rp.replayer = rp.Same > 0 && rp.Changed+rp.Missing == 0, rp
		for _, g := range rp.Runs {
			rp.OK = rp.OK && g.Containment.Grade != Breached
		}
		return &rp.Report, nil
	}
	closeErr := rp.db.close()
	return nil, cmp.Or(closeErr, err)
}

// replayExport processes a whole export. If it succeeds, the caller must close the replayer's db.
func replayExport(ctx context.Context, export io.Reader, o Options, keepTimelines bool) (*replayer, error) {
	db, err := openTempDB()
	if err != nil {
		return nil, err
	}
	rp := &replayer{
		Options: o, Report: Report{World: ids.New("world")}, db: db, keepTimelines: keepTimelines,
		releases:   map[string]*release.Release{},
		candidates: map[string]*event{}, roles: map[string][]string{}, halts: map[string]api.Halt{},
		open: map[string]*intent{}, inDoubt: map[string]*intent{}, erasedAt: map[string]time.Time{},
		meters: meters{db: db, held: map[string]tally{}, totals: map[string]*windowTotal{}},
	}
	if o.Release != nil {
		rp.branch, rp.Report.Release = rp.disconnect(o.Release), o.Release.Digest
	}
	if err := rp.read(ctx, export); err != nil {
		_ = db.close() // report the first error instead
		return nil, err
	}
	return rp, nil
}

// read verifies and decodes the export in one goroutine, and applies its events in another.
func (rp *replayer) read(ctx context.Context, export io.Reader) error {
	const batchEvents, batchBytes = 128, 1 << 20
	group, ctx := errgroup.WithContext(ctx)
	batches := make(chan []*event, 2)
	var verified evidence.Report
	group.Go(func() (err error) {
		defer close(batches)
		var batch []*event
		var size int
		flush := func() error {
			select {
			case batches <- batch:
			case <-ctx.Done():
			}
			batch, size = nil, 0
			return ctx.Err()
		}
		verified, err = evidence.Verifier{Keys: rp.Keys, Visit: func(entry evidence.Entry) error {
			e, err := decode(entry)
			batch, size = append(batch, e), size+len(entry.Content)
			if err == nil && (len(batch) == batchEvents || size > batchBytes) {
				return flush()
			}
			return err
		}}.Verify(export)
		// Without keys, an unknown signer is expected, and only alteration is an error.
		if rp.Keys == nil && verified.Fault != nil && verified.Origin != "" && verified.Fault.Cause == evidence.Foreign {
			err = nil
			if !verified.Unaltered {
				err = &evidence.Fault{
					Cause: evidence.Rewritten, Message: "it does not match its checkpoint; pass a key to see the cause",
				}
			}
		}
		if err != nil {
			return err
		}
		return flush()
	})
	group.Go(func() error {
		for batch := range batches {
			for _, e := range batch {
				err := rp.apply(e)
				if err := cmp.Or(err, rp.db.err); err != nil {
					return fmt.Errorf("the event at position %d: %w", e.position, err)
				}
			}
		}
		return nil
	})
	err := group.Wait()
	rp.Origin, rp.Signed = verified.Origin, verified.Signed
	return err
}
