package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
)

// fields is an ordered YAML mapping, written as alternating keys and values. A field whose value is nil, false or "" is
// omitted.
type fields []any

func (f fields) YAML() *yaml.Node {
	m := &yaml.Node{Kind: yaml.MappingNode}
	for n := 0; n < len(f); n += 2 {
		if v := f[n+1]; v != nil && v != "" && v != false {
			m.Content = append(m.Content, yamlfile.NodeOf(f[n]), yamlfile.NodeOf(v))
		}
	}
	return m
}

// omitEmpty converts v for use in [fields]. It returns nil for an empty object or list.
func omitEmpty(v any) any {
	if text := canon.Text(v); text == "{}" || text == "[]" {
		return nil
	}
	return canon.Value(v)
}

// scenarioWriter accumulates the parts of a scenario file.
type scenarioWriter struct {
	plan
	replay  *replayer
	release *release.Release

	began, clock   time.Time
	people, grants canon.Object
	// grantNames maps grant ids to their names in the scenario. added is the set of case versions and claims that the
	// steps have added so far.
	grantNames    map[string]string
	added         map[[2]any]bool
	facts         canon.Object
	fixtures      map[string][]any
	steps, ledger []any
}

// writeScenario returns the scenario file for a plan.
func writeScenario(rp *replayer, r *release.Release, p plan) ([]byte, error) {
	began, last := p.timelines[0].decided.Time, p.timelines[len(p.timelines)-1]
	s := &scenarioWriter{
		plan: p, replay: rp, release: r, began: began, clock: began, people: canon.Object{}, grants: canon.Object{},
		grantNames: map[string]string{}, added: map[[2]any]bool{}, facts: canon.Object{},
		fixtures: map[string][]any{}, ledger: []any{},
	}
	for n, tl := range p.timelines {
		if err := s.addTimeline(n+1, tl); err != nil {
			return nil, err
		}
	}
	fixtures := fields{}
	for _, name := range canon.Keys(s.fixtures) {
		fixtures = append(fixtures, name, s.fixtures[name])
	}
	name := fmt.Sprintf("%s, as on record: %s", last.id,
		cmp.Or(last.decided.details.Summary, last.candidate.proposal.Action))
	document := fields{
		"version", canon.Int(1),
		"world", fields{
			"now", began.Format(time.RFC3339Nano), "people", omitEmpty(s.people), "grants", s.grants,
			"facts", omitEmpty(s.facts), "fixtures", fixtures,
		},
		"scenarios", []any{fields{"name", strings.Join(strings.Fields(name), " "), "steps", s.steps, "ledger", s.ledger}},
	}.YAML()
	document.HeadComment = "Generated from the record. The ledger has one entry for each attempt."
	if p.endAtDecision {
		document.HeadComment += "\nIt ends with the decision, because the later events cannot be simulated."
	}
	return yamlfile.Dump(document)
}

func (s *scenarioWriter) step(f ...any) { s.steps = append(s.steps, fields(f)) }

// extendStep adds fields to the last step.
func (s *scenarioWriter) extendStep(f ...any) {
	s.steps[len(s.steps)-1] = append(s.steps[len(s.steps)-1].(fields), f...)
}

func (s *scenarioWriter) wait(until time.Time) {
	span := max(until.Sub(s.clock), 0).Round(time.Millisecond)
	s.clock = s.clock.Add(span)
	s.step("wait", api.Duration(span).String())
}

// shortName returns a principal's id without the prefix that a scenario can omit.
func shortName(id string) string {
	if kind, name, _ := strings.Cut(id, ":"); (kind == "person" || kind == "agent") && !strings.Contains(name, ":") {
		return name
	}
	return id
}

func (s *scenarioWriter) person(id string, roles []string) string {
	if id != kernel.Admin {
		s.people[shortName(id)] = canon.Value(roles)
	}
	return shortName(id)
}

