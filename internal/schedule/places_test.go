package schedule

import (
	"log/slog"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/deployment"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

func TestAFreedPlaceGoesToTheQueueBeforeANewProposal(t *testing.T) {
	s := idle(t)
	fresh, queued := task{lane: lane{store.Ready, "bank"}}, task{lane{store.Ready, "bank"}, "int_1"}
	for range release.DefaultConcurrency {
		s.enter(fresh)
	}
	if s.enter(queued) {
		t.Fatal("it has a place when all are taken")
	}
	if s.leave(fresh); s.enter(fresh) || !s.enter(queued) {
		t.Fatal("the place did not go to the one that queued")
	}
	s.leave(queued)
	if _, err := s.round(); err != nil || !s.enter(fresh) {
		t.Fatal("with nobody in the queue, a new proposal has no place:", err)
	}
}

// idle is a scheduler that starts nothing by itself.
func idle(t *testing.T) *Scheduler {
	db, err := store.OpenScratch(t.Context(), time.Now)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	d := &deployment.Deployment{Store: db.Store, Log: slog.New(slog.DiscardHandler)}
	r, err := release.Parse("doorsill.yaml", []byte("version: 1\n"), d.Options)
	if err == nil {
		err = d.Activate(t.Context(), r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &Scheduler{Deployment: d, taking: t.Context(), running: map[lane]int{}, busy: map[task]bool{}, behind: map[lane]bool{}}
}
