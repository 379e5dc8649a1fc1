package kernel

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
)

// maxRefusedRepeats is the number of unchanged repeats of a refused proposal at which its run is stopped. Earlier
// repeats get a warning.
const maxRefusedRepeats = 2

// Step is one candidate in a run. The store keeps its JSON, which must hold nothing that would need to be erased.
type Step struct {
	api.Step
	Grant string `json:"grant"`
	// Case is the [CaseSubject] of the candidate's case.
	Case string `json:"case,omitempty"`
	// Key is the same for equivalent candidates. See [Candidate.equivalenceKey].
	Key string `json:"key"`
	// Basis is a digest of the decision's inputs. Lasting is true for a refusal that waiting will not change.
	Basis   string `json:"basis"`
	Lasting bool   `json:"lasting,omitzero"`
	// Batch identifies the batch that the candidate came in. Repeats within one batch are not counted, because the
	// agent had not seen the earlier answers.
	Batch string `json:"batch,omitempty"`
}

// equivalenceKey returns a digest that is the same for proposals that differ only in formatting, or in which action
// they use for the same consequence.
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
	query := &RunQuery{
		ID: RunID(c.grant.Requestor, c.Proposal.Run), Grant: c.grant.ID, Turn: c.Proposal.Turn, Key: c.equivalenceKey(),
	}
	if c.Action != nil {
		query.Action, query.Done = c.Action.Name, c.Action.After != nil
	}
	return query
}

// addRunStep adds the candidate to its run, and returns the event that stops the run if the agent is looping. Earlier
// steps can only count against a candidate: an approval applies to one intent's digest, and every candidate gets its
// own decision.
func (d *decision) addRunStep() (stop []Event) {
	f, in := d.facts.Run, d.resolved.Run
	if in.Name == "" || checkGrantsActive(d.facts.Grants, d.facts.Now) != nil || f.Run != nil && f.Run.Steps >= maxRunSteps {
		return nil
	}
	d.Run = f.runOrNew(d.grant, in.Name, d.facts.Now)
	d.Run.Steps++
	s := &Step{
		Grant: d.grant.ID, Key: d.equivalenceKey(), Basis: d.basisDigest(), Lasting: isLasting(d.reasons),
		Batch: d.params.Batch,
		Step: api.Step{
			Candidate: d.params.Candidate, Agent: d.grant.Agent, At: d.facts.Now, Duplicate: d.Decision.Duplicate,
			Versions: in.Versions, Lineage: api.Lineage{Run: d.Run.ID, Turn: in.Turn},
		},
	}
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

// countRepeat detects an agent that repeats a refused proposal when nothing has changed. It warns first, and then stops
// the run.
func (d *decision) countRepeat(s, prior *Step) []Event {
	if s.Relation == api.Equivalent && s.Duplicate {
		// Joining the earlier intent neither counts as a repeat nor resets the count.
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
		s.Warning = fmt.Sprintf(
			"%s was refused for the same reasons, and nothing has changed since; proposing it again will stop this run",
			prior.Candidate)
	case !d.grant.mayEndRun(d.facts.Run.Owner, true):
		s.Warning = fmt.Sprintf("%s was refused for the same reasons, and nothing has changed since", prior.Candidate)
	default:
		stop := d.Run.setStatus(api.RunStopped, InProcess,
			fmt.Sprintf("%s was the same refused proposal for the third time, with nothing changed", s.Candidate))
		stop.Data["candidate"] = s.Candidate
		d.reasons = append(d.reasons, d.Run.checkOpen()...)
		return []Event{stop}
	}
	return nil
}

// checkRepeatedRejection refuses a proposal that a person has rejected twice, if nothing has changed, so that they are
// not asked a third time.
func (d *decision) checkRepeatedRejection() []api.Reason {
	if f := d.facts.Run; f.Rejected && f.Prior.Repeats+1 >= maxRefusedRepeats && f.Prior.Basis == d.basisDigest() &&
		d.grant.CanSeeStep(f.Prior) {
		return oneReason(api.ApprovalRejected, "a person has rejected this twice")
	}
	return nil
}

// basisDigest returns a digest of the release, grant, context and state that the decision is based on.
func (d *decision) basisDigest() string {
	o := d.resolved
	basis := []any{d.release, d.grant.ID, o.Purpose, o.Case, canon.Int(o.CaseVersion), o.Claims, d.Proposal.StateHash}
	if d.reading != nil {
		basis = append(basis, d.reading.Facts)
	}
	return d.facts.Key.Digest(canon.Digest("basis", basis))
}

// relation says how the candidate relates to the previous step: it is the same, asks for less, or is different.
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

// isNarrower reports whether a value asks for no more than bound: it is equal, less money, a subset of a list, or a
// subpath. A number could be an id, so a lower number counts only if the contract's amount has also fallen.
func isNarrower(value, bound any, amountFell bool) bool {
	if canon.Text(value) == canon.Text(bound) {
		return true
	}
	switch v := value.(type) {
	case string:
		dir, _ := bound.(string)
		return dir != "" && strings.HasPrefix(v, strings.TrimSuffix(dir, "/")+"/") &&
			!slices.Contains(strings.Split(v, "/"), "..")
	case canon.Number:
		a, errA := v.Int64()
		b, errB := canon.Number(canon.Text(bound)).Int64()
		return amountFell && errA == nil && errB == nil && a < b
	case []any:
		whole, _ := bound.([]any)
		return len(v) > 0 && len(v) < len(whole) && isSubset(v, whole)
	case canon.Object:
		other, _ := bound.(canon.Object)
		if a, err := money.From(v); err == nil {
			b, err := money.From(other)
			return err == nil && isLessMoney(&a, &b)
		}
		return slices.Equal(canon.Keys(v), canon.Keys(other)) &&
			all(canon.Keys(v), func(key string) bool { return isNarrower(v[key], other[key], amountFell) })
	}
	return false
}

func isSubset(part, whole []any) bool {
	left := map[string]int{}
	for _, item := range whole {
		left[string(canon.Bytes(item))]++
	}
	for _, item := range part {
		key := string(canon.Bytes(item))
		if left[key] == 0 {
			return false
		}
		left[key]--
	}
	return true
}

// withLineage adds the candidate's versions, batch and position in its run to its event.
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
