package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/store"
)

var (
	openIntentsDesc          = gaugeDesc("doorsill_open_intents", "Intents in each open state.", "state")
	oldestIntentDesc         = gaugeDesc("doorsill_oldest_intent_age_seconds", "How long the oldest intent has been in each open state, or 0.", "state")
	haltedDesc               = gaugeDesc("doorsill_halted", "1 for each halt in force.", "connector")
	waitingNotificationsDesc = gaugeDesc("doorsill_waiting_notifications", "Notifications in the outbox, for each destination that has any.", "destination")
	logSizeDesc              = gaugeDesc("doorsill_log_events", "Events under the signed checkpoint.")
	unsealedDesc             = gaugeDesc("doorsill_log_unsealed_events", "Committed events that are not yet under the signed checkpoint, counted up to 100,000.")
	storeUpDesc              = gaugeDesc("doorsill_store_up", "1 if the database could be read for these gauges.")
)

func gaugeDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// storeCollector reads the gauges from the database at each scrape, so every replica reports the same values.
type storeCollector struct{ store *store.Store }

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
	err := s.store.Read(ctx, func(tx *store.ReadTx) error {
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
	})
	if err != nil {
		all = nil
		gauge(storeUpDesc, 0)
	}
	for _, metric := range all {
		to <- metric
	}
}
