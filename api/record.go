package api

import (
	"encoding/json"
	"time"
)

// Search is a filter over the record. A result must match every field that is set.
type Search struct {
	// Principal matches a requestor, an agent, a worker, or a person who approved, rejected, resolved or cancelled.
	Principal string
	// Action may end in *.
	Action, Resource, Case string
	// Trace is a W3C trace id.
	Trace string
	// States matches any of the given values, which come from [Standings].
	States       []string
	Since, Until time.Time
}

// The search states of a request that was not refused and created no intent.
const (
	Read      = "read"      // an admitted read action, or a state read
	Duplicate = "duplicate" // a proposal that joined another requestor's intent
)

// Standings returns the valid values of [Search.States]: the states of intents, and the outcomes of requests that
// created no intent.
func Standings() []string {
	all := []string{Read, Duplicate, string(Blocked), string(Paused), string(Conflict)}
	for _, state := range States() {
		all = append(all, string(state))
	}
	return all
}

// Story is one search result: an intent, a candidate that created no intent, or a state read.
type Story struct {
	ID        string    `json:"id"`
	State     string    `json:"state" doc:"The intent's state or, without an intent, one of read, duplicate, blocked, paused and conflict."`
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
	Next    string  `json:"next,omitempty" doc:"Pass this as after= to get the next page."`
}

// Feed is one page of the log's events, oldest first.
type Feed struct {
	Events []json.RawMessage `json:"events" doc:"CloudEvents without their content. The sequence extension of each is the cursor that follows it."`
	Next   string            `json:"next" doc:"Pass this as after= to get the following events, now or later."`
}

// Checkpoint is the signed head of the log.
type Checkpoint struct {
	Checkpoint string `json:"checkpoint" doc:"A C2SP signed note."`
}

// VerifierKeys are the public keys that sign checkpoints, newest first.
type VerifierKeys struct {
	Keys []string `json:"keys"`
}

// Erasure selects the content to erase. Set exactly one of ID, Case and Person.
type Erasure struct {
	ID     string `json:"id,omitempty" pattern:"^[!-~]+$" maxLength:"200" doc:"The id of an intent, or any other id that a search returns."`
	Case   string `json:"case,omitempty" maxLength:"200"`
	Person string `json:"person,omitempty" pattern:"^[!-~]+$" maxLength:"300" doc:"A requestor. Everything that was requested on their behalf is erased."`
	After  string `json:"after,omitempty" pattern:"^[0-9]{1,18}$" doc:"The value of next in the previous reply."`
}

// Erased is the result of an [Erasure].
type Erased struct {
	Erased  []string `json:"erased"`
	Kept    []string `json:"kept" doc:"The intents that cannot be erased yet because they are open, hold a fence or are within watch_for. If one of them is open, the case is listed last."`
	Lingers bool     `json:"lingers,omitzero" doc:"True if another process is reading the SQLite file. Copies of the content remain in the file until it finishes."`
	Next    string   `json:"next,omitempty" doc:"Set if there is more to erase. Repeat the request with this as after."`
}
