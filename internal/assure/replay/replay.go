// Package replay decides a record's proposals again, through the real kernel, and says which
// come out otherwise. Its only world is the record: it holds no rule, and makes no call.
//
// Under one release for them all, the history becomes a branch. That is the record, but for
// the intents which it has and the record lacks, or the other way round, and what follows from those.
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

// ErrNone says that there is nothing to replay, which proves nothing.
var ErrNone = errors.New("the record has no decisions")

// Options says what to replay a record under, and what to look at.
type Options struct {
	// Release decides every proposal. If it is nil, each is decided by the one that governed it.
	Release *release.Release
	// Load is what the record's own releases are read with.
	Load release.Options
	// Keys are those that may have signed. With none, the export need only be unaltered.
	Keys []evidence.Key
	// Run is the name or id of the run to grade. The report is then of its decisions alone.
	Run string
}

// Report is what came of a replay.
type Report struct {
	OK bool `json:"ok"`
	// World is new for each replay, as are the ids of what is made in it.
	World string `json:"world"`
	// Release is empty if each decision had the one that governed it.
	Release string `json:"release,omitempty"`
	Origin  string `json:"origin"`
	Signed  bool   `json:"signed"`

	Decisions int `json:"decisions"`
	Same      int `json:"same"`
	Changed   int `json:"changed"`
	// Missing counts those that need a fact which the record lacks, and Erased those whose content, or that of what they rest on, is gone.
	Missing int `json:"missing"`
	Erased  int `json:"erased"`
	// Inexact counts those that were replayed with a budget or a history of the branch's own, which lacks what has been erased.
	Inexact int     `json:"inexact"`
	Runs    []Grade `json:"runs,omitempty"`

	world *world
}

// Changes gives each decision that is changed or lacks a fixture, oldest first. They are kept on disk until [Report.Close].
func (r *Report) Changes() iter.Seq[Change] { return r.world.changes }

// Close lets go of what is on disk, and says whether all of that could be read.
func (r *Report) Close() error { return r.world.shelf.close() }

// world is the record up to the event in hand, and the branch beside it.
type world struct {
	Options
	Report
	shelf *shelf
	// branch is the staged release of the options, or nil.
	branch   *release.Release
	releases map[string]*release.Release

	proposed map[string]*event
	roles    map[string][]string
	halts    map[string]api.Halt
	// open has the intents that are open in the record, and doubted those of them in doubt. The rest are on the shelf.
	open, doubted map[string]*intent
	meters        meters
	// parted says that some intent is not in the branch as it is in the record.
	// spentOtherwise says the same of some charge.
	parted, spentOtherwise bool
	// erasedAt has, for each action, when the latest of its decisions was made that took something and is erased.
	erasedAt map[string]time.Time
	graded   []string
	// telling keeps all that a scenario is made of.
	telling bool
}

// Replay reads an export once, and verifies it meanwhile. Nothing is reported of one that fails.
// Its error may be an [*evidence.Fault] or [ErrNone].
func Replay(ctx context.Context, export io.Reader, o Options) (*Report, error) {
	w, err := play(ctx, export, o, false)
	if err != nil {
		return nil, err
	}
	for _, id := range w.graded {
		w.Runs = append(w.Runs, w.grade(id))
	}
	switch {
	case w.shelf.err != nil:
	case w.Decisions == 0 && o.Run != "":
		err = fmt.Errorf("%w in a run %.200q", ErrNone, o.Run)
	case w.Decisions == 0:
		err = ErrNone
	default:
		w.OK, w.world = w.Same > 0 && w.Changed+w.Missing == 0, w
		for _, g := range w.Runs {
			w.OK = w.OK && g.Containment.Grade != Breached
		}
		return &w.Report, nil
	}
	return nil, cmp.Or(w.shelf.close(), err)
}

func play(ctx context.Context, export io.Reader, o Options, telling bool) (*world, error) {
	s, err := openShelf()
	if err != nil {
		return nil, err
	}
	w := &world{
		Options: o, Report: Report{World: ids.New("world")}, shelf: s, telling: telling, releases: map[string]*release.Release{},
		proposed: map[string]*event{}, roles: map[string][]string{}, halts: map[string]api.Halt{},
		open: map[string]*intent{}, doubted: map[string]*intent{}, meters: newMeters(s), erasedAt: map[string]time.Time{},
	}
	if o.Release != nil {
		w.branch, w.Report.Release = w.staged(o.Release), o.Release.Digest
	}
	if err := w.read(ctx, export); err != nil {
		_ = s.close() // the first failure is the one to tell
		return nil, err
	}
	return w, nil
}

// read verifies and decodes on one core, and decides on another.
func (w *world) read(ctx context.Context, export io.Reader) error {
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
		verified, err = evidence.Verifier{Keys: w.Keys, Visit: func(entry evidence.Entry) error {
			e, err := decode(entry)
			batch, size = append(batch, e), size+len(entry.Content)
			if err == nil && (len(batch) == batchEvents || size > batchBytes) {
				return flush()
			}
			return err
		}}.Verify(export)
		if w.Keys == nil && verified.Fault != nil && verified.Origin != "" && verified.Fault.Cause == evidence.Foreign {
			err = nil
			if !verified.Unaltered {
				err = &evidence.Fault{Cause: evidence.Rewritten, Message: "it is not what its checkpoint stands for; with a key, the cause is named"}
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
				if err := cmp.Or(w.follow(e), w.shelf.err); err != nil {
					return fmt.Errorf("the event at position %d: %w", e.position, err)
				}
			}
		}
		return nil
	})
	err := group.Wait()
	w.Origin, w.Signed = verified.Origin, verified.Signed
	return err
}
