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

// fields is a mapping in its order: a key, its value, and so on. One whose value is nil, false or "" is left out.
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

// plain is a value for [fields], or nil if it is empty.
func plain(v any) any {
	if text := canon.Text(v); text == "{}" || text == "[]" {
		return nil
	}
	return canon.Value(v)
}

// script is a scenario as it is being written.
type script struct {
	plan
	record  *world
	release *release.Release

	began, clock   time.Time
	people, grants canon.Object
	// named has the name of each grant, and entered each version of a case and each claim that the steps have entered.
	named         map[string]string
	entered       map[string]bool
	facts         canon.Object
	fixtures      map[string][]any
	steps, ledger []any
}

func write(w *world, r *release.Release, p plan) ([]byte, error) {
	began, last := p.stories[0].decided.Time, p.stories[len(p.stories)-1]
	s := &script{
		plan: p, record: w, release: r, began: began, clock: began, people: canon.Object{}, grants: canon.Object{}, named: map[string]string{},
		entered: map[string]bool{}, facts: canon.Object{}, fixtures: map[string][]any{}, ledger: []any{},
	}
	for n, one := range p.stories {
		if err := s.tell(n+1, one); err != nil {
			return nil, err
		}
	}
	fixtures := fields{}
	for _, name := range canon.Keys(s.fixtures) {
		fixtures = append(fixtures, name, s.fixtures[name])
	}
	name := fmt.Sprintf("%s, as on record: %s", last.id, cmp.Or(last.decided.made.Summary, last.candidate.proposal.Action))
	document := fields{
		"version", canon.Int(1),
		"world", fields{"now", began.Format(time.RFC3339Nano), "people", plain(s.people), "grants", s.grants, "facts", plain(s.facts), "fixtures", fixtures},
		"scenarios", []any{fields{"name", strings.Join(strings.Fields(name), " "), "steps", s.steps, "ledger", s.ledger}},
	}.YAML()
	document.HeadComment = "Made from the record. Its ledger has each attempt."
	if p.cut {
		document.HeadComment += "\nIt ends with the decision, since what came after cannot be staged."
	}
	return yamlfile.Dump(document)
}

func (s *script) step(f ...any) { s.steps = append(s.steps, fields(f)) }

// also adds to the last step.
func (s *script) also(f ...any) {
	s.steps[len(s.steps)-1] = append(s.steps[len(s.steps)-1].(fields), f...)
}

func (s *script) wait(until time.Time) {
	span := max(until.Sub(s.clock), 0).Round(time.Millisecond)
	s.clock = s.clock.Add(span)
	s.step("wait", api.Duration(span).String())
}

// short is a principal as a scenario may name it.
func short(id string) string {
	if kind, name, _ := strings.Cut(id, ":"); (kind == "person" || kind == "agent") && !strings.Contains(name, ":") {
		return name
	}
	return id
}

func (s *script) person(id string, roles []string) string {
	if id != kernel.Admin {
		s.people[short(id)] = canon.Value(roles)
	}
	return short(id)
}

// enter gives the name of a story's grant, and enters what stood around its decision.
func (s *script) enter(one *story) (grant string) {
	g := one.Grants[0]
	if s.rooted {
		g = one.Grants[len(one.Grants)-1]
	}
	if s.named[g.ID] == "" {
		s.named[g.ID] = assure.DefaultGrant
		if len(s.grants) > 0 {
			s.named[g.ID] += fmt.Sprint(len(s.grants) + 1)
		}
		terms := fields{"requestor", short(g.Requestor), "agent", short(g.Agent)}
		all := canon.Value(g.Terms).(canon.Object)
		for _, key := range []string{"actions", "resources", "purposes", "case", "constraints", "max_amount", "uses", "clearance"} {
			terms = append(terms, key, all[key])
		}
		s.grants[s.named[g.ID]] = append(terms, "ttl", api.Duration(max(g.ExpiresAt.Sub(s.began), time.Millisecond).Round(time.Millisecond)).String())
	}
	if len(one.Roles) > 0 {
		s.person(g.Requestor, one.Roles)
	}
	first := func(key ...any) bool {
		was := s.entered[canon.Text(key)]
		s.entered[canon.Text(key)] = true
		return !was
	}
	if c := one.Case; c != nil && first(c.ID, c.Version) {
		s.putCase(c)
	}
	for _, c := range one.Claims {
		if first(one.Case.ID, "claim", c.ID) {
			s.addClaim(one.Case, c, "valid_from", canon.Value(c.ValidFrom))
		}
	}
	return s.named[g.ID]
}

