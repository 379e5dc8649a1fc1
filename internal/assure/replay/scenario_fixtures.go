package replay

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/kernel/text"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// readbackPhase is what readbacks found after a given number of attempts, from a given time on.
type readbackPhase struct {
	sends   int
	from    time.Time
	finding contract.Finding
}

// noteReadback starts a new phase if a readback's finding or the number of attempts has changed.
func (t *timelineWriter) noteReadback(e *event) {
	if n := len(t.findings) - 1; n < 0 || t.findings[n].sends != len(t.sends) || t.findings[n].finding != e.Data.Finding {
		t.findings = append(t.findings, readbackPhase{len(t.sends), e.Time.Add(-t.lag), e.Data.Finding})
	}
}

// call is a pattern for a request that the contract makes, with the purposes that the request serves.
type call struct {
	connector string
	request   any
	reads     []string // the names of the state reads
	readback  bool
	advice    string // a policy service's answer
}

// addFixtures adds a timeline's fixtures: one for each attempt, and then those for its reads.
func (t *timelineWriter) addFixtures() {
	action := t.release.Actions[t.candidate.Data.Action]
	if action == nil || t.decided.Data.Contract == "" {
		return
	}
	var answer canon.Object
	for n, report := range t.sends {
		result := t.addAttempt(action, n, report)
		if report != nil && report.Data.Outcome == string(contract.OK) {
			answer = result
		}
	}
	calls := t.calls(action, answer)
	// Put longer patterns first, because a shorter one may also match their calls.
	slices.SortStableFunc(calls, func(a, b *call) int { return len(canon.Text(b.request)) - len(canon.Text(a.request)) })
	for _, c := range calls {
		if t.stateChanges && c.reads != nil {
			t.fixture(c, []string{t.fact("moved", false)}, "means", fields{"state", t.state(action, c, true)})
		}
		means := fields{"state", t.state(action, c, false), "advice", c.advice}
		if c.reads == nil && c.advice == "" || c.readback {
			means = append(means, "returns", t.returned())
		}
		if !c.readback || t.findings == nil {
			t.fixture(c, nil, "means", means)
			continue
		}
		for n, f := range t.findings {
			var when []string
			if next := n + 1; next < len(t.findings) {
				when = []string{fmt.Sprint(t.fact("sends", canon.Int(0)), " <= ", f.sends)}
				if t.findings[next].sends == f.sends {
					when = append(when, fmt.Sprintf("now < timestamp(%q)", t.findings[next].from.Format(time.RFC3339Nano)))
				}
			}
			t.fixture(c, when, "means", append(slices.Clip(means), "finding", string(f.finding)))
		}
	}
}

// fact declares a fact of the scenario's world with its initial value, and returns the expression that reads it.
func (t *timelineWriter) fact(name string, first any) string {
	t.facts[name] = first
	return "facts." + name
}

func (t *timelineWriter) fixture(c *call, when []string, more ...any) {
	if len(t.timelines) > 1 {
		when = append([]string{fmt.Sprint(t.fact("story", canon.Int(1)), " == ", t.number)}, when...)
	}
	t.fixtures[c.connector] = append(t.fixtures[c.connector],
		append(fields{"request", c.request, "when", strings.Join(when, " && ")}, more...))
}

// addAttempt adds the fixture and the ledger entry for one attempt, and returns its recorded result.
func (t *timelineWriter) addAttempt(action *release.Action, n int, report *event) canon.Object {
	var content struct {
		Result canon.Object `json:"result"`
	}
	delivery, outcome, result := api.DeliveryUnanswered, string(contract.InDoubt), canon.Object{}
	if report != nil {
		if err := report.read(&content); err == nil {
			delivery, outcome = report.Data.Delivery, report.Data.Outcome
		}
	}
	name := action.Execute.Connector()
	for _, key := range append([]string{"ok", "body"}, canon.Keys(t.release.Connectors[name].Kind.Result)...) {
		if v := content.Result[key]; v != nil {
			result[key] = escapeTemplates(v)
		}
	}
	entry := fmt.Sprintf("%s, attempt %d: %s", action.Name, n+1, outcome)
	more := fields{"effect", entry, "set", canon.Object{"sends": canon.Int(int64(n + 1))}, "result", result}
	t.ledger = append(t.ledger, entry)
	if delivery != api.DeliveryAnswered {
		more = append(more[:4], "delivery", delivery)
	}
	requests := t.patterns(func(s contract.Subject, send outbound.Caller) {
		if request, err := action.Request(action.Vars(s)); err == nil {
			send(name, request)
		}
	})
	for _, c := range requests {
		t.fixture(c, []string{fmt.Sprint(t.fact("sends", canon.Int(0)), " == ", n)}, more...)
	}
	return content.Result
}

// escapeTemplates escapes each "${{" in a value, so that it is not evaluated as a template.
func escapeTemplates(v any) any {
	return canon.Value(json.RawMessage(bytes.ReplaceAll(canon.Bytes(v), []byte("${{"), []byte("${{ '$' }}{{"))))
}

