package api

import (
	"encoding/json"
	"time"
)

// Manifest identifies a release and lists the digest of each of its parts.
type Manifest struct {
	ID         string              `json:"id"`
	Release    string              `json:"release" doc:"The digest of the whole compiled release."`
	Files      string              `json:"files" doc:"The digest of the release's files, ignoring comments and layout."`
	Contracts  map[string]string   `json:"contracts"`
	Connectors map[string]string   `json:"connectors"`
	Policy     string              `json:"policy" doc:"The digest of its rules and budgets."`
	Packs      map[string]string   `json:"packs,omitempty"`
	Versions   map[string][]string `json:"versions,omitempty" doc:"The model, prompt and adapter versions that the release declares."`
	Requires   Requirements        `json:"requires,omitzero"`
	Scenarios  *Played             `json:"scenarios,omitempty"`
	Doorsill   string              `json:"doorsill,omitempty" doc:"The version of the server that first stored the release and ran its scenarios. Version 0.1.0 omitted this."`
	By         string              `json:"by" doc:"Who pushed it, or workload:doorsill if a server read it from --config."`
	At         time.Time           `json:"at"`
}

// Requirements are the conditions that the active release sets for the release that replaces it.
type Requirements struct {
	Closed    bool   `json:"closed,omitzero" doc:"No release may be pushed."`
	Scenarios bool   `json:"scenarios,omitzero" doc:"The next release must have scenarios, and all of them must pass."`
	Approver  string `json:"approver,omitempty" doc:"The next release must be approved by someone with this role who did not push it."`
}

// Played is the result of running a release's scenarios on the server.
type Played struct {
	Digest     string   `json:"digest"`
	Passed     int      `json:"passed"`
	Failed     []string `json:"failed,omitempty" doc:"The names of the scenarios that failed."`
	Unproposed []string `json:"unproposed,omitempty" doc:"The actions that no scenario proposes."`
}

// Push is the request to upload a release to a server.
type Push struct {
	Files     json.RawMessage `json:"files" doc:"A list of {path, document}, with each YAML file converted to JSON. The main file comes first, and paths are relative to its folder."`
	Scenarios []ScenarioFile  `json:"scenarios,omitempty" maxItems:"1000"`
	Note      string          `json:"note,omitempty" maxLength:"2000"`
}

// ScenarioFile is one file of scenarios.
type ScenarioFile struct {
	Name string `json:"name" maxLength:"1024"`
	Text []byte `json:"text"`
}

// The values of [Release.Standing]. It is empty for any other release.
const (
	ReleaseActive   = "active"
	ReleaseShadow   = "shadow"
	ReleaseShare    = "share"
	ReleasePrevious = "previous"
)

// Release is a release that a server has stored.
type Release struct {
	Manifest Manifest `json:"manifest"`
	Note     string   `json:"note,omitempty"`
	Standing string   `json:"standing,omitempty" enum:"active,shadow,share,previous"`
	// Approvers lists the people whose approval of the release currently counts.
	Approvers []string `json:"approvers,omitempty"`
	Unmet     []string `json:"unmet,omitempty" doc:"The requirements that the release must still meet before it can govern."`
	// Signed and Source are omitted from lists.
	Signed string          `json:"signed,omitempty" doc:"The manifest as a signed note."`
	Source json.RawMessage `json:"source,omitempty" doc:"The release's files, and the actions of its packs."`
}

// ReleasePage is one page of releases, newest first.
type ReleasePage struct {
	Releases []Release `json:"releases"`
	Next     string    `json:"next,omitempty"`
}

// Rollout has the ids of the active release, the previous one and the one on trial.
type Rollout struct {
	Active string    `json:"active"`
	By     string    `json:"by"`
	Since  time.Time `json:"since"`
	// Commanded is true if a person activated the release. A server's release file then does not replace it.
	Commanded bool   `json:"commanded,omitzero"`
	Previous  string `json:"previous,omitempty" doc:"The release that a rollback returns to."`
	Trial     Trial  `json:"trial,omitzero"`
}

// Trial is a release that runs beside the active one, either as a shadow or as a canary for a share of the requestors.
type Trial struct {
	Release string    `json:"release"`
	Share   int       `json:"share,omitzero" doc:"The percentage of requestors that the release governs. If omitted, it is a shadow and governs none."`
	By      string    `json:"by"`
	Since   time.Time `json:"since"`
}

// ReleaseNote is the optional note on a release command.
type ReleaseNote struct {
	Note string `json:"note,omitempty" maxLength:"2000"`
}

// NewTrial is the request to start a trial of a release.
type NewTrial struct {
	ReleaseNote
	Share int `json:"share,omitzero" minimum:"0" maximum:"100" doc:"The percentage of requestors that the release is to govern. If omitted, it is a shadow and governs none."`
}

// TrialReport says where the release on trial differs from the active one.
type TrialReport struct {
	Rollout Rollout `json:"rollout"`
	// Same, Different and Undecided count the proposals that were compared. Skipped counts those that were not compared
	// because there was no time.
	Same      int64 `json:"same"`
	Different int64 `json:"different"`
	Undecided int64 `json:"undecided"`
	Skipped   int64 `json:"skipped"`
	Governed  int64 `json:"governed" doc:"How many of the compared proposals were governed by the release on trial."`
	// Findings groups the proposals that were decided differently or could not be decided, most frequent first.
	Findings []Finding `json:"findings"`
}

// Finding is one kind of difference between the decisions of the active release and the release on trial.
type Finding struct {
	Action string `json:"action,omitempty"`
	Active Ruled  `json:"active,omitzero"`
	Trial  Ruled  `json:"trial,omitzero"`
	// Request is true if the two releases would send different requests.
	Request   bool   `json:"request,omitzero"`
	Undecided string `json:"undecided,omitempty" doc:"Why the release that did not govern could not decide."`
	Count     int64  `json:"count"`
	Example   string `json:"example,omitempty" doc:"The intent or candidate of the latest such proposal."`
}

// Ruled summarises a decision. It omits the arguments, facts and messages.
type Ruled struct {
	Decision  Verdict  `json:"decision"`
	Duplicate bool     `json:"duplicate,omitzero"`
	Reasons   []Code   `json:"reasons,omitempty"`
	Rules     []string `json:"rules,omitempty" doc:"The policy rules that matched."`
	Quorums   []Quorum `json:"quorums,omitempty"`
}
