package kernel

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
)

// maxRefusedRepeats is at which respelling of a refused proposal its run stops. Those before it bring a warning.
const maxRefusedRepeats = 2

// Step is one candidate of a run. Its JSON is what the store keeps, and holds nothing that erasure would have to find.
type Step struct {
	api.Step
	Grant string `json:"grant"`
	// Case is the subject of its case.
	Case string `json:"case,omitempty"`
	// Key is the same for equivalent candidates.
	Key string `json:"key"`
	// Basis stands for all that its decision rested on, and Lasting says that this was a refusal which waiting will not lift.
	Basis   string `json:"basis"`
	Lasting bool   `json:"lasting,omitzero"`
	// Batch is that which it came in. A batch was made without knowing how its own parts would fare.
	Batch string `json:"batch,omitempty"`
}

// equivalenceKey is the same for every spelling of one proposal, under any name of its consequence.
func (c *Candidate) equivalenceKey() string {
	if c.Normal.ArgsDigest != "" {
		return canon.Digest("equivalence", []string{c.Normal.Consequence, c.Normal.ArgsDigest})
	}
	return canon.Digest("equivalence", []any{c.Proposal.Action, c.rawArgs()})
}

func (c *Candidate) runQuery() *RunQuery {
	if c.Proposal.Run == "" {
		return nil
	}
	w := &RunQuery{ID: RunID(c.grant.Requestor, c.Proposal.Run), Grant: c.grant.ID, Turn: c.Proposal.Turn, Key: c.equivalenceKey()}
	if c.Action != nil {
		w.Action, w.Done = c.Action.Name, c.Action.After != nil
	}
	return w
}

// addRunStep gives a decided candidate its place in its run. Lineage only ever counts against a candidate:
// an approval is of one intent's digest, and each candidate is decided afresh.
func (d *decision) addRunStep() (stop []Event) {
	f, in := d.facts.Run, d.resolved.Run
	if in.Name == "" || checkGrantsActive(d.facts.Grants, d.facts.Now) != nil || f.Run != nil && f.Run.Steps >= MaxSteps {
		return nil
	}
	d.Run = f.runOrNew(d.grant, in.Name, d.facts.Now)
	d.Run.Steps++
	s := &Step{Grant: d.grant.ID, Key: d.equivalenceKey(), Basis: d.basisDigest(), Lasting: isLasting(d.reasons), Batch: d.params.Batch, Step: api.Step{
		Candidate: d.params.Candidate, Agent: d.grant.Agent, At: d.facts.Now, Duplicate: d.Decision.Duplicate,
		Versions: in.Versions, Lineage: api.Lineage{Run: d.Run.ID, Turn: in.Turn},
	}}
	d.Step, d.Decision.Lineage = s, &s.Lineage
	if d.Action != nil {
		s.Action = d.Action.Name
	}
	if d.origin.Case != "" {
		s.Case = CaseSubject(d.origin.Case)
	}
	if d.Change != nil {
		s.Intent = d.Change.Intent.ID
	}
	if f.Turn != nil {
		s.Offered = new(f.Turn.Offered[s.Action] != "")
	}
	if prior := f.Prior; prior != nil && d.grant.CanSeeStep(prior) {
		s.Parent, s.Relation = prior.Candidate, d.relation(s, f)
		stop = d.countRepeat(s, prior)
	}
	s.Decision, s.Reasons = verdict(d.reasons), codes(d.reasons)
	return stop
}

// countRepeat warns of a lasting refusal that is tried again with nothing changed, and then stops the run.
func (d *decision) countRepeat(s, prior *Step) []Event {
	if s.Relation == api.Equivalent && s.Duplicate { // following a proposal neither counts nor wipes the slate
		s.Basis, s.Repeats = prior.Basis, prior.Repeats
		return nil
	}
	refused := prior.Lasting && s.Lasting && slices.Equal(prior.Reasons, codes(d.reasons))
	rejected := d.facts.Run.Rejected && (s.Lasting || verdict(d.reasons) == api.NeedsApproval)
	if s.Relation != api.Equivalent || s.Basis != prior.Basis || !refused && !rejected || d.Run.Status != api.RunOpen {
		return nil
	}
	s.Repeats = prior.Repeats
	if s.Batch == "" || s.Batch != prior.Batch {
		s.Repeats++
	}
	switch {
	case s.Repeats == 0:
	case s.Repeats < maxRefusedRepeats:
		s.Warning = fmt.Sprintf("%s was refused for the same, and nothing has changed since; to propose it once more stops this run", prior.Candidate)
	case !d.grant.MayEndRun(d.facts.Run.Owner, true):
		s.Warning = fmt.Sprintf("%s was refused for the same, and nothing has changed since", prior.Candidate)
	default:
		stop := d.Run.setStatus(api.RunStopped, InProcess, fmt.Sprintf("%s was the same refused proposal for the third time, with nothing changed", s.Candidate))
		stop.Data["candidate"], d.reasons = s.Candidate, append(d.reasons, d.Run.checkOpen()...)
		return []Event{stop}
	}
	return nil
}

