package api

import (
	"encoding/json"
	"time"
)

// The classes of confidentiality.
const (
	Public       = "public"
	Internal     = "internal"
	Confidential = "confidential"
	Restricted   = "restricted"
)

// Classes lists them, from the least confidential.
func Classes() []string { return []string{Public, Internal, Confidential, Restricted} }

// CaseUpdate makes a case, or its next version. What it leaves out stays as it was.
type CaseUpdate struct {
	Status  string          `json:"status" pattern:"^[\\w.-]+$" maxLength:"100" patternDescription:"a word" example:"approved"`
	Owner   string          `json:"owner,omitempty" example:"person:clerk"`
	Data    json.RawMessage `json:"data,omitzero" doc:"An object, which replaces the one before."`
	Version *int64          `json:"version,omitempty" minimum:"0" doc:"The version that is expected, or 0 if the case must be new."`
}

// Case is one version of the record of a piece of business.
type Case struct {
	ID        string          `json:"id"`
	Version   int64           `json:"version"`
	Status    string          `json:"status"`
	Next      []string        `json:"next,omitzero" doc:"The statuses that may follow. Left out if any may."`
	Owner     string          `json:"owner,omitempty"`
	Data      json.RawMessage `json:"data"`
	UpdatedBy string          `json:"updated_by"`
	UpdatedAt time.Time       `json:"updated_at"`
}

// CasePage is one page of cases, newest first.
type CasePage struct {
	Cases []Case `json:"cases"`
	Next  string `json:"next,omitempty" doc:"Pass it as after= for the next page."`
}

// CaseFile is a case with all that belongs to it. An agent gets it as a package,
// which has only what its grant and purpose entitle it to.
type CaseFile struct {
	Case
	Purpose        string          `json:"purpose,omitempty"`
	Claims         []CaseClaim     `json:"claims" doc:"In a package, only those that a proposal may cite."`
	Contradictions []Contradiction `json:"contradictions"`
	Pending        []Intent        `json:"pending_approvals"`
	Open           []Intent        `json:"open_intents" doc:"Every other open intent, those in doubt included."`
	Effects        []Intent        `json:"effects" doc:"The latest 100 that are verified or reported, newest first."`
	Outputs        []Output        `json:"outputs,omitempty" doc:"The latest 100 that agents have offered. A package has none."`
	Text           string          `json:"text,omitempty" doc:"The package in words, for a model."`
}

// Comparison is how two versions of a case differ.
type Comparison struct {
	From    int64        `json:"from"`
	To      int64        `json:"to"`
	Changes []Difference `json:"changes"`
}

// Difference is one field with two values. One that is left out was not there.
type Difference struct {
	Field  string          `json:"field"`
	Before json.RawMessage `json:"before,omitzero"`
	After  json.RawMessage `json:"after,omitzero"`
}

// NewClaim is a fact to add to a case. It has Source and Content, or else From.
type NewClaim struct {
	ID              string          `json:"id" pattern:"^[!-~]+$" maxLength:"200" patternDescription:"ASCII without spaces" example:"policy-44"`
	Kind            string          `json:"kind" pattern:"^[\\w.-]+$" maxLength:"128" patternDescription:"a word" example:"limits-policy"`
	About           string          `json:"about,omitempty" maxLength:"200" doc:"Claims of one kind contradict each other only if they are about the same thing."`
	Source          string          `json:"source,omitempty" maxLength:"1000"`
	Content         json.RawMessage `json:"content,omitzero"`
	From            string          `json:"from,omitempty" pattern:"^[!-~]+$" maxLength:"200" doc:"Promotes the read with this candidate, or the output with this id."`
	RetrievedAt     time.Time       `json:"retrieved_at,omitzero" doc:"When it was taken from its source. The default is now."`
	ValidFrom       time.Time       `json:"valid_from,omitzero" doc:"The default is now."`
	ValidUntil      time.Time       `json:"valid_until"`
	Purposes        []string        `json:"purposes" minItems:"1" maxItems:"100" doc:"The purposes that it may be used for, or * for any."`
	Confidentiality string          `json:"confidentiality,omitempty" enum:"public,internal,confidential,restricted" doc:"The default is internal."`
	Supersedes      string          `json:"supersedes,omitempty" pattern:"^[!-~]+$" maxLength:"200" doc:"A claim of the same kind, which ends when this one takes effect."`
}

// CaseClaim is a governed fact of a case. Nothing of it changes, but that it may be superseded.
type CaseClaim struct {
	NewClaim
	Digest       string    `json:"digest,omitempty" doc:"Of its content."`
	RecordedBy   string    `json:"recorded_by"`
	RecordedAt   time.Time `json:"recorded_at"`
	SupersededBy string    `json:"superseded_by,omitempty"`
	SupersededAt time.Time `json:"superseded_at,omitzero"`
	Withheld     bool      `json:"withheld,omitzero" doc:"It is above the grant's clearance. It may be cited, and its content is not shown."`
}

// Contradiction is two claims in effect, of one kind and about one thing, that disagree.
type Contradiction struct {
	Claims []string `json:"claims"`
	Fields []string `json:"fields,omitempty" doc:"Where they disagree."`
}

// Citation is a claim that an intent rests on.
type Citation struct {
	ID             string   `json:"id"`
	Kind           string   `json:"kind"`
	Source         string   `json:"source"`
	Digest         string   `json:"digest"`
	ContradictedBy []string `json:"contradicted_by,omitempty"`
}

// Output is something that an agent has made. It is no claim until a person promotes it.
type Output struct {
	ID      string          `json:"id,omitempty" readOnly:"true"`
	Agent   string          `json:"agent,omitempty" readOnly:"true"`
	At      time.Time       `json:"at,omitzero" readOnly:"true"`
	Kind    string          `json:"kind" pattern:"^[\\w.-]+$" maxLength:"128" patternDescription:"a word" doc:"The kind of claim that it is meant to become."`
	Purpose string          `json:"purpose,omitempty" maxLength:"200"`
	Content json.RawMessage `json:"content"`
}
