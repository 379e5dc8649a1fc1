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

// orderExecutor turns work orders into calls of the connectors that this process serves.
type orderExecutor map[string]*release.Connector

// newOrderExecutor serves the connectors that are named, or else all that it could.
func newOrderExecutor(r *release.Release, names []string) (orderExecutor, error) {
	offered := slices.DeleteFunc(canon.Keys(r.Connectors), func(name string) bool {
		return !r.Connectors[name].Leased || r.Connectors[name].Kind == external.Kind
	})
	if len(offered) == 0 {
		return nil, withHint(errors.New("no built-in connector of this release says worker: true"), "An external connector needs a worker of your own.")
	}
	if len(names) == 0 {
		names = offered
	}
	served := orderExecutor{}
	for _, name := range names {
		if !slices.Contains(offered, name) {
			return nil, fmt.Errorf("%q is not a built-in connector that says worker: true; %s", name, yamlfile.Suggest(name, offered))
		}
		served[name] = r.Connectors[name]
		if !served[name].IsLocal() {
			return nil, withHint(fmt.Errorf("the connector %s cannot be carried here", name), missingValues(r, name)...)
		}
	}
	return served, nil
}

// missingValues lists the values that a connector is missing. The release is loaded
// leniently, since a worker must not need the credentials of other workers.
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
	request, is := parsed.(canon.Object)
	c := served[order.Connector]
	switch {
	case c == nil:
		return worker.NotSent("the worker does not carry the connector " + order.Connector)
	case c.Destination != order.Destination:
		return worker.NotSent("the worker's connector " + c.Name + " reaches another system than the server's")
	case !is:
		return worker.NotSent("the order holds no call")
	case order.Kind != api.EffectOrder && !isRead(c, request):
		return worker.NotSent("the order is for a read, and its call is not one")
	}
	ctx = connector.WithIntent(ctx, order.Intent)
	o := outbound.Do(tracing.Under(ctx, order.Traceparent, order.Tracestate), c, request)
	told := worker.Outcome{Delivery: o.Delivery.String(), Detail: o.Detail, RetryAfter: o.RetryAfter}
	if o.Delivery == connector.Answered || o.Partial {
		told.Result = o.Result
		told = told.WithSecrets(o.Secrets...)
	}
	return told
}

// isRead checks again what the release checked, because a read order has passed
// no gate. Only the faults that come of being a read count: the kind's other
// rules are for calls as they are written, and this one is rendered.
func isRead(c *release.Connector, request canon.Object) bool {
	faults := func(read bool) int {
		var all yamlfile.Diagnostics
		c.Kind.CheckCall(yamlfile.FromValue("", request, &all), read)
		return len(all)
	}
	return c.Kind.CheckCall == nil || faults(true) <= faults(false)
}
