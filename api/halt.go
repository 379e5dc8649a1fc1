package api

import (
	"time"
)

// Everything is the Connector of a [Halt] that applies to all connectors.
const Everything = "*"

// HaltRequest stops or resumes sending.
type HaltRequest struct {
	Connector string    `json:"connector,omitempty" pattern:"^[!-~]+$" maxLength:"200" doc:"The default is every connector."`
	Note      string    `json:"note,omitempty" maxLength:"1000" doc:"The reason for the halt. Agents whose proposals are paused can read it."`
	At        time.Time `json:"at,omitzero" doc:"For a resume, the time of the halt that you mean to lift. A later halt is then not lifted."`
}

// Halt stops a connector from sending changes. Reads and readbacks continue.
type Halt struct {
	Connector string    `json:"connector" doc:"A connector's name, or * for all."`
	By        string    `json:"by"`
	At        time.Time `json:"at"`
	Note      string    `json:"note,omitempty"`
}

// Halts lists the active halts.
type Halts struct {
	Halts []Halt `json:"halts"`
}
