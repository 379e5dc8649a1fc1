package replay

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// event holds the fields of a recorded event that a replay needs.
type event struct {
	Type    evidence.Type `json:"type"`
	Subject string        `json:"subject"`
	Time    time.Time     `json:"time"`
	Data    struct {
		Content   string `json:"content"`
		Candidate string `json:"candidate"`
		Release   string `json:"release"`
		Grant     string `json:"grant"`
		Requestor string `json:"requestor"`
		Agent     string `json:"agent"`
		Action    string `json:"action"`
		Undoes    string `json:"undoes"`
		Batch     string `json:"batch"`
		Redacted  bool   `json:"redacted"`
		api.Lineage
		api.Versions

		Decision  api.Verdict  `json:"decision"`
		Abridged  bool         `json:"abridged,omitzero"`
		Duplicate bool         `json:"duplicate"`
		Joins     string       `json:"joins"`
		Contract  string       `json:"contract"`
		Rules     []string     `json:"rules"`
		Quorums   []api.Quorum `json:"quorums"`
		Reasons   []api.Code   `json:"reasons"`
		State     api.State    `json:"state"`

		By       string              `json:"by"`
		Approver string              `json:"approver"`
		Roles    []string            `json:"roles"`
		Passkey  *evidence.Signature `json:"passkey,omitzero"`
		Name     string              `json:"name"`
		Status   string              `json:"status"`
		Attempt  int                 `json:"attempt"`
		Resume   bool                `json:"resume"`
		Delivery string              `json:"delivery"`
		Outcome  string              `json:"outcome"`
		Late     bool                `json:"late"`
		Forced   bool                `json:"forced"`
		Finding  contract.Finding    `json:"finding"`
	} `json:"data"`
	// Content is nil if the event has none, or if it has been erased.
	Content jsontext.Value `json:"content,omitzero"`

	position int64
	proposal api.Proposal     // set for a candidate
	details  *decisionContent // set for a decision
}

// decisionContent is the content of a decision.made event.
type decisionContent struct {
	contract.State
	Args      canon.Object          `json:"args"`
	Resources []string              `json:"resources"`
	Summary   string                `json:"summary"`
	Reasons   []string              `json:"reasons"`
	Grounds   kernel.DecisionInputs `json:"grounds"`
}

func decode(entry evidence.Entry) (*event, error) {
	if entry.Proof != nil {
		return nil, errors.New("these are the receipts of one intent, and a replay needs the whole export")
	}
	e := &event{position: entry.Position}
	err := json.Unmarshal(entry.Event, e, jsontext.AllowDuplicateNames(true)) // the verifier has already checked
	e.Type = evidence.Type(strings.TrimSuffix(strings.TrimPrefix(string(e.Type), "doorsill."), ".v1"))
	e.Content = jsontext.Value(entry.Content)
	if err == nil {
		err = e.unpack()
	}
	if err != nil {
		return nil, fmt.Errorf("the event at position %d cannot be read: %w", entry.Position, err)
	}
	return e, nil
}

// unpack decodes the content of a candidate or a decision.
func (e *event) unpack() (err error) {
	switch e.Type {
	case evidence.CandidateRecorded:
		var content struct {
			Proposal api.Proposal `json:"proposal"`
			Args     string       `json:"args"`
		}
		err = e.read(&content)
		e.proposal, e.proposal.Args = content.Proposal, []byte(content.Args)
	case evidence.DecisionMade:
		e.details = new(decisionContent)
		err = e.read(e.details)
	}
	return err
}

func (e *event) erased() bool { return e.Content == nil && e.Data.Content != "" }

// read decodes the event's content, if it has any.
func (e *event) read(into any) error {
	if e.Content == nil {
		return nil
	}
	return canon.Decode(e.Content, into)
}
