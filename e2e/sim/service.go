package sim

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine"
)

// secret is the credential of the service's connector. The service echoes it, and people store it in its value.
const secret = "s3cret-of-the-service"

// service is a second target. It holds one value, which agents set and probe, and which people change from
// outside. Its actions have no identity, so only a readback can distinguish a retry from a new request.
type service struct {
	*history
	// values is its ledger: every value that it has had, oldest first.
	values []value
	probes []value
}

// value is a value that was set, or that a probe saw. The intent is empty for a change from outside.
type value struct {
	text, intent string
	at           time.Time
}

func (s *service) current() string { return s.values[len(s.values)-1].text }

// serve answers one call.
func (s *service) serve(order canon.Object, deadline time.Time) connector.Outcome {
	s.faultPoint()
	intent, _ := order["intent"].(string)
	text, sets := order["set"].(string)
	switch {
	case intent != "" && !time.Now().Before(deadline):
		return connector.Outcome{Delivery: connector.NotSent}
	case sets:
		s.tracef("%s sets the value to %s", s.label(intent), text)
		s.values = append(s.values, value{text, intent, time.Now()})
	case intent != "":
		s.tracef("%s probes the value", s.label(intent))
		s.probes = append(s.probes, value{s.current(), intent, time.Now()})
	}
	body := canon.Object{"value": s.current(), "caller": "token " + secret}
	s.faultPoint()
	if s.fault("service reply lost", s.rates.network/8) {
		return connector.Outcome{Detail: "timeout"}
	}
	return connector.Outcome{Delivery: connector.Answered, Detail: "ok", Result: canon.Object{"ok": true, "body": body}}
}

// scheduleActors schedules agents that set, undo and probe the value, and people who change it.
func (s *service) scheduleActors() {
	for range 3 + s.random.IntN(5) {
		text := pick(s.history, "five", "five", "six")
		s.request(s.randomDuration(faultPeriod), func(ctx context.Context, r *replica) { s.set(ctx, r, text) })
	}
	for range s.random.IntN(4) {
		s.request(s.randomDuration(faultPeriod), s.probe)
	}
	for range s.random.IntN(3) {
		s.after(s.randomDuration(faultPeriod), func() {
			s.values = append(s.values, value{text: pick(s.history, "one", "key="+secret), at: time.Now()})
			s.tracef("someone sets the value to %s", s.current())
			s.Counts["changed from outside"]++
		})
	}
}

func (s *service) set(ctx context.Context, r *replica, text string) {
	asked := time.Now()
	d, err := r.engine.Propose(ctx, engine.Request{Grant: s.grants[0]}, api.Proposal{Action: "set", Args: fmt.Appendf(nil, `{"value": %q}`, text)})
	s.checkSet("set "+text, asked, d, err)
	if d.Intent == nil || d.Duplicate || !s.chance(0.4) {
		return
	}
	for range 2 {
		s.request(s.randomDuration(faultPeriod/2), func(ctx context.Context, r *replica) {
			asked := time.Now()
			undo, err := r.engine.Compensate(ctx, engine.Request{Grant: s.grants[0]}, d.Intent.ID)
			s.checkSet("undo "+s.label(d.Intent.ID), asked, undo, err)
		})
	}
}

// checkReplyDone traces a reply, checks that it does not contain the secret, and reports whether it says "done".
func (s *service) checkReplyDone(request string, d api.Decision, err error) bool {
	if bytes.Contains(canon.Encode(d), []byte(secret)) || err != nil && strings.Contains(err.Error(), secret) {
		s.violatef("the reply to %s contains the secret", request)
	}
	if err != nil || d.Intent == nil {
		s.tracef("%s: %s %v", request, d.Decision, err != nil)
		return false
	}
	s.tracef("%s: %s, %s is %s", request, d.Decision, s.label(d.Intent.ID), d.Intent.State)
	return d.Intent.State.Done()
}

// checkSet checks a reply against the ledger. A reply with an earlier result is true only if the service had that
// value at some time between the request and the reply. The readback tests only the value, so it does not matter
// who set it.
func (s *service) checkSet(request string, asked time.Time, d api.Decision, err error) {
	if !s.checkReplyDone(request, d, err) {
		return
	}
	since := s.oracle.transitions[d.Intent.ID][0].at // applies if the intent was still open when the request came
	if !d.DoneAt.IsZero() {
		since = asked
		s.Counts["joined when done"]++
	}
	if !s.hadValueSince(s.oracle.values[d.Intent.ID], since) {
		s.violatef("P4: %s was answered as done, and the value was %s", request, s.current())
	}
}

// hadValueSince reports whether the service had the value at any moment from since until now.
func (s *service) hadValueSince(text string, since time.Time) bool {
	for n, v := range s.values {
		if v.text == text && (n == len(s.values)-1 || !s.values[n+1].at.Before(since)) {
			return true
		}
	}
	return false
}

// probe proposes an action that has no readback, such as a test run. Its earlier result must not be reused after
// an agent has changed the value.
func (s *service) probe(ctx context.Context, r *replica) {
	asked := time.Now()
	d, err := r.engine.Propose(ctx, engine.Request{Grant: s.grants[0]}, api.Proposal{Action: "probe"})
	if !s.checkReplyDone("probe", d, err) {
		return
	}
	if len(s.probes) == 0 {
		s.violatef("P4: a probe was answered as done, and the service never got one")
		return
	}
	last := s.probes[len(s.probes)-1]
	outdated := func(v value) bool {
		return v.intent != "" && s.forgottenBy(v.intent) == nil && v.at.After(last.at) && v.at.Before(asked)
	}
	if !d.DoneAt.IsZero() && s.forgottenBy(d.Intent.ID) == nil && slices.ContainsFunc(s.values, outdated) {
		s.violatef("P4: a probe was answered with a result from before a later change")
	}
}

// audit checks the service's ledger at the end of the history.
func (s *service) audit() {
	known := slices.DeleteFunc(slices.Clone(s.probes), func(v value) bool { return s.forgottenBy(v.intent) != nil })
	if len(known) > 1 {
		s.violatef("P3: the probe was made %d times, and nobody asked for a repeat", len(known))
	} else if len(s.probes) > 1 {
		s.Counts["limit: a forgotten probe was made again"]++
	}
	for _, v := range s.values {
		switch {
		case v.text == "key="+secret && v.intent != "":
			s.Counts["secret restored"]++
		case !slices.Contains([]string{"one", "five", "six", "key=" + secret}, v.text):
			s.violatef("the value was set to %q, which nobody wrote", v.text)
		}
	}
	if bytes.Contains(s.Export, []byte(secret)) {
		s.violatef("the export contains the secret")
	}
}
