package evidence

import (
	"crypto/sha256"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/doorsill/doorsill/api"
)

// link is as much of an event as a chain needs. None of it is content, so erasure breaks no chain.
type link struct {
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

func parseLink(stored []byte) (e *link, err error) {
	e = new(link)
	// Reading the line has refused duplicate names, and to look for them again is slow.
	err = json.Unmarshal(stored, e, jsontext.AllowDuplicateNames(true))
	if err == nil {
		e.kind, err = parseType(e.Type)
	}
	return e, err
}

// id stands for an id of any length.
type id [16]byte

func idOf(text string) id {
	sum := sha256.Sum256([]byte(text))
	return id(sum[:])
}

// chains follows every intent. Of one that has closed it keeps only a count.
type chains struct {
	proposed map[id]proposer // the candidates that wait for their decision
	open     map[id]*chain
	closed   map[id]int  // the attempts of each
	live     map[id]bool // whether each grant is not revoked
	lacking  map[id]int64
	listed   map[listing]bool
	excerpt  bool // it is receipts, which have no release
}

// listing says that a release lists a passkey for a person.
type listing struct{ release, person, key id }

type proposer struct{ subject, requestor, agent, grant id }

type chain struct {
	proposer
	attempts   int
	unapproved bool // its decision asked for a person, and no gate has shown one yet
	approvals  []approval
	rounds     map[id]int // the least that each person's next signature may have
}

type approval struct {
	by, digest id
	roles      []string
	key        id // zero unless a passkey signed it
}

func newChains() *chains {
	return &chains{map[id]proposer{}, map[id]*chain{}, map[id]int{}, map[id]bool{}, map[id]int64{}, map[listing]bool{}, false}
}

// lacksContent notes the first line of a subject that an erasure has yet to explain.
func (c *chains) lacksContent(e *link, line int64) {
	if subject := idOf(e.Subject); c.lacking[subject] == 0 {
		c.lacking[subject] = line
	}
}

func (c *chains) unexplained() (first error) {
	least := int64(0)
	for _, line := range c.lacking {
		if least == 0 || line < least {
			least, first = line, at(fault(ContentRemoved, "the content of this event is gone, and no erasure of it is on record"), line)
		}
	}
	return first
}

func (c *chains) follow(e *link) (err error) {
	subject, d := idOf(e.Subject), &e.Data
	switch i := c.open[subject]; {
	case e.kind == ContentErased:
		delete(c.lacking, subject)
	case e.kind == GrantIssued || e.kind == GrantRevoked:
		_, known := c.live[subject] // nothing brings a grant back
		c.live[subject] = e.kind == GrantIssued && !known
	case e.kind == ReleaseActivated, e.kind == TrialBegan:
		for person, keys := range d.Passkeys {
			for _, key := range keys {
				c.listed[listing{subject, idOf(person), idOf(key)}] = true
			}
		}
	case e.kind == ApprovalGiven && d.Passkey != nil:
		err = signedApproval(e, i)
	case e.kind == CandidateRecorded:
		c.proposed[idOf(d.Candidate)] = proposer{subject, idOf(d.Requestor), idOf(d.Agent), idOf(d.Grant)}
	case e.kind == DecisionMade:
		err = c.decided(e, subject)
	case e.kind == GatePassed:
		err = c.gated(e, i)
	case e.kind == AttemptReported && (d.Attempt < 1 || d.Attempt > c.closed[subject] && (i == nil || d.Attempt > i.attempts)):
		err = fault(BrokenChain, "attempt %d of %.60s is reported, and never passed the gate", d.Attempt, e.Subject)
	case i != nil:
		i.follow(e)
	}
	if i := c.open[subject]; i != nil && d.State != "" && !d.State.Open() {
		c.closed[subject] = i.attempts
		delete(c.open, subject)
	}
	return err
}

func (c *chains) decided(e *link, subject id) error {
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

func (i *chain) follow(e *link) {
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
	case IntentRestored: // one attempt stands for all that the backup forgot, approvals included
		i.attempts, i.unapproved = max(i.attempts, d.Attempt), false
	}
}

// signedApproval is checked whether or not a gate comes to rest on it, since the envelope shows it.
func signedApproval(e *link, i *chain) error {
	d, by := &e.Data, idOf(e.Data.By)
	err := d.Passkey.Verify(d.Digest, d.By, "")
	switch {
	case err != nil:
		return fault(BrokenChain, "the passkey's signature on the approval of %.60s by %.60s is not good: %v", e.Subject, d.By, err)
	case i == nil:
		return nil
	case d.Passkey.Round < i.rounds[by]:
		return fault(BrokenChain, "the approval of %.60s by %.60s has the signature of an earlier one", e.Subject, d.By)
	case i.rounds == nil:
		i.rounds = map[id]int{}
	}
	i.rounds[by] = d.Passkey.Round + 1
	i.follow(e)
	return nil
}

func (c *chains) gated(e *link, i *chain) error {
	broken := func(why string) error {
		return fault(BrokenChain, "attempt %d of %.60s passed the gate %s", e.Data.Attempt, e.Subject, why)
	}
	if i == nil {
		return broken("without a decision that admits it, or after it had closed")
	}
	i.attempts++
	switch {
	case e.Data.Attempt != i.attempts:
		return broken("out of turn")
	case !c.live[i.grant]:
		return broken("without a live grant")
	case i.unapproved && !c.meets(i, api.Quorum{Count: 1, Self: true}, e): // policy may have dropped the rule since
		return broken("without the approval that its decision asked for")
	case slices.ContainsFunc(e.Data.Quorums, func(q api.Quorum) bool { return !c.meets(i, q, e) }):
		return broken("without the approvals of its digest that a rule asks for")
	}
	i.unapproved = false
	return nil
}

func (c *chains) meets(i *chain, q api.Quorum, gate *link) bool {
	for _, a := range i.approvals {
		if q.Passkey && (a.key == id{} || !c.excerpt && !c.listed[listing{idOf(gate.Data.Release), a.by, a.key}]) {
			continue
		}
		if a.digest == idOf(gate.Data.Digest) && (q.Role == "" || slices.Contains(a.roles, q.Role)) && a.by != i.agent && (q.Self || a.by != i.requestor) {
			q.Count--
		}
	}
	return q.Count <= 0
}
