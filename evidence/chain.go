package evidence

import (
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/doorsill/doorsill/api"
)

// chainEvent has the fields of an event that the chain check needs. None of them is content, so erasure cannot break a
// chain.
type chainEvent struct {
	ID      string `json:"id"`
	Source  string `json:"source"`
	Type    string `json:"type"`
	Subject string `json:"subject"`
	Data    struct {
		Content   string              `json:"content"`
		Candidate string              `json:"candidate"`
		Requestor string              `json:"requestor"`
		Agent     string              `json:"agent"`
		Grant     string              `json:"grant"`
		Decision  api.Verdict         `json:"decision"`
		Duplicate bool                `json:"duplicate"`
		State     api.State           `json:"state"`
		Digest    string              `json:"digest"`
		By        string              `json:"by"`
		Approver  string              `json:"approver"`
		Roles     []string            `json:"roles"`
		Attempt   int                 `json:"attempt"`
		Quorums   []api.Quorum        `json:"quorums"`
		Release   string              `json:"release"`
		Passkey   *Signature          `json:"passkey"`
		Passkeys  map[string][]string `json:"passkeys"`
	} `json:"data"`

	kind Type
}

func parseChainEvent(stored []byte) (e *chainEvent, err error) {
	e = new(chainEvent)
	// lineReader has already rejected duplicate names, and checking for them again is slow.
	err = json.Unmarshal(stored, e, jsontext.AllowDuplicateNames(true))
	if err == nil {
		e.kind, err = parseType(e.Type)
	}
	return e, err
}

// id is a fixed-size hash of an identifier, so that memory use does not depend on the identifier's length.
type id [16]byte

func idOf(text string) id {
	sum := sha256.Sum256([]byte(text))
	return id(sum[:])
}

// chainChecker checks that every attempt in the log follows from a candidate, a decision, the required approvals and a
// gate. To limit memory, it keeps only the number of attempts of an intent that has closed.
type chainChecker struct {
	proposed       map[id]proposer // the candidates that have no decision yet
	open           map[id]*chain
	closed         map[id]int   // the number of attempts of each closed intent
	live           map[id]bool  // for each grant, true unless it is revoked
	missingContent map[id]int64 // for each subject, the first line with missing content that no erasure accounts for
	listed         map[listedPasskey]bool
	receipts       bool // the input is receipts, which have no release events to list passkeys
}

// listedPasskey is a passkey that a release lists for a person.
type listedPasskey struct{ release, person, key id }

type proposer struct{ subject, requestor, agent, grant id }

type chain struct {
	proposer
	attempts   int
	unapproved bool // the decision required approval, and no gate has been passed with one yet
	approvals  []approval
	rounds     map[id]int // the lowest round that each person's next signature may have
}

type approval struct {
	by, digest id
	roles      []string
	key        id // zero unless a passkey signed it
}

func newChainChecker() *chainChecker {
	return &chainChecker{
		proposed: map[id]proposer{}, open: map[id]*chain{}, closed: map[id]int{},
		live: map[id]bool{}, missingContent: map[id]int64{}, listed: map[listedPasskey]bool{},
	}
}

// noteMissingContent remembers the first line on which a subject's content is missing. A later erasure event must
// account for it.
func (c *chainChecker) noteMissingContent(e *chainEvent, line int64) {
	if subject := idOf(e.Subject); c.missingContent[subject] == 0 {
		c.missingContent[subject] = line
	}
}

// checkMissingContent returns a fault for the first line whose content is missing without a recorded erasure.
func (c *chainChecker) checkMissingContent() error {
	if len(c.missingContent) == 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Values(c.missingContent)))
	return atLine(fault(ContentRemoved, "the content of this event is gone, and no erasure of it is on record"), first)
}

func (c *chainChecker) add(e *chainEvent) (err error) {
	subject, d := idOf(e.Subject), &e.Data
	switch i := c.open[subject]; {
	case e.kind == ContentErased:
		delete(c.missingContent, subject)
	case e.kind == GrantIssued || e.kind == GrantRevoked:
		_, known := c.live[subject] // a grant that was revoked cannot be issued again
		c.live[subject] = e.kind == GrantIssued && !known
	case e.kind == ReleaseActivated, e.kind == TrialBegan:
		for person, keys := range d.Passkeys {
			for _, key := range keys {
				c.listed[listedPasskey{subject, idOf(person), idOf(key)}] = true
			}
		}
	case e.kind == ApprovalGiven && d.Passkey != nil:
		err = addSignedApproval(e, i)
	case e.kind == CandidateRecorded:
		c.proposed[idOf(d.Candidate)] = proposer{subject, idOf(d.Requestor), idOf(d.Agent), idOf(d.Grant)}
	case e.kind == DecisionMade:
		err = c.addDecision(e, subject)
	case e.kind == GatePassed:
		err = c.addGate(e, i)
	case e.kind == AttemptReported && (d.Attempt < 1 || d.Attempt > c.closed[subject] && (i == nil || d.Attempt > i.attempts)):
		err = fault(BrokenChain, "attempt %d of %.60s is reported, and never passed the gate", d.Attempt, e.Subject)
	case i != nil:
		i.add(e)
	}
	if i := c.open[subject]; i != nil && d.State != "" && !d.State.Open() {
		c.closed[subject] = i.attempts
		delete(c.open, subject)
	}
	return err
}

