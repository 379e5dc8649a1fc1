package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/store"
)

var (
	open        = prometheus.NewDesc("doorsill_open_intents", "Intents in each open state.", []string{"state"}, nil)
	oldest      = prometheus.NewDesc("doorsill_oldest_intent_age_seconds", "How long the oldest intent has been in each open state, or 0.", []string{"state"}, nil)
	halted      = prometheus.NewDesc("doorsill_halted", "1 for each halt in force.", []string{"connector"}, nil)
	unsent      = prometheus.NewDesc("doorsill_waiting_notifications", "Notifications in the outbox, for each destination that has any.", []string{"destination"}, nil)
	logSize     = prometheus.NewDesc("doorsill_log_events", "Events under the signed checkpoint.", nil, nil)
	unsequenced = prometheus.NewDesc("doorsill_log_unsealed_events", "Committed events that are not under it yet, counted up to 100,000.", nil, nil)
	readable    = prometheus.NewDesc("doorsill_store_up", "1 if the database could be read for these figures.", nil, nil)
)

// standing reads the database at each scrape, so every replica gives the same.
type standing struct{ *store.Store }

func (standing) Describe(to chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{open, oldest, halted, unsent, logSize, unsequenced, readable} {
		to <- d
	}
}

func (s standing) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var all []prometheus.Metric
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		all = append(all, prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...))
	}
	if err := s.View(ctx, func(tx *store.Tx) error {
		for _, state := range api.States() {
			if state.Open() {
				count, age := tx.Standing(state)
				gauge(open, float64(count), string(state))
				gauge(oldest, age.Seconds(), string(state))
			}
		}
		for _, h := range tx.Halts() {
			gauge(halted, 1, h.Connector)
		}
		for name, backlog := range tx.Backlogs() {
			gauge(unsent, float64(backlog.Count), name)
		}
		gauge(logSize, float64(tx.LogSize()))
		gauge(unsequenced, float64(tx.Unsequenced(100_000)))
		gauge(readable, 1)
		return nil
	}); err != nil {
		all = nil
		gauge(readable, 0)
	}
	for _, metric := range all {
		to <- metric
	}
}
