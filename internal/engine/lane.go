package engine

import (
	"time"

	"github.com/doorsill/doorsill/internal/store"
)

const (
	// minPerAction is how many tasks an action may have in a lane that other actions have filled.
	minPerAction = 8
	// stalledAfter is how long an action's job may take before a round looks behind that action's waiting intents.
	stalledAfter = 250 * time.Millisecond
)

// laneKey names one queue of one connector.
type laneKey struct {
	queue     store.Queue
	connector string
}

// job is the work on one intent.
type job struct {
	laneKey
	// These are empty for a send that admission has reserved, until it passes the gate.
	intent, action string
	began          time.Time
	// wakes says that its end calls for a round, since its intent may still be in a queue.
	wakes bool
}

// lane is the tasks under way for one queue of one connector. Each action can always
// have a few, so one whose reads hang starves no other. The scheduler's mutex guards it.
type lane struct {
	tasks    map[*job]bool
	intents  map[string]*job
	byAction map[string]int
	// backlogged says that the last round left something that could have started.
	backlogged bool
}

func newLane() *lane {
	return &lane{tasks: map[*job]bool{}, intents: map[string]*job{}, byAction: map[string]int{}}
}

func (l *lane) hasCapacity(action string, concurrency int) bool {
	return len(l.tasks) < concurrency || l.byAction[action] < min(concurrency, minPerAction)
}

func (l *lane) add(t *job) {
	l.tasks[t], l.intents[t.intent] = true, t
	l.byAction[t.action]++
}

func (l *lane) remove(t *job) {
	delete(l.tasks, t)
	if l.intents[t.intent] == t {
		delete(l.intents, t.intent)
	}
	l.byAction[t.action]--
}

// stalledActions names the actions that can start no more, and whose tasks are slow. A
// search that skips them reads all their waiting intents, so a quick one is not skipped.
func (l *lane) stalledActions(concurrency int) (actions []string) {
	named := map[string]bool{"": true}
	for t := range l.tasks {
		if !named[t.action] && time.Since(t.began) >= stalledAfter && !l.hasCapacity(t.action, concurrency) {
			named[t.action] = true
			actions = append(actions, t.action)
		}
	}
	return actions
}
