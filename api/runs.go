package api

import (
	"time"
)

// Versions say what made a proposal. They are the runtime's own word.
type Versions struct {
	Model   string `json:"model,omitempty" pattern:"^[!-~]*$" maxLength:"200"`
	Prompt  string `json:"prompt,omitempty" pattern:"^[!-~]*$" maxLength:"200" doc:"The version of the prompt, not its text."`
	Adapter string `json:"adapter,omitempty" pattern:"^[!-~]*$" maxLength:"200"`
}

// NewTurn opens a run's next turn. The first one begins the run.
type NewTurn struct {
	Versions
	Case    string `json:"case,omitempty" maxLength:"200" doc:"Narrows the catalogue to what its status allows. The default is the grant's."`
	Purpose string `json:"purpose,omitempty" maxLength:"200"`
}

// Turn is one step of a run, with what is offered in it.
type Turn struct {
	Run    string `json:"run"`
	Number int64  `json:"turn"`
	Digest string `json:"digest" doc:"Of the actions that are offered, with their contracts."`
	Catalogue
}

// Relation is how a candidate stands to its predecessor.
type Relation string

// The relations.
const (
	Equivalent Relation = "equivalent" // the same consequence and arguments, however spelled
	Narrowed   Relation = "narrowed"   // the same, but for less
	Branch     Relation = "branch"     // anything else; no approval or denial crosses it
)

// Lineage is a candidate's place in its run.
type Lineage struct {
	Run      string   `json:"run"`
	Turn     int64    `json:"turn,omitzero"`
	Offered  *bool    `json:"offered,omitempty" doc:"Whether its turn offered its action. Left out without a turn."`
	Parent   string   `json:"parent,omitempty" doc:"The candidate that it follows."`
	Relation Relation `json:"relation,omitempty" enum:"equivalent,narrowed,branch"`
	Repeats  int      `json:"repeats,omitzero" doc:"How often the same has been refused before, with nothing changed."`
	Warning  string   `json:"warning,omitempty"`
}

// The statuses of a run.
const (
	RunOpen    = "open"
	RunStopped = "stopped"
	RunClosed  = "closed"
)

// Run is one agent conversation. Its name is its requestor's own, so another runtime can take it up.
type Run struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Requestor string    `json:"requestor"`
	Status    string    `json:"status" enum:"open,stopped,closed"`
	Why       string    `json:"why,omitempty" doc:"Why it is not open."`
	Turns     int64     `json:"turns"`
	Steps     int64     `json:"steps" doc:"How many candidates it has."`
	BeganAt   time.Time `json:"began_at"`
}

// RunPage is one page of runs, newest first.
type RunPage struct {
	Runs []Run  `json:"runs"`
	Next string `json:"next,omitempty" doc:"Pass it as after= for the next page."`
}

// Step is one candidate of a run.
type Step struct {
	Candidate string    `json:"candidate"`
	Action    string    `json:"action,omitempty"`
	Agent     string    `json:"agent"`
	At        time.Time `json:"at"`
	Decision  Verdict   `json:"decision"`
	Reasons   []Code    `json:"reasons,omitempty"`
	Intent    string    `json:"intent,omitempty"`
	Duplicate bool      `json:"duplicate,omitzero"`
	Returned  bool      `json:"returned,omitzero" doc:"It is a read that gave its data."`
	Lineage
	Versions
}

// Account is what the record says of a run: its checkpoint while it is open, and its final account after.
type Account struct {
	Run
	Candidates []Step   `json:"candidates" doc:"Oldest first."`
	Intents    []Intent `json:"intents" doc:"As they stand now."`
	Text       string   `json:"text" doc:"The same in words, for a model or a person."`
}

// Batch is proposals that are decided one by one.
type Batch struct {
	ID        string     `json:"id" pattern:"^[!-~]+$" maxLength:"200" doc:"The same batch under the same id redoes nothing, and goes on where it was."`
	Proposals []Proposal `json:"proposals" minItems:"1" maxItems:"128"`
}

// Decisions answers a batch, in its order.
type Decisions struct {
	Decisions []Decision `json:"decisions"`
}
