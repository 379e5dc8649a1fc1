package store

import (
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// ConfigState is what the servers of one database tell each other about their --config files.
type ConfigState struct {
	// Reader names the process that read its file last. Any other that runs sets Answered.
	Reader   string `json:"reader"`
	Answered bool   `json:"answered,omitzero"`
	// Replicated says that two servers have run at once under the active release.
	Replicated bool `json:"replicated,omitzero"`
	// Modified is the time of the files that the active release came from, if that is known.
	Modified time.Time `json:"modified,omitzero"`
	// Unpinned says that the next file to be read is activated, however old it is.
	Unpinned bool `json:"unpinned,omitzero"`
}

const configSetting = "config"

// ConfigState is the stored one, or the zero value. In a write, nobody else can change it.
func (tx *txn) ConfigState() ConfigState {
	tx.lock(configSetting)
	if text := tx.setting(configSetting); text != "" {
		return *decode[ConfigState](tx, []byte(text))
	}
	return ConfigState{}
}

// SetConfigState replaces it.
func (tx *txn) SetConfigState(s ConfigState) { tx.putSetting(configSetting, string(canon.Encode(s))) }