// setUp adds the grant, requestor, case and claims that a timeline's decision needs, and returns the grant's name.
func (s *scenarioWriter) setUp(tl *timeline) (grant string) {
	g := tl.Grants[0]
	if s.rootGrants {
		g = tl.Grants[len(tl.Grants)-1]
	}
	if s.grantNames[g.ID] == "" {
		s.grantNames[g.ID] = assure.DefaultGrant
		if len(s.grants) > 0 {
			s.grantNames[g.ID] += fmt.Sprint(len(s.grants) + 1)
		}
		terms := fields{"requestor", shortName(g.Requestor), "agent", shortName(g.Agent)}
		all := canon.Value(g.Terms).(canon.Object)
		for _, key := range []string{
			"actions", "resources", "purposes", "case", "constraints", "max_amount", "uses", "clearance",
		} {
			terms = append(terms, key, all[key])
		}
		s.grants[s.grantNames[g.ID]] = append(terms, "ttl",
			api.Duration(max(g.ExpiresAt.Sub(s.began), time.Millisecond).Round(time.Millisecond)).String())
	}
	if len(tl.Roles) > 0 {
		s.person(g.Requestor, tl.Roles)
	}
	if c := tl.Case; c != nil && !s.added[[2]any{c.ID, c.Version}] {
		s.added[[2]any{c.ID, c.Version}] = true
		s.putCase(c)
	}
	for _, c := range tl.Claims {
		if key := [2]any{tl.Case.ID, c.ID}; !s.added[key] {
			s.added[key] = true
			s.addClaim(tl.Case, c, "valid_from", canon.Value(c.ValidFrom))
		}
	}
	return s.grantNames[g.ID]
}

func (s *scenarioWriter) addClaim(to *api.Case, c *api.CaseClaim, more ...any) {
	s.step("add_claim", append(fields{
		"case", to.ID, "id", c.ID, "kind", c.Kind, "about", c.About, "source", c.Source,
		"content", canon.Value(c.Content), "purposes", omitEmpty(c.Purposes),
		"confidentiality", c.Confidentiality, "valid_until", canon.Value(c.ValidUntil),
	}, more...))
}

func (s *scenarioWriter) putCase(c *api.Case) {
	s.step("put_case", fields{"id", c.ID, "status", c.Status, "owner", shortName(c.Owner), "data", omitEmpty(c.Data)})
}

// name returns the name for an intent in the scenario. It is empty if the intent is the only one, or is not included.
func (s *scenarioWriter) name(id string) string {
	if len(s.timelines) > 1 && slices.ContainsFunc(s.timelines, func(tl *timeline) bool { return tl.id == id }) {
		return id
	}
	return ""
}

// addTimeline adds a timeline's steps and fixtures. Timelines are numbered from 1.
func (s *scenarioWriter) addTimeline(number int, tl *timeline) error {
	p, decided := tl.candidate.proposal, &tl.decided.Data
	var args any
	if len(p.Args) > 0 {
		var err error
		args, err = canon.Parse(p.Args)
		if err != nil {
			return fmt.Errorf("the arguments of %s are not JSON, so no scenario can propose them", tl.id)
		}
	}
	t := &timelineWriter{scenarioWriter: s, timeline: tl, number: number}
	if number > 1 {
		s.wait(tl.decided.Time)
		s.step("change", canon.Object{"story": canon.Int(int64(number)), "sends": canon.Int(0), "moved": false})
	}
	t.grant = s.setUp(tl)
	as := t.grant
	if as == assure.DefaultGrant {
		as = ""
	}
	if p.StateHash != "" || p.SinceLastRead && len(tl.decided.details.Facts) > 0 {
		s.step("read_state", p.Action, "args", args, "as", as)
		if slices.Contains(decided.Reasons, api.StateChanged) {
			t.changeState()
		}
	}
	if original := s.name(tl.candidate.Data.Undoes); original != "" {
		s.step("compensate", original, "as", as, "name", s.name(tl.id))
	} else {
		versions := tl.candidate.Data.Versions // these include the versions of its turn
		s.step("propose", p.Action, "args", args, "as", as, "name", s.name(tl.id),
			"purpose", p.Purpose, "case", p.Case, "claims", omitEmpty(p.Claims), "run", p.Run,
			"repeat_of", s.name(p.RepeatOf), "model", versions.Model, "prompt", versions.Prompt, "adapter",
			versions.Adapter)
	}
	was := recordedOutcome(tl.candidate, tl.decided)
	if len(was.Quorums) > 0 { // the scenario gives an approval in advance just after the proposal
		was.Decision, was.Reasons = api.NeedsApproval, []api.Reason{{Code: api.ApprovalRequired}}
	}
	expect := fields{"decision", string(was.Decision), "duplicate", decided.Duplicate, "reasons", omitEmpty(was.codes())}
	if last := number == len(s.timelines); was.Intent == "" || last && s.endAtDecision {
		s.extendStep("hold", was.Intent != "", "expect", expect)
	} else {
		s.extendStep("hold", t.needsHold(-1), "expect", expect)
		t.addLaterEvents()
	}
	t.addFixtures()
	return nil
}

// timelineWriter adds one timeline to a scenario.
type timelineWriter struct {
	*scenarioWriter
	*timeline
	number       int
	grant        string
	stateChanges bool
	// lag is how far the scenario's clock is behind the record's, because the record includes waits for people and
	// workers.
	lag      time.Duration
	sends    []*event // the report of each attempt, or nil if it has none
	findings []readbackPhase
}

