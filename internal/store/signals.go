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

// Watch returns a channel that receives after each commit that signals one of the topics. An intent's id is signalled
// when the intent closes, comes to need a person or should be interrupted. A signal may be spurious or stand for
// several, so call Watch first and then read the store after each one. The caller must call stop.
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

// sendAll wakes every watcher, in case a signal was lost.
func (hub *signalHub) sendAll() {
	hub.mu.Lock()
	topics := slices.Collect(maps.Keys(hub.watchers))
	hub.mu.Unlock()
	hub.send(topics)
}

// Signal wakes the watchers of a topic on every replica, if the transaction commits.
func (tx *WriteTx) Signal(topic string) {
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
