package api

import (
	"encoding/json"
	"time"
)

// The confidentiality classes of claims and clearances.
const (
	Public       = "public"
	Internal     = "internal"
	Confidential = "confidential"
	Restricted   = "restricted"
)

// Classes returns the confidentiality classes, from least to most confidential.
func Classes() []string { return []string{Public, Internal, Confidential, Restricted} }

// CaseUpdate creates a case or its next version. Omitted fields keep their values.
type CaseUpdate struct {
	Status  string          `json:"status" pattern:"^[\\w.-]+$" maxLength:"100" patternDescription:"a word" example:"approved"`
	Owner   string          `json:"owner,omitempty" example:"person:clerk"`
	Data    json.RawMessage `json:"data,omitzero" doc:"A JSON object that replaces the previous data."`
	Version *int64          `json:"version,omitempty" minimum:"0" doc:"The version that the case must currently have, or 0 if it must not exist yet."`
}

// Case is one version of a piece of business, such as a customer's application.
type Case struct {
	ID        string          `json:"id"`
	Version   int64           `json:"version"`
	Status    string          `json:"status"`
	Next      []string        `json:"next,omitzero" doc:"The statuses that the case may change to. Omitted if any status is allowed."`
	Owner     string          `json:"owner,omitempty"`
	Data      json.RawMessage `json:"data"`
	UpdatedBy string          `json:"updated_by"`
	UpdatedAt time.Time       `json:"updated_at"`
}

// CasePage is one page of cases, newest first.
type CasePage struct {
	Cases []Case `json:"cases"`
	Next  string `json:"next,omitempty" doc:"Pass this as after= to get the next page."`
}

// CaseFile is a case with its claims, intents and outputs. An agent receives a filtered copy, called a package, which
// has only what its grant and purpose allow it to see.
type CaseFile struct {
	Case
	Purpose        string          `json:"purpose,omitempty"`
	Claims         []CaseClaim     `json:"claims" doc:"An agent sees only the claims that a proposal may cite."`
	Contradictions []Contradiction `json:"contradictions"`
	Pending        []Intent        `json:"pending_approvals"`
	Open           []Intent        `json:"open_intents" doc:"Every other open intent, those in doubt included."`
	Effects        []Intent        `json:"effects" doc:"The latest 100 intents that are verified or reported, newest first."`
	Outputs        []Output        `json:"outputs,omitempty" doc:"The latest 100 outputs of agents. Agents do not see this field."`
	Text           string          `json:"text,omitempty" doc:"The same information as text, for a model."`
}

// Comparison lists the differences between two versions of a case.
type Comparison struct {
	From    int64        `json:"from"`
	To      int64        `json:"to"`
	Changes []Difference `json:"changes"`
}

// Difference is one changed field. Before or After is omitted if the field is absent from that version.
type Difference struct {
	Field  string          `json:"field"`
	Before json.RawMessage `json:"before,omitzero"`
	After  json.RawMessage `json:"after,omitzero"`
}

// NewClaim is the request to add a fact to a case. Set either Source and Content, or From.
type NewClaim struct {
	ID              string          `json:"id" pattern:"^[!-~]+$" maxLength:"200" patternDescription:"ASCII without spaces" example:"policy-44"`
	Kind            string          `json:"kind" pattern:"^[\\w.-]+$" maxLength:"128" patternDescription:"a word" example:"limits-policy"`
	About           string          `json:"about,omitempty" maxLength:"200" doc:"The claim's subject. Claims of one kind can contradict each other only if they have the same subject."`
	Source          string          `json:"source,omitempty" maxLength:"1000"`
	Content         json.RawMessage `json:"content,omitzero"`
	From            string          `json:"from,omitempty" pattern:"^[!-~]+$" maxLength:"200" doc:"The candidate id of a read, or the id of an output, to promote to a claim."`
	RetrievedAt     time.Time       `json:"retrieved_at,omitzero" doc:"When the fact was taken from its source. The default is now."`
	ValidFrom       time.Time       `json:"valid_from,omitzero" doc:"The default is now."`
	ValidUntil      time.Time       `json:"valid_until"`
	Purposes        []string        `json:"purposes" minItems:"1" maxItems:"100" doc:"The purposes that the claim may be used for, or * for any."`
	Confidentiality string          `json:"confidentiality,omitempty" enum:"public,internal,confidential,restricted" doc:"The default is internal."`
	Supersedes      string          `json:"supersedes,omitempty" pattern:"^[!-~]+$" maxLength:"200" doc:"The id of a claim of the same kind, which ends when this one takes effect."`
}

// CaseClaim is a stored claim. It is never edited, but a newer claim can supersede it.
type CaseClaim struct {
	NewClaim
	Digest       string    `json:"digest,omitempty" doc:"The digest of the content."`
	RecordedBy   string    `json:"recorded_by"`
	RecordedAt   time.Time `json:"recorded_at"`
	SupersededBy string    `json:"superseded_by,omitempty"`
	SupersededAt time.Time `json:"superseded_at,omitzero"`
	Withheld     bool      `json:"withheld,omitzero" doc:"True if the claim is above the grant's clearance. The agent may cite it, but cannot see its content."`
}

// Contradiction is a pair of claims in effect that have the same kind and subject, and disagree.
type Contradiction struct {
	Claims []string `json:"claims"`
	Fields []string `json:"fields,omitempty" doc:"The fields in which the claims disagree."`
}

// Citation is a claim that an intent depends on.
type Citation struct {
	ID             string   `json:"id"`
	Kind           string   `json:"kind"`
	Source         string   `json:"source"`
	Digest         string   `json:"digest"`
	ContradictedBy []string `json:"contradicted_by,omitempty"`
}

// Output is something that an agent produced for a case. It is not a claim until a person promotes it.
type Output struct {
	ID      string          `json:"id,omitempty" readOnly:"true"`
	Agent   string          `json:"agent,omitempty" readOnly:"true"`
	At      time.Time       `json:"at,omitzero" readOnly:"true"`
	Kind    string          `json:"kind" pattern:"^[\\w.-]+$" maxLength:"128" patternDescription:"a word" doc:"The kind of claim that the output is meant to become."`
	Purpose string          `json:"purpose,omitempty" maxLength:"200"`
	Content json.RawMessage `json:"content"`
}