func (s *script) addClaim(to *api.Case, c *api.CaseClaim, more ...any) {
	s.step("add_claim", append(fields{
		"case", to.ID, "id", c.ID, "kind", c.Kind, "about", c.About, "source", c.Source, "content", canon.Value(c.Content), "purposes", plain(c.Purposes),
		"confidentiality", c.Confidentiality, "valid_until", canon.Value(c.ValidUntil),
	}, more...))
}

func (s *script) putCase(c *api.Case) {
	s.step("put_case", fields{"id", c.ID, "status", c.Status, "owner", short(c.Owner), "data", plain(c.Data)})
}

// name is that of a story's intent, if the scenario has others.
func (s *script) name(id string) string {
	if len(s.stories) > 1 && slices.ContainsFunc(s.stories, func(one *story) bool { return one.id == id }) {
		return id
	}
	return ""
}

// tell adds a story's steps and fixtures.
func (s *script) tell(number int, one *story) error {
	p, decided := one.candidate.proposal, &one.decided.Data
	var args any
	if len(p.Args) > 0 {
		var err error
		if args, err = canon.Parse(p.Args); err != nil {
			return fmt.Errorf("the arguments of %s are not JSON, so no scenario can propose them", one.id)
		}
	}
	t := &telling{script: s, story: one, number: number}
	if number > 1 {
		s.wait(one.decided.Time)
		s.step("change", canon.Object{"story": canon.Int(int64(number)), "sends": canon.Int(0), "moved": false})
	}
	t.grant = s.enter(one)
	as := strings.TrimPrefix(t.grant, assure.DefaultGrant)
	if as != "" {
		as = t.grant
	}
	if p.StateHash != "" || p.SinceLastRead && len(one.decided.made.Facts) > 0 {
		s.step("read_state", p.Action, "args", args, "as", as)
		if slices.Contains(decided.Reasons, api.StateChanged) {
			t.move()
		}
	}
	if original := s.name(one.candidate.Data.Undoes); original != "" {
		s.step("compensate", original, "as", as, "name", s.name(one.id))
	} else {
		versions := one.candidate.Data.Versions // those of its turn too
		s.step("propose", p.Action, "args", args, "as", as, "name", s.name(one.id),
			"purpose", p.Purpose, "case", p.Case, "claims", plain(p.Claims), "run", p.Run, "repeat_of", s.name(p.RepeatOf),
			"model", versions.Model, "prompt", versions.Prompt, "adapter", versions.Adapter)
	}
	was := recorded(one.candidate, one.decided)
	if len(was.Quorums) > 0 { // an approval in advance is given after
		was.Decision, was.Reasons = api.NeedsApproval, []api.Reason{{Code: api.ApprovalRequired}}
	}
	expect := fields{"decision", string(was.Decision), "duplicate", decided.Duplicate, "reasons", plain(was.codes())}
	switch last := number == len(s.stories); {
	case was.Intent == "" || last && s.cut:
		s.also("hold", was.Intent != "", "expect", expect)
	default:
		s.also("hold", t.held(-1), "expect", expect)
		t.life()
	}
	t.stage()
	return nil
}