// state returns the recorded facts of a call's reads, except those that were assumed. With moved, it alters one bound
// fact of each read.
func (t *timelineWriter) state(action *release.Action, c *call, moved bool) any {
	details, state := t.decided.details, canon.Object{}
	for _, name := range c.reads {
		facts, read := details.Facts[name].(canon.Object)
		if !read || slices.Contains(details.Assumed, name) {
			continue
		}
		state[name] = facts
		for _, leaf := range assure.Leaves(facts) {
			if fact, _, _ := strings.Cut(leaf.Path, "."); moved && slices.Contains(action.Sources()[name].Bound, fact) {
				state[name] = leaf.With(leaf.Altered()) // the last one wins, and is often the version
			}
		}
	}
	return omitEmpty(state)
}

// returned returns the result that the agent received.
func (t *timelineWriter) returned() any {
	var content struct {
		Returns any `json:"returns"`
		Result  any `json:"result"`
	}
	for _, e := range t.later {
		isRead := e.Type == evidence.ReadReturned
		if !isRead && (e.Type != evidence.ReadbackMade || !e.Data.State.Done()) {
			continue
		}
		if err := e.read(&content); err != nil {
			continue
		} else if isRead {
			return content.Result
		}
		break
	}
	return content.Returns
}

// calls returns each distinct read request that the timeline makes. One request may serve several purposes.
func (t *timelineWriter) calls(action *release.Action, answer canon.Object) (all []*call) {
	// add merges the requests that run makes into all, and returns their entries.
	add := func(run func(contract.Subject, outbound.Caller)) []*call {
		return text.Map(t.patterns(run), func(c *call) *call {
			for _, known := range all {
				if known.connector == c.connector && canon.Text(known.request) == canon.Text(c.request) {
					return known
				}
			}
			all = append(all, c)
			return c
		})
	}
	stateReads := add(func(s contract.Subject, send outbound.Caller) {
		outbound.Run(action.ReadState(action.Vars(s)), send) // this stops at the same read as in the record
	})
	for n, c := range stateReads {
		c.reads = append(c.reads, action.Reads()[n])
	}
	for _, service := range action.Policy.Services {
		questions := add(func(s contract.Subject, send outbound.Caller) {
			question := service.Ask(canon.Object{s.Key: true})
			send(question.Connector, question.Request)
		})
		questions[0].advice = t.decided.details.Grounds.Answers[service.Name].Then
	}
	if action.Effect == contract.Read {
		add(func(s contract.Subject, send outbound.Caller) { outbound.Run(action.Fetch(action.Vars(s)), send) })
	} else if action.Recovery.Readback && t.sends != nil {
		for _, answer := range []canon.Object{nil, answer} {
			readbacks := add(func(s contract.Subject, send outbound.Caller) {
				outbound.Run(action.ReadBack(action.Vars(s), answer), send)
			})
			for _, c := range readbacks {
				c.readback = true
			}
		}
	}
	return all
}

// patterns calls run twice, with different ids and times, and returns a pattern for each request that matches both
// versions of it.
func (t *timelineWriter) patterns(run func(contract.Subject, outbound.Caller)) (calls []*call) {
	details, g := t.decided.details, t.Grants[0]
	subject := kernel.ProposalSubject(g, t.candidate.proposal, details.Args, details.Facts)
	for round, id := range []string{"a", "b"} {
		subject.Intent, subject.Key, subject.Grant = id, id, id
		subject.Now = t.decided.Time.AddDate(1001*round, 0, 0)
		subject.CreatedAt = subject.Now
		n := 0
		run(subject, func(name string, request canon.Object) connector.Outcome {
			if round == 0 {
				calls = append(calls, &call{connector: name, request: canon.Value(request)})
			} else if n < len(calls) {
				calls[n].request = commonPattern(calls[n].request, canon.Value(request))
			}
			n++
			return connector.Outcome{Interpreted: &connector.Interpretation{State: details.Facts}}
		})
	}
	return calls
}

var capture = regexp.MustCompile(`\{[A-Za-z_]\w*\}`)

// commonPattern returns a fixture pattern that matches both values, with * where they differ. It may modify a.
func commonPattern(a, b any) any {
	switch a := a.(type) {
	case canon.Object:
		other, _ := b.(canon.Object)
		both := canon.Object{}
		for key, v := range a {
			if v != nil && other[key] != nil {
				both[key] = commonPattern(v, other[key])
			}
		}
		return both
	case []any:
		if other, is := b.([]any); is && len(other) == len(a) {
			for n := range a {
				a[n] = commonPattern(a[n], other[n])
			}
			return a
		}
	case string:
		mine, theirs, n := []rune(a), []rune(canon.Text(b)), 0
		for n < min(len(mine), len(theirs)) && mine[n] == theirs[n] {
			n++
		}
		return capture.ReplaceAllString(string(mine[:n]), "*") + text.When(a != b, "*")
	default:
		if a == b {
			return a
		}
	}
	return "*"
}