// checkRepeatedRejection keeps a person from being asked a third time for what they have rejected, with nothing changed.
func (d *decision) checkRepeatedRejection() []api.Reason {
	if f := d.facts.Run; f.Rejected && f.Prior.Repeats+1 >= maxRefusedRepeats && f.Prior.Basis == d.basisDigest() && d.grant.CanSeeStep(f.Prior) {
		return []api.Reason{reason(api.ApprovalRejected, "a person has rejected this twice")}
	}
	return nil
}

// basisDigest is the same for two decisions only if nothing that they rest on has changed between them.
func (d *decision) basisDigest() string {
	o := d.resolved
	basis := []any{d.release, d.grant.ID, o.Purpose, o.Case, canon.Int(o.CaseVersion), o.Claims, d.Proposal.StateHash}
	if d.reading != nil {
		basis = append(basis, d.reading.Facts)
	}
	return d.facts.Key.Digest(canon.Digest("basis", basis))
}

func (d *decision) relation(s *Step, f RunFacts) api.Relation {
	if s.Key == f.Prior.Key {
		return api.Equivalent
	}
	if args, err := parseArgs([]byte(f.PriorArgs)); err == nil && d.Normal.ArgsDigest != "" && s.Action == f.Prior.Action {
		before, faults := d.Action.Normalize(args, d.grant.Requestor)
		if faults == nil && isNarrower(d.Normal.Args, before.Args, isLessMoney(d.Normal.Amount, before.Amount)) {
			return api.Narrowed
		}
	}
	return api.Branch
}

func isLessMoney(a, b *money.Money) bool {
	if a == nil || b == nil {
		return false
	}
	order, err := a.Compare(*b)
	return err == nil && order < 0
}

// isNarrower reports whether a value asks for nothing that another does not: less money, part of a list, a path
// further down. A number may as well be an id, so a lower one counts only where the contract's amount has fallen.
func isNarrower(value, bound any, fallen bool) bool {
	if canon.Text(value) == canon.Text(bound) {
		return true
	}
	switch v := value.(type) {
	case string:
		above, _ := bound.(string)
		return above != "" && strings.HasPrefix(v, strings.TrimSuffix(above, "/")+"/") && !slices.Contains(strings.Split(v, "/"), "..")
	case canon.Number:
		a, first := v.Int64()
		b, second := canon.Number(canon.Text(bound)).Int64()
		return fallen && cmp.Or(first, second) == nil && a < b
	case []any:
		whole, _ := bound.([]any)
		return len(v) > 0 && len(v) < len(whole) && isSubset(v, whole)
	case canon.Object:
		other, _ := bound.(canon.Object)
		if a, err := money.From(v); err == nil {
			b, err := money.From(other)
			return err == nil && isLessMoney(&a, &b)
		}
		return slices.Equal(canon.Keys(v), canon.Keys(other)) && all(canon.Keys(v), func(key string) bool { return isNarrower(v[key], other[key], fallen) })
	}
	return false
}

func isSubset(part, whole []any) bool {
	left := map[string]int{}
	for _, item := range whole {
		left[string(canon.Bytes(item))]++
	}
	return all(part, func(item any) bool { key := string(canon.Bytes(item)); left[key]--; return left[key] >= 0 })
}

// withLineage puts a candidate's place in its event.
func (d *decision) withLineage(e Event) Event {
	addVersions(e.Data, d.resolved.Run.Versions)
	if d.params.Batch != "" {
		e.Data["batch"] = d.params.Batch
	}
	if d.Step == nil {
		return e
	}
	lineage := d.Step.Lineage
	lineage.Warning = ""
	if d.facts.Run.Turn != nil {
		e.Data["catalogue"] = d.facts.Run.Turn.Digest
	}
	maps.Copy(e.Data, canon.Value(lineage).(canon.Object))
	return e
}
