// Package metrics reports what one server does, as Prometheus metrics and as log lines. Both are derived from committed
// events, and include none of their content. metrics.go has the counters, and gauges.go the values that are read from
// the database.
package metrics

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// Metrics holds the metrics of one server. Its handler serves them in Prometheus's format.
type Metrics struct {
	http.Handler
	log      *slog.Logger
	registry *prometheus.Registry

	events, decisions, attempts, readbacks, notifications *prometheus.CounterVec
	calls                                                 *prometheus.HistogramVec
}

// New returns metrics that log events to log. Call [Metrics.Watch] to connect them to a store.
func New(log *slog.Logger) *Metrics {
	m := &Metrics{log: log, registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m.events = counter("doorsill_events_total", "Events that this server recorded.", "type")
	m.decisions = counter("doorsill_decisions_total", "Decisions on proposals.", "action", "decision", "duplicate")
	m.attempts = counter("doorsill_attempts_total", "Attempts that were reported.", "action", "outcome")
	m.readbacks = counter("doorsill_readbacks_total", "Readbacks.", "action", "finding")
	m.notifications = counter("doorsill_notifications_total", "Notifications that were delivered, failed or were abandoned.",
		"destination", "outcome")
	m.calls = promauto.With(m.registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "doorsill_call_duration_seconds", Help: "Calls that this server made through its connectors.",
		Buckets: prometheus.ExponentialBuckets(0.001, 3, 11),
	}, []string{"connector", "delivery"})
	m.Handler = promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 4})
	return m
}

// Watch counts and logs a store's events, and reads the gauges from it. Call it before the store is shared.
func (m *Metrics) Watch(s *store.Store) {
	m.registry.MustRegister(storeCollector{s})
	s.SetObserver(m.observeEvent)
}

// ObserveCall records the duration of one call through a connector.
func (m *Metrics) ObserveCall(name string, delivery connector.Delivery, took time.Duration) {
	m.calls.WithLabelValues(name, delivery.String()).Observe(took.Seconds())
}

// CountNotifications adds to the count of notifications with one outcome.
func (m *Metrics) CountNotifications(destination, outcome string, count int) {
	m.notifications.WithLabelValues(destination, outcome).Add(float64(count))
}

// observeEvent counts an event and logs it. The level is debug, except for an intent that goes into doubt or is escalated.
func (m *Metrics) observeEvent(e kernel.Event) {
	field := func(name string) string {
		text, _ := e.Data[name].(string)
		return text
	}
	m.events.WithLabelValues(string(e.Type)).Inc()
	switch e.Type {
	case evidence.DecisionMade:
		m.decisions.WithLabelValues(e.Action, field("decision"), canon.Text(e.Data["duplicate"])).Inc()
	case evidence.AttemptReported:
		m.attempts.WithLabelValues(e.Action, field("outcome")).Inc()
	case evidence.ReadbackMade:
		m.readbacks.WithLabelValues(e.Action, field("finding")).Inc()
	}
	level := slog.LevelDebug
	if state := api.State(field("state")); e.ChangesState && (state == api.Unknown || state == api.Escalated) {
		level = slog.LevelWarn
	}
	if !m.log.Enabled(context.Background(), level) {
		return
	}
	fields := []any{"subject", e.Subject}
	for _, name := range canon.Keys(e.Data) {
		fields = append(fields, name, e.Data[name])
	}
	if e.Action != "" && e.Data["action"] == nil {
		fields = append(fields, "action", e.Action)
	}
	if id := e.TraceID(); id != "" {
		fields = append(fields, "trace_id", id)
	}
	m.log.Log(context.Background(), level, string(e.Type), fields...)
}
