package api

import (
	"encoding/json"
	"time"
)

// Search picks from the record. Every field that is set must hold.
type Search struct {
	// Principal is one who asked, proposed, approved, resolved, or executed as a worker.
	Principal string
	// Action may end in *.
	Action, Resource, Case string
	// Trace is a W3C trace id.
	Trace string
	// States are any of [Standings].
	States       []string
	Since, Until time.Time
}

// The standings of what made no intent and was not refused.
const (
	Read      = "read"      // an admitted read, or a read of state
	Duplicate = "duplicate" // it joined another requestor's intent
)

// Standings lists the states of intents, and what else can have come of a request.
func Standings() []string {
	all := []string{Read, Duplicate, string(Blocked), string(Paused), string(Conflict)}
	for _, state := range States() {
		all = append(all, string(state))
	}
	return all
}

// Story is an intent, a candidate that made none, or a read of state.
type Story struct {
	ID        string    `json:"id"`
	State     string    `json:"state" doc:"An intent's state, or else read, duplicate, blocked, paused or conflict."`
	Action    string    `json:"action,omitempty"`
	Requestor string    `json:"requestor"`
	Agent     string    `json:"agent"`
	At        time.Time `json:"at"`
	Summary   string    `json:"summary,omitempty"`
	Erased    bool      `json:"erased,omitzero"`
}

// StoryPage is one page of a search, newest first.
type StoryPage struct {
	Stories []Story `json:"stories"`
	Next    string  `json:"next,omitempty" doc:"Pass it as after= for the next page."`
}

// Feed is the next events of the log.
type Feed struct {
	Events []json.RawMessage `json:"events" doc:"CloudEvents without their content. The extension sequence is the cursor after each."`
	Next   string            `json:"next" doc:"Pass it as after= for what follows, now or later."`
}

// Checkpoint is the signed head of the log.
type Checkpoint struct {
	Checkpoint string `json:"checkpoint" doc:"A C2SP signed note."`
}

// VerifierKeys are the public keys that sign checkpoints, newest first.
type VerifierKeys struct {
	Keys []string `json:"keys"`
}

// Erasure names whose content is to go. It has one of ID, Case and Person.
type Erasure struct {
	ID     string `json:"id,omitempty" pattern:"^[!-~]+$" maxLength:"200" doc:"An intent, or any other id that a search gives."`
	Case   string `json:"case,omitempty" maxLength:"200"`
	Person string `json:"person,omitempty" pattern:"^[!-~]+$" maxLength:"300" doc:"All that this requestor asked for."`
	After  string `json:"after,omitempty" pattern:"^[0-9]{1,18}$" doc:"The next of the reply before."`
}

// Erased is what came of an [Erasure].
type Erased struct {
	Erased  []string `json:"erased"`
	Kept    []string `json:"kept" doc:"Intents that are open, hold a fence or are watched, and last the case, if one of them is open."`
	Lingers bool     `json:"lingers,omitzero" doc:"Another process is reading the SQLite file, which has copies until that ends."`
	Next    string   `json:"next,omitempty" doc:"There is more. Ask again with this as after."`
}
