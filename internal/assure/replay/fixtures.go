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

// finding is what readbacks found after so many sends, from a time on.
type finding struct {
	sends   int
	from    time.Time
	finding contract.Finding
}

func (t *telling) found(e *event) {
	if n := len(t.findings) - 1; n < 0 || t.findings[n].sends != len(t.sends) || t.findings[n].finding != e.Data.Finding {
		t.findings = append(t.findings, finding{len(t.sends), e.Time.Add(-t.lag), e.Data.Finding})
	}
}

// call is a request that the contract makes, as a pattern, and all that it is made for.
type call struct {
	connector string
	request   any
	reads     []string
	readback  bool
	advice    string
}

// stage adds the story's fixtures: one for each attempt, and then those for its reads.
func (t *telling) stage() {
	action := t.release.Actions[t.candidate.Data.Action]
	if action == nil || t.decided.Data.Contract == "" {
		return
	}
	var answer canon.Object
	for n, report := range t.sends {
		if result := t.attempt(action, n, report); report != nil && report.Data.Outcome == string(contract.OK) {
			answer = result
		}
	}
	calls := t.calls(action, answer)
	slices.SortStableFunc(calls, func(a, b *call) int { return len(canon.Text(b.request)) - len(canon.Text(a.request)) }) // a shorter may fit a longer's call
	for _, c := range calls {
		if t.moves && c.reads != nil {
			t.fixture(c, []string{t.fact("moved", false)}, "means", fields{"state", t.state(action, c, true)})
		}
		means := fields{"state", t.state(action, c, false), "advice", c.advice}
		if c.reads == nil && c.advice == "" || c.readback {
			means = append(means, "returns", t.returned())
		}
		for n, f := range t.findings {
			var when []string
			if next := n + 1; !c.readback {
				break
			} else if next < len(t.findings) {
				when = []string{fmt.Sprint(t.fact("sends", canon.Int(0)), " <= ", f.sends)}
				if t.findings[next].sends == f.sends {
					when = append(when, fmt.Sprintf("now < timestamp(%q)", t.findings[next].from.Format(time.RFC3339Nano)))
				}
			}
			t.fixture(c, when, "means", append(slices.Clip(means), "finding", string(f.finding)))
		}
		if !c.readback || t.findings == nil {
			t.fixture(c, nil, "means", means)
		}
	}
}

// fact names one of the world's facts, and gives it its first value.
func (t *telling) fact(name string, first any) string {
	t.facts[name] = first
	return "facts." + name
}

func (t *telling) fixture(c *call, when []string, more ...any) {
	if len(t.stories) > 1 {
		when = append([]string{fmt.Sprint(t.fact("story", canon.Int(1)), " == ", t.number)}, when...)
	}
	t.fixtures[c.connector] = append(t.fixtures[c.connector], append(fields{"request", c.request, "when", strings.Join(when, " && ")}, more...))
}

// attempt adds the fixture of one send, and gives its recorded result.
func (t *telling) attempt(action *release.Action, n int, report *event) canon.Object {
	var content struct {
		Result canon.Object `json:"result"`
	}
	delivery, outcome, result := api.DeliveryUnanswered, string(contract.InDoubt), canon.Object{}
	if report != nil && report.read(&content) == nil {
		delivery, outcome = report.Data.Delivery, report.Data.Outcome
	}
	name := action.Execute.Connector()
	for _, key := range append([]string{"ok", "body"}, canon.Keys(t.release.Connectors[name].Kind.Result)...) {
		if v := content.Result[key]; v != nil {
			result[key] = literal(v)
		}
	}
	entry := fmt.Sprintf("%s, attempt %d: %s", action.Name, n+1, outcome)
	more := fields{"effect", entry, "set", canon.Object{"sends": canon.Int(int64(n + 1))}, "result", result}
	t.ledger = append(t.ledger, entry)
	if delivery != api.DeliveryAnswered {
		more = append(more[:4], "delivery", delivery)
	}
	for _, c := range t.patterns(func(s contract.Subject, made outbound.Caller) {
		if request, err := action.Request(action.Vars(s)); err == nil {
			made(name, request)
		}
	}) {
		t.fixture(c, []string{fmt.Sprint(t.fact("sends", canon.Int(0)), " == ", n)}, more...)
	}
	return content.Result
}

// literal keeps a value from being read as a template.
func literal(v any) any {
	return canon.Value(json.RawMessage(bytes.ReplaceAll(canon.Bytes(v), []byte("${{"), []byte("${{ '$' }}{{"))))
}