func (c *chainChecker) addDecision(e *chainEvent, subject id) error {
	candidate, d := idOf(e.Data.Candidate), &e.Data
	p := c.proposed[candidate]
	delete(c.proposed, candidate)
	if p.subject != subject {
		return fault(BrokenChain, "%.60s is decided, and was never recorded as a candidate", d.Candidate)
	}
	if d.State == "" || d.Duplicate || d.Decision != api.Admitted && d.Decision != api.NeedsApproval {
		return nil
	}
	if _, was := c.closed[subject]; was || c.open[subject] != nil {
		return fault(BrokenChain, "%.60s is admitted a second time", e.Subject)
	}
	c.open[subject] = &chain{proposer: p, unapproved: d.Decision == api.NeedsApproval}
	return nil
}

func (i *chain) add(e *chainEvent) {
	without := func(person string) []approval {
		return slices.DeleteFunc(i.approvals, func(a approval) bool { return a.by == idOf(person) })
	}
	switch d := &e.Data; e.kind {
	case ApprovalGiven:
		given := approval{by: idOf(d.By), digest: idOf(d.Digest), roles: d.Roles}
		if d.Passkey != nil {
			given.key = idOf(d.Passkey.Key)
		}
		i.approvals = append(without(d.By), given)
	case ApprovalRevoked:
		i.approvals = without(d.Approver)
	case IntentRestored: // one attempt replaces all the history that the backup lacks, including approvals
		i.attempts, i.unapproved = max(i.attempts, d.Attempt), false
	}
}

// addSignedApproval verifies an approval's passkey signature and adds the approval to its chain. The signature is
// checked even if no gate relies on it, because the envelope shows it.
func addSignedApproval(e *chainEvent, i *chain) error {
	d, by := &e.Data, idOf(e.Data.By)
	err := d.Passkey.Verify(d.Digest, d.By, "")
	switch {
	case err != nil:
		return fault(BrokenChain, "the passkey's signature on the approval of %.60s by %.60s is not valid: %v", e.Subject, d.By, err)
	case i == nil:
		return nil
	case d.Passkey.Round < i.rounds[by]:
		return fault(BrokenChain, "the approval of %.60s by %.60s has the signature of an earlier one", e.Subject, d.By)
	case i.rounds == nil:
		i.rounds = map[id]int{}
	}
	i.rounds[by] = d.Passkey.Round + 1
	i.add(e)
	return nil
}

func (c *chainChecker) addGate(e *chainEvent, i *chain) error {
	broken := func(why string) error {
		return fault(BrokenChain, "attempt %d of %.60s passed the gate %s", e.Data.Attempt, e.Subject, why)
	}
	if i == nil {
		return broken("without a decision that admits it, or after it had closed")
	}
	i.attempts++
	switch {
	case e.Data.Attempt != i.attempts:
		return broken("out of sequence")
	case !c.live[i.grant]:
		return broken("without a live grant")
	case i.unapproved && !c.meetsQuorum(i, api.Quorum{Count: 1, Self: true}, e): // policy may have dropped the rule since
		return broken("without the approval that its decision required")
	case slices.ContainsFunc(e.Data.Quorums, func(q api.Quorum) bool { return !c.meetsQuorum(i, q, e) }):
		return broken("without the approvals of its digest that a rule requires")
	}
	i.unapproved = false
	return nil
}

// meetsQuorum reports whether the approvals of the gate's digest satisfy a quorum.
func (c *chainChecker) meetsQuorum(i *chain, q api.Quorum, gate *chainEvent) bool {
	for _, a := range i.approvals {
		if q.Passkey && (a.key == id{} || !c.receipts && !c.listed[listedPasskey{idOf(gate.Data.Release), a.by, a.key}]) {
			continue
		}
		hasRole := q.Role == "" || slices.Contains(a.roles, q.Role)
		mayApprove := a.by != i.agent && (q.Self || a.by != i.requestor)
		if a.digest == idOf(gate.Data.Digest) && hasRole && mayApprove {
			q.Count--
		}
	}
	return q.Count <= 0
}
