package store

import (
	"slices"
	"sync"
	"time"
)

// Work is the topic that is signalled when an intent is ready for the gate, or
// due, within [Horizon]. An intent's id is signalled when it comes to rest.
const Work = "work"

// Horizon is the longest that a watcher of [Work] may sleep without looking.
const Horizon = 500 * time.Millisecond

type signals struct {
	mu       sync.Mutex
	watchers map[string][]chan struct{}
}

// Watch gives a channel that receives after each commit that signals a topic.
// A signal only says "look again": watch first, then look.
func (s *Store) Watch(topic string) (signal <-chan struct{}, stop func()) {
	hub, watcher := &s.signals, make(chan struct{}, 1)
	hub.mu.Lock()
	defer hub.mu.Unlock()
	if hub.watchers == nil {
		hub.watchers = map[string][]chan struct{}{}
	}
	hub.watchers[topic] = append(hub.watchers[topic], watcher)
	return watcher, func() {
		hub.mu.Lock()
		defer hub.mu.Unlock()
		hub.watchers[topic] = slices.DeleteFunc(hub.watchers[topic], func(w chan struct{}) bool { return w == watcher })
		if len(hub.watchers[topic]) == 0 {
			delete(hub.watchers, topic)
		}
	}
}

func (hub *signals) send(topics []string) {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	for _, topic := range topics {
		for _, watcher := range hub.watchers[topic] {
			select {
			case watcher <- struct{}{}:
			default:
			}
		}
	}
}

func (tx *Tx) signal(topic string) {
	if !slices.Contains(tx.signals, topic) {
		tx.signals = append(tx.signals, topic)
	}
}