// state is the facts of a call's reads, but for those that were assumed. If it has moved, one bound fact of each is another.
func (t *telling) state(action *release.Action, c *call, moved bool) any {
	made, state := t.decided.made, canon.Object{}
	for _, name := range c.reads {
		facts, read := made.Facts[name].(canon.Object)
		if !read || slices.Contains(made.Assumed, name) {
			continue
		}
		state[name] = facts
		for _, leaf := range assure.Leaves(facts) {
			if fact, _, _ := strings.Cut(leaf.Path, "."); moved && slices.Contains(action.Sources()[name].Bound, fact) {
				state[name] = leaf.With(leaf.Nudged()) // the last is kept, which is often the version
			}
		}
	}
	return plain(state)
}

// returned is what the agent got.
func (t *telling) returned() any {
	var content struct {
		Returns any `json:"returns"`
		Result  any `json:"result"`
	}
	for _, e := range t.later {
		if e.Type == evidence.ReadReturned && e.read(&content) == nil {
			return content.Result
		} else if e.Type == evidence.ReadbackMade && e.Data.State.Done() && e.read(&content) == nil {
			break
		}
	}
	return content.Returns
}

// calls finds each read that the story makes. One request may serve several ends.
func (t *telling) calls(action *release.Action, answer canon.Object) (all []*call) {
	each := func(mark func(n int, c *call), run func(contract.Subject, outbound.Caller)) {
		for n, c := range t.patterns(run) {
			known := slices.IndexFunc(all, func(o *call) bool {
				return o.connector == c.connector && canon.Text(o.request) == canon.Text(c.request)
			})
			if known < 0 {
				known, all = len(all), append(all, c)
			}
			mark(n, all[known])
		}
	}
	each(func(n int, c *call) { c.reads = append(c.reads, action.Reads()[n]) }, func(s contract.Subject, made outbound.Caller) {
		outbound.Run(action.ReadState(action.Vars(s)), made) // it ends where the record's did
	})
	for _, service := range action.Policy.Services {
		each(func(_ int, c *call) { c.advice = t.decided.made.Grounds.Answers[service.Name].Then }, func(s contract.Subject, made outbound.Caller) {
			question := service.Ask(canon.Object{s.Key: true})
			made(question.Connector, question.Request)
		})
	}
	if action.Effect == contract.Read {
		each(func(int, *call) {}, func(s contract.Subject, made outbound.Caller) { outbound.Run(action.Fetch(action.Vars(s)), made) })
	} else if action.Recovery.Readback && t.sends != nil {
		for _, answer := range []canon.Object{nil, answer} {
			each(func(_ int, c *call) { c.readback = true }, func(s contract.Subject, made outbound.Caller) {
				outbound.Run(action.ReadBack(action.Vars(s), answer), made)
			})
		}
	}
	return all
}

// patterns runs something twice, with other ids and times, and gives what its requests have in common.
func (t *telling) patterns(run func(contract.Subject, outbound.Caller)) (calls []*call) {
	made, g := t.decided.made, t.Grants[0]
	subject := kernel.ProposalSubject(g, t.candidate.proposal, made.Args, made.Facts)
	for round, id := range []string{"a", "b"} {
		subject.Intent, subject.Key, subject.Grant = id, id, id
		subject.Now = t.decided.Time.AddDate(1001*round, 0, 0)
		subject.CreatedAt = subject.Now
		n := 0
		run(subject, func(name string, request canon.Object) connector.Outcome {
			if round == 0 {
				calls = append(calls, &call{connector: name, request: canon.Value(request)})
			} else if n < len(calls) {
				calls[n].request = common(calls[n].request, canon.Value(request))
			}
			n++
			return connector.Outcome{Interpreted: &connector.Interpretation{State: made.Facts}}
		})
	}
	return calls
}

var capture = regexp.MustCompile(`\{[A-Za-z_]\w*\}`)

// common is the pattern that two values fit.
func common(a, b any) any {
	switch a := a.(type) {
	case canon.Object:
		other, _ := b.(canon.Object)
		both := canon.Object{}
		for key, v := range a {
			if v != nil && other[key] != nil {
				both[key] = common(v, other[key])
			}
		}
		return both
	case []any:
		if other, is := b.([]any); is && len(other) == len(a) {
			for n := range a {
				a[n] = common(a[n], other[n])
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
