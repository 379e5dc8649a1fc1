package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/store"
)

var (
	openIntentsDesc          = prometheus.NewDesc("doorsill_open_intents", "Intents in each open state.", []string{"state"}, nil)
	oldestIntentDesc         = prometheus.NewDesc("doorsill_oldest_intent_age_seconds", "How long the oldest intent has been in each open state, or 0.", []string{"state"}, nil)
	haltedDesc               = prometheus.NewDesc("doorsill_halted", "1 for each halt in force.", []string{"connector"}, nil)
	waitingNotificationsDesc = prometheus.NewDesc("doorsill_waiting_notifications", "Notifications in the outbox, for each destination that has any.", []string{"destination"}, nil)
	logSizeDesc              = prometheus.NewDesc("doorsill_log_events", "Events under the signed checkpoint.", nil, nil)
	unsealedDesc             = prometheus.NewDesc("doorsill_log_unsealed_events", "Committed events that are not under it yet, counted up to 100,000.", nil, nil)
	storeUpDesc              = prometheus.NewDesc("doorsill_store_up", "1 if the database could be read for these figures.", nil, nil)
)

// storeCollector reads the database at each scrape, so every replica gives the same.
type storeCollector struct{ *store.Store }

func (storeCollector) Describe(to chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{openIntentsDesc, oldestIntentDesc, haltedDesc, waitingNotificationsDesc, logSizeDesc, unsealedDesc, storeUpDesc} {
		to <- d
	}
}

func (s storeCollector) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var all []prometheus.Metric
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		all = append(all, prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...))
	}
	if err := s.Read(ctx, func(tx *store.ReadTx) error {
		for _, state := range api.States() {
			if state.Open() {
				count, age, err := tx.StateStats(state)
				if err != nil {
					return err
				}
				gauge(openIntentsDesc, float64(count), string(state))
				gauge(oldestIntentDesc, age.Seconds(), string(state))
			}
		}
		halts, err := tx.Halts()
		if err != nil {
			return err
		}
		for _, h := range halts {
			gauge(haltedDesc, 1, h.Connector)
		}
		backlogs, err := tx.Backlogs()
		if err != nil {
			return err
		}
		for name, backlog := range backlogs {
			gauge(waitingNotificationsDesc, float64(backlog.Count), name)
		}
		size, err := tx.LogSize()
		if err != nil {
			return err
		}
		gauge(logSizeDesc, float64(size))
		unsealed, err := tx.CountUnsequenced(100_000)
		if err != nil {
			return err
		}
		gauge(unsealedDesc, float64(unsealed))
		gauge(storeUpDesc, 1)
		return nil
	}); err != nil {
		all = nil
		gauge(storeUpDesc, 0)
	}
	for _, metric := range all {
		to <- metric
	}
}
