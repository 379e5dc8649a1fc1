package store

import "time"

// ConfigState is what the servers of one database tell each other about their --config files.
type ConfigState struct {
	// Reader identifies the process that read its file last. Any other running process sets Answered.
	Reader   string `json:"reader"`
	Answered bool   `json:"answered,omitzero"`
	// Replicated is true if two servers have run at once under the active release.
	Replicated bool `json:"replicated,omitzero"`
	// Modified is the modification time of the active release's files, if that is known.
	Modified time.Time `json:"modified,omitzero"`
	// Unpinned is true if the next file to be read is activated, however old it is.
	Unpinned bool `json:"unpinned,omitzero"`
}

const configSetting = "config"

// ConfigState returns the stored state, or the zero value, and locks it.
func (tx *ReadTx) ConfigState() (ConfigState, error) {
	tx.lock(configSetting)
	return jsonSetting[ConfigState](tx, configSetting)
}

// SetConfigState replaces the state. Lock it first, with [ReadTx.ConfigState].
func (tx *WriteTx) SetConfigState(s ConfigState) { tx.putJSONSetting(configSetting, s) }
