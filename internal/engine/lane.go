package engine

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// minPerAction is how many jobs an action may have in a lane that other actions have filled.
	minPerAction = 8
	// stalledAfter is how long an action's job may take before the scheduler looks past that
	// action's waiting intents.
	stalledAfter = 250 * time.Millisecond
)

// laneKey identifies one queue of one connector.
type laneKey struct {
	queue     store.Queue
	connector string
}

// lane tracks the running jobs of one queue of one connector. Every action can always have a few
// jobs, so one whose reads hang cannot starve the others. The scheduler's mutex guards it.
type lane struct {
	jobs     map[*Job]bool
	byIntent map[string]*Job
	byAction map[string]int
	// backlogged is set if the last step left work that was due but could not start.
	backlogged bool
}

// lane returns the lane with this key. The caller must hold s.mu.
func (s *scheduler) lane(key laneKey) *lane {
	if s.lanes[key] == nil {
		s.lanes[key] = &lane{jobs: map[*Job]bool{}, byIntent: map[string]*Job{}, byAction: map[string]int{}}
	}
	return s.lanes[key]
}

func (l *lane) hasCapacity(action string, concurrency int) bool {
	return len(l.jobs) < concurrency || l.byAction[action] < min(concurrency, minPerAction)
}

func (l *lane) add(job *Job) {
	l.jobs[job] = true
	l.byIntent[job.intent] = job
	l.byAction[job.action]++
}

func (l *lane) remove(job *Job) {
	delete(l.jobs, job)
	if l.byIntent[job.intent] == job {
		delete(l.byIntent, job.intent)
	}
	l.byAction[job.action]--
}

// concurrency returns a connector's current concurrency limit.
func (s *scheduler) concurrency(connector string) int {
	if c := s.engine.releases.Snapshot().Connectors()[connector]; c != nil {
		return c.Limits.Concurrency
	}
	return release.DefaultConcurrency
}

// lookAhead returns how much of a queue to load: enough to fill the lane, and to reach one intent
// that has no job.
func (s *scheduler) lookAhead(key laneKey) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(len(s.lane(key).jobs), s.concurrency(key.connector)) + 1
}

// stalledActions returns, for each lane, the actions that have slow jobs and can start no more. A
// query that skips an action must scan all its waiting intents, so a fast action is never skipped.
func (s *scheduler) stalledActions() map[laneKey][]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	stalled := map[laneKey][]string{}
	for key, l := range s.lanes {
		concurrency := s.concurrency(key.connector)
		for job := range l.jobs {
			isStalled := job.action != "" && time.Since(job.startedAt) >= stalledAfter && !l.hasCapacity(job.action, concurrency)
			if isStalled && !slices.Contains(stalled[key], job.action) {
				stalled[key] = append(stalled[key], job.action)
			}
		}
	}
	return stalled
}