// telling is one story of a script.
type telling struct {
	*script
	*story
	number int
	grant  string
	moves  bool
	// lag is how far the script is ahead of the record, which waited for people and workers.
	lag      time.Duration
	sends    []*event // the report of each, or nil
	findings []finding
}

func (t *telling) move() {
	t.moves = true
	t.step("change", canon.Object{"moved": true})
}

// held reports whether the intent is queued after one of its later events, or its decision, and something comes before its first gate.
func (t *telling) held(after int) bool {
	state := t.decided.Data.State
	if after >= 0 {
		state = t.later[after].Data.State
	}
	next := slices.IndexFunc(t.later[after+1:], func(e *event) bool {
		return e.Data.State != "" && (e.Type != evidence.GateHeld || e.Data.State != api.Queued)
	})
	return state == api.Queued && t.sends == nil && (next < 0 || t.later[after+1+next].Type != evidence.GatePassed)
}

// life adds what people and the world did to the intent, and expects it to end as it did.
func (t *telling) life() {
	end := t.decided
	for n, e := range t.later {
		awaited := end.Data.State == api.AwaitingApproval
		if e.Data.State != "" && e.Data.State != end.Data.State {
			end = e
		}
		if verb, who := t.act(e); verb != "" {
			if t.sends != nil {
				t.wait(e.Time.Add(-t.lag))
			}
			t.step(verb, who, "hold", t.held(n))
			if verb == "resolve" {
				t.also("outcome", e.Data.Outcome, "force", e.Data.Forced)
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
			t.found(e)
		case e.Type == evidence.GateHeld && d.State == api.Stopped:
			t.stop(d.Reasons)
			if awaited && !slices.Contains(d.Reasons, api.GrantRevoked) { // it comes to no gate, so someone must look
				t.step("reconcile", short(kernel.Admin))
			}
		}
	}
	until := t.clock
	if t.sends != nil && !end.Data.State.Done() || len(t.sends) > 1 || len(t.findings) > 1 || end.Type == evidence.IntentTimedOut {
		until = end.Time.Add(-t.lag)
	}
	if end.Data.State == api.Queued && t.sends == nil { // to wait would send it
		t.step("change", canon.Object{"sends": canon.Int(0)})
	} else {
		t.wait(until.Add(t.slack))
	}
	t.also("expect", fields{"state", string(end.Data.State), "attempts", canon.Int(int64(len(t.sends)))})
}

// stop brings about what the gate found, where a step can.
func (t *telling) stop(why []api.Code) {
	switch {
	case slices.Contains(why, api.GrantRevoked):
		t.step("revoke", t.grant)
	case slices.Contains(why, api.StateChanged):
		t.move()
	case t.Case == nil:
	case slices.Contains(why, api.CaseStale):
		t.putCase(t.Case)
	case slices.Contains(why, api.ClaimSuperseded):
		for _, c := range t.record.claims(kernel.CaseSubject(t.Case.ID)) {
			if slices.Contains(t.candidate.proposal.Claims, c.Supersedes) {
				t.addClaim(t.Case, c, "supersedes", c.Supersedes)
			}
		}
	}
}

// act is the step for what a person did, if the event is of that. The admin stands in for an agent that cancels.
func (t *telling) act(e *event) (verb, who string) {
	verb = map[evidence.Type]string{
		evidence.ApprovalGiven: "approve", evidence.ApprovalRefused: "reject", evidence.ApprovalRevoked: "revoke_approval",
		evidence.IntentCancelled: "cancel", evidence.IntentResolved: "resolve",
	}[e.Type]
	switch roles, enrolled := t.record.roles[e.Data.By]; {
	case verb == "approve" || verb == "reject":
		return verb, t.person(e.Data.By, e.Data.Roles)
	case verb == "revoke_approval":
		return verb, short(e.Data.Approver)
	case verb != "" && enrolled && t.people[short(e.Data.By)] == nil:
		return verb, t.person(e.Data.By, roles)
	}
	return verb, short(kernel.Admin)
}
