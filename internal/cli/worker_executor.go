package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/connector"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector/external"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/worker"
)

// orderExecutor executes work orders with the connectors that this worker serves, keyed by name.
type orderExecutor map[string]*release.Connector

// newOrderExecutor serves the named connectors. If names is empty, it serves every built-in connector that has worker:
// true.
func newOrderExecutor(r *release.Release, names []string) (orderExecutor, error) {
	available := slices.DeleteFunc(canon.Keys(r.Connectors), func(name string) bool {
		return !r.Connectors[name].Leased || r.Connectors[name].Kind == external.Kind
	})
	if len(available) == 0 {
		return nil, withHint(errors.New("no built-in connector in this release has worker: true"),
			"An external connector needs a worker of your own.")
	}
	if len(names) == 0 {
		names = available
	}
	served := orderExecutor{}
	for _, name := range names {
		if !slices.Contains(available, name) {
			return nil, fmt.Errorf("%q is not a built-in connector with worker: true; %s", name,
				yamlfile.Suggest(name, available))
		}
		served[name] = r.Connectors[name]
		if !served[name].IsLocal() {
			return nil, withHint(fmt.Errorf("this worker cannot open the connector %s", name), missingValues(r, name)...)
		}
	}
	return served, nil
}

// missingValues lists the variables and files that a connector needs but lacks. They are only warnings in the release,
// because a worker must not need the credentials of other workers.
func missingValues(r *release.Release, name string) (lines []string) {
	for _, w := range r.Warnings {
		if strings.HasPrefix(w.Field, "connectors."+name+".") {
			w.Warning, w.Message = false, strings.TrimSuffix(w.Message, "; serve needs it")
			lines = append(lines, w.String())
		}
	}
	return lines
}

func (served orderExecutor) execute(ctx context.Context, order api.WorkOrder) worker.Outcome {
	parsed, _ := canon.Parse(order.Request)
	request, ok := parsed.(canon.Object)
	c := served[order.Connector]
	switch {
	case c == nil:
		return worker.NotSent("the worker does not serve the connector " + order.Connector)
	case c.Destination != order.Destination:
		return worker.NotSent("the worker's connector " + c.Name + " has a different destination from the server's")
	case !ok:
		return worker.NotSent("the work order has no valid request")
	case order.Kind != api.EffectOrder && !isRead(c, request):
		return worker.NotSent("the work order is for a read, but its request is not a read")
	}
	ctx = connector.WithIntent(ctx, order.Intent)
	o := outbound.Do(tracing.WithParent(ctx, order.Traceparent, order.Tracestate), c, request)
	outcome := worker.Outcome{Delivery: o.Delivery.String(), Detail: o.Detail, RetryAfter: o.RetryAfter}
	if o.Delivery == connector.Answered || o.Partial {
		outcome.Result = o.Result
		outcome = outcome.WithSecrets(o.Secrets...)
	}
	return outcome
}

// isRead reports whether a request is valid as a read. The worker checks this itself because a read order has not
// passed the gate. Only errors that are specific to reads count: the connector's other rules apply to a call's
// template, and this call has already been rendered.
func isRead(c *release.Connector, request canon.Object) bool {
	faults := func(read bool) int {
		var all yamlfile.Diagnostics
		c.Kind.CheckCall(yamlfile.FromValue("", request, &all), read)
		return len(all)
	}
	return c.Kind.CheckCall == nil || faults(true) <= faults(false)
}
