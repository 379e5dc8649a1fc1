package store

import (
	"maps"
	"slices"
	"sync"
)

type signalHub struct {
	mu       sync.Mutex
	watchers map[string][]chan struct{}
}

// Watch gives a channel that receives after each commit that signals one of the topics.
// An intent's id is signalled when it comes to rest, or is interrupted. A signal only says
// "look again": watch first, then look.
func (s *Store) Watch(topics ...string) (signal <-chan struct{}, stop func()) {
	hub, watcher := s.signals, make(chan struct{}, 1)
	hub.mu.Lock()
	defer hub.mu.Unlock()
	if hub.watchers == nil {
		hub.watchers = map[string][]chan struct{}{}
	}
	for _, topic := range topics {
		hub.watchers[topic] = append(hub.watchers[topic], watcher)
	}
	return watcher, func() {
		hub.mu.Lock()
		defer hub.mu.Unlock()
		for _, topic := range topics {
			hub.watchers[topic] = slices.DeleteFunc(hub.watchers[topic], func(w chan struct{}) bool { return w == watcher })
			if len(hub.watchers[topic]) == 0 {
				delete(hub.watchers, topic)
			}
		}
	}
}

func (hub *signalHub) send(topics []string) {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	for _, topic := range topics {
		for _, watcher := range hub.watchers[topic] {
			notifyOne(watcher)
		}
	}
}

// sendAll stands in for signals that may have been lost.
func (hub *signalHub) sendAll() {
	hub.mu.Lock()
	topics := slices.Collect(maps.Keys(hub.watchers))
	hub.mu.Unlock()
	hub.send(topics)
}

// Signal wakes those who watch a topic, if the transaction commits.
func (tx *txn) Signal(topic string) {
	if !slices.Contains(tx.signals, topic) {
		tx.signals = append(tx.signals, topic)
	}
}

func notifyOne(watcher chan struct{}) {
	select {
	case watcher <- struct{}{}:
	default:
	}
}
