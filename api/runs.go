package api

import (
	"time"
)

// Versions identify the model, prompt and adapter that produced a proposal. The runtime reports them, and Doorsill
// cannot verify them.
type Versions struct {
	Model   string `json:"model,omitempty" pattern:"^[!-~]*$" maxLength:"200"`
	Prompt  string `json:"prompt,omitempty" pattern:"^[!-~]*$" maxLength:"200" doc:"The version of the prompt, not its text."`
	Adapter string `json:"adapter,omitempty" pattern:"^[!-~]*$" maxLength:"200"`
}

// NewTurn opens a run's next turn. The first one begins the run.
type NewTurn struct {
	Versions
	Case    string `json:"case,omitempty" maxLength:"200" doc:"Limits the catalogue to the actions that this case's status allows. The default is the grant's case."`
	Purpose string `json:"purpose,omitempty" maxLength:"200"`
}

// Turn is one step of a run, with the actions that are offered in it.
type Turn struct {
	Run    string `json:"run"`
	Number int64  `json:"turn"`
	Digest string `json:"digest" doc:"The digest of the offered actions and their contracts."`
	Catalogue
}

// Relation says how a candidate compares with its parent in the run.
type Relation string

// The relations between a candidate and its parent.
const (
	Equivalent Relation = "equivalent" // the same consequence and the same normalised arguments
	Narrowed   Relation = "narrowed"   // the same action with narrower arguments, such as a lower amount
	Branch     Relation = "branch"     // anything else; the parent's approval or rejection does not carry over
)

// Lineage links a candidate to its run, its turn and the candidate before it.
type Lineage struct {
	Run      string   `json:"run"`
	Turn     int64    `json:"turn,omitzero"`
	Offered  *bool    `json:"offered,omitempty" doc:"Whether the turn offered the action. Omitted if there is no turn."`
	Parent   string   `json:"parent,omitempty" doc:"The earlier candidate that this one follows."`
	Relation Relation `json:"relation,omitempty" enum:"equivalent,narrowed,branch"`
	Repeats  int      `json:"repeats,omitzero" doc:"How many times the same proposal has already been refused, with nothing changed in between."`
	Warning  string   `json:"warning,omitempty"`
}

// The statuses of a run.
const (
	RunOpen    = "open"
	RunStopped = "stopped"
	RunClosed  = "closed"
)

// Run is one agent conversation. Its name is scoped to the requestor, so another runtime of that requestor can continue
// it.
type Run struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Requestor string    `json:"requestor"`
	Status    string    `json:"status" enum:"open,stopped,closed"`
	Why       string    `json:"why,omitempty" doc:"Why the run was stopped or closed."`
	Turns     int64     `json:"turns"`
	Steps     int64     `json:"steps" doc:"The number of candidates in the run."`
	BeganAt   time.Time `json:"began_at"`
}

// RunPage is one page of runs, newest first.
type RunPage struct {
	Runs []Run  `json:"runs"`
	Next string `json:"next,omitempty" doc:"Pass this as after= to get the next page."`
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
	Returned  bool      `json:"returned,omitzero" doc:"True for a read that returned its data."`
	Lineage
	Versions
}

// Account summarises a run from the record. It is a checkpoint while the run is open, and the final summary after it
// ends.
type Account struct {
	Run
	Candidates []Step   `json:"candidates" doc:"Oldest first."`
	Intents    []Intent `json:"intents" doc:"The run's intents, in their current states."`
	Text       string   `json:"text" doc:"The same information as text, for a model or a person."`
}

// Batch is a list of proposals that are decided one at a time.
type Batch struct {
	ID        string     `json:"id" pattern:"^[!-~]+$" maxLength:"200" doc:"Sending the same batch with the same id repeats nothing, and continues where the batch stopped."`
	Proposals []Proposal `json:"proposals" minItems:"1" maxItems:"128"`
}

// Decisions has one decision for each proposal of a batch, in the same order.
type Decisions struct {
	Decisions []Decision `json:"decisions"`
}