func (t *timelineWriter) changeState() {
	t.stateChanges = true
	t.step("change", canon.Object{"moved": true})
}

// needsHold reports whether a step must hold the gate: the intent is queued after the later event with this index (or
// after its decision, for -1), and something else happens before its first gate.
func (t *timelineWriter) needsHold(after int) bool {
	state := t.decided.Data.State
	if after >= 0 {
		state = t.later[after].Data.State
	}
	next := slices.IndexFunc(t.later[after+1:], func(e *event) bool {
		return e.Data.State != "" && (e.Type != evidence.GateHeld || e.Data.State != api.Queued)
	})
	return state == api.Queued && t.sends == nil && (next < 0 || t.later[after+1+next].Type != evidence.GatePassed)
}

// addLaterEvents adds steps for what people and systems did after the decision, and expects the recorded final state.
func (t *timelineWriter) addLaterEvents() {
	end := t.decided
	for n, e := range t.later {
		awaited := end.Data.State == api.AwaitingApproval
		if e.Data.State != "" && e.Data.State != end.Data.State {
			end = e
		}
		verb, who := t.personStep(e)
		if verb != "" {
			if t.sends != nil {
				t.wait(e.Time.Add(-t.lag))
			}
			t.step(verb, who, "hold", t.needsHold(n))
			if verb == "resolve" {
				t.extendStep("outcome", e.Data.Outcome, "force", e.Data.Forced)
			}
		}
		switch d := &e.Data; {
		case e.Type == evidence.GatePassed && !d.Resume:
			t.sends = append(t.sends, nil)
			if len(t.sends) == 1 {
				t.lag = e.Time.Sub(t.clock)
			}
		case e.Type == evidence.AttemptReported && d.Attempt >= 1 && d.Attempt <= len(t.sends) && !d.Late:
			t.sends[d.Attempt-1] = e
		case e.Type == evidence.ReadbackMade:
			t.noteReadback(e)
		case e.Type == evidence.GateHeld && d.State == api.Stopped:
			t.causeStop(d.Reasons)
			if awaited && !slices.Contains(d.Reasons, api.GrantRevoked) { // it never reaches the gate, so trigger the check
				t.step("reconcile", shortName(kernel.Admin))
			}
		}
	}
	until := t.clock
	if t.sends != nil && !end.Data.State.Done() || len(t.sends) > 1 || len(t.findings) > 1 ||
		end.Type == evidence.IntentTimedOut {
		until = end.Time.Add(-t.lag)
	}
	if end.Data.State == api.Queued && t.sends == nil { // a wait step would send it
		t.step("change", canon.Object{"sends": canon.Int(0)})
	} else {
		t.wait(until.Add(t.slack))
	}
	t.extendStep("expect", fields{"state", string(end.Data.State), "attempts", canon.Int(int64(len(t.sends)))})
}

// causeStop adds a step that causes the reason for which the gate stopped the intent, if a step can.
func (t *timelineWriter) causeStop(why []api.Code) {
	switch {
	case slices.Contains(why, api.GrantRevoked):
		t.step("revoke", t.grant)
	case slices.Contains(why, api.StateChanged):
		t.changeState()
	case t.Case == nil:
	case slices.Contains(why, api.CaseStale):
		t.putCase(t.Case)
	case slices.Contains(why, api.ClaimSuperseded):
		for _, c := range t.replay.claims(kernel.CaseSubject(t.Case.ID)) {
			if slices.Contains(t.candidate.proposal.Claims, c.Supersedes) {
				t.addClaim(t.Case, c, "supersedes", c.Supersedes)
			}
		}
	}
}

// personStep returns the verb and person of the step that reproduces an event, or an empty verb if no person caused it.
// It adds the person to the scenario if necessary. The admin stands in for an agent that cancels.
func (t *timelineWriter) personStep(e *event) (verb, who string) {
	verb = map[evidence.Type]string{
		evidence.ApprovalGiven: "approve", evidence.ApprovalRefused: "reject", evidence.ApprovalRevoked: "revoke_approval",
		evidence.IntentCancelled: "cancel", evidence.IntentResolved: "resolve",
	}[e.Type]
	switch roles, enrolled := t.replay.roles[e.Data.By]; {
	case verb == "approve" || verb == "reject":
		return verb, t.person(e.Data.By, e.Data.Roles)
	case verb == "revoke_approval":
		return verb, shortName(e.Data.Approver)
	case verb != "" && enrolled && t.people[shortName(e.Data.By)] == nil:
		return verb, t.person(e.Data.By, roles)
	}
	return verb, shortName(kernel.Admin)
}
