package sim

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
)

// netConnector is a connector over the fake network.
type netConnector struct {
	*Simulator
	system string
}

func (netConnector) Close() {}

func (c netConnector) Do(ctx context.Context, request canon.Object) connector.Outcome {
	h, order := c.history, request["order"].(canon.Object)
	h.awaitTurn(ctx)
	deadline, _ := ctx.Deadline()
	if order["intent"] != nil {
		h.current.hasSent = true
	}
	switch {
	case c.system == "service":
		return h.service.serve(order, deadline)
	case order["key"] != nil:
		return h.send(c.system, canon.Bytes(order), deadline)
	}
	return h.read(c.system, order, connector.IntentFrom(ctx))
}

// read answers a read of an invoice, or a readback of a payment.
func (h *history) read(system string, order canon.Object, intent string) connector.Outcome {
	h.faultPoint()
	outcome := statusOutcome("down")
	reads := h.current.reads
	name, _ := order["invoice"].(string)
	switch {
	case h.fault("read fails", h.rates.network/5):
		if name != "" {
			delete(reads, intent)
		}
	case name != "":
		current := *h.target.invoices[name]
		reads[intent] = &stateRead{name: name, invoice: current, at: time.Now()}
		outcome = statusOutcome(current.status)
		outcome.Result["body"].(canon.Object)["version"] = canon.Int(int64(current.version))
	default:
		status, amount := h.target.find(system, order["find"].(string))
		outcome = statusOutcome(status)
		outcome.Result["body"].(canon.Object)["amount"] = canon.Int(int64(amount))
	}
	h.faultPoint()
	if h.fault("answer delayed", h.rates.stale) {
		h.pause(h.randomDuration(timeout))
	}
	if read := reads[intent]; read != nil {
		read.lastCall = time.Now()
	}
	return outcome
}

func statusOutcome(status string) connector.Outcome {
	ok := status != "down" && status != "busy" && status != "refused"
	result := canon.Object{"ok": ok, "body": canon.Object{"status": status}}
	return connector.Outcome{Delivery: connector.Answered, Detail: status, Result: result}
}

// send sends a payment to the bank. Like a real connector, it does not start after the deadline. The network may
// delay the payment for as long as the contract says is possible.
func (h *history) send(system string, body []byte, deadline time.Time) connector.Outcome {
	if !time.Now().Before(deadline) {
		h.Counts["stalled past its deadline"]++
		return connector.Outcome{Delivery: connector.NotSent}
	}
	if h.fault("unreachable", h.rates.network/8) {
		return connector.Outcome{Delivery: connector.NotSent}
	}
	p, sender := packet{system: system, gate: h.current.gate}, *h.current
	h.must(canon.Decode(body, &p.payment))
	if p.gate == nil || p.gate.intent != p.Intent {
		h.violatef("P1: %s is sent without a recorded attempt", h.label(p.Intent))
		return connector.Outcome{Detail: "timeout"}
	}
	h.checkSend(p, body)
	var status string // empty until the payment arrives
	settled := deadline.Add(settlesWithin - h.clock.margin())
	if h.variant.kind == unboundedDelay {
		settled = deadline.Add(escalateAfter / 2)
	}
	travel := func(d time.Duration) {
		h.oracle.inFlight[p]++
		h.after(d, func() {
			h.oracle.inFlight[p]--
			h.countLate(p, &sender)
			status = h.target.receive(p, settled)
		})
	}
	takes := h.randomDuration(20 * time.Millisecond)
	switch {
	case h.fault("request lost", h.rates.network/3):
	case h.fault("request delayed", h.rates.delay):
		longest := time.Until(settled)
		takes = pick(h, h.randomDuration(longest), h.randomDuration(longest), longest-h.randomDuration(20*time.Millisecond))
		h.injectDuringDelay(takes)
		fallthrough
	default:
		travel(takes)
		if h.variant.kind.dedupes() && h.fault("request duplicated", h.rates.network/4) {
			travel(takes + time.Millisecond)
		}
	}
	h.pause(min(takes+2*time.Millisecond, time.Until(deadline)))
	if status == "" || h.fault("reply lost", h.rates.network/3) {
		h.pause(max(time.Until(deadline), 0))
		return connector.Outcome{Detail: "timeout"}
	}
	h.faultPoint()
	if h.fault("error after commit", h.rates.network/6) {
		return statusOutcome("down")
	}
	return statusOutcome(status)
}

// injectDuringDelay usually schedules a clock step or a loss while a packet is delayed, if the history has such
// faults. At random times they would seldom coincide.
func (h *history) injectDuringDelay(within time.Duration) {
	if h.clock.remaining > 0 && h.chance(0.7) {
		h.scheduleStep(h.randomDuration(within))
	}
	if h.snapshot.journal != nil && len(h.losses) == 0 && h.chance(0.7) {
		h.scheduleLoss(h.randomDuration(within / 2))
	}
}

// countLate counts what happened while a packet was in flight.
func (h *history) countLate(p packet, sender *task) {
	sent, steps := h.oracle.sent[p.Intent], h.clock.steps
	for what, happened := range map[string]bool{
		"its deadline":       time.Since(p.gate.at) > timeout,
		"its sender crashed": sender.crashed(),
		"a resend":           sent[len(sent)-1].gate != p.gate,
		"a loss":             h.lossAfter(p.gate.commit),
		"a clock step":       len(steps) > 0 && steps[len(steps)-1].After(p.gate.at),
	} {
		if happened {
			h.Counts["arrived after "+what]++
		}
	}
}
