package server

import (
	"log/slog"
	"time"

	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/a2a"
	"github.com/doorsill/doorsill/internal/connector/command"
	"github.com/doorsill/doorsill/internal/connector/external"
	"github.com/doorsill/doorsill/internal/connector/git"
	"github.com/doorsill/doorsill/internal/connector/hook"
	httpconnector "github.com/doorsill/doorsill/internal/connector/http"
	mcpconnector "github.com/doorsill/doorsill/internal/connector/mcp"
	sqlconnector "github.com/doorsill/doorsill/internal/connector/sql"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/schema"
)

// DefaultRate is the default rate limit for each credential, in requests per second.
const DefaultRate = 5000

// StopTimeout is how long a shutdown should wait for sends in progress. It is longer than a connector's default
// timeout.
const StopTimeout = 35 * time.Second

// Config configures a server.
type Config struct {
	// Release is the path of doorsill.yaml, and Data that of the data folder.
	Release, Data string
	// Database is a postgres:// URL, or empty for SQLite in the data folder.
	Database string
	// SigningKey is the path of the key file, or empty for the one in the data folder.
	SigningKey string
	// Listen has the address of each door. Port 0 picks a free port.
	Listen Doors
	// TLSCert and TLSKey are PEM files. If they are set, every door uses HTTPS.
	TLSCert, TLSKey string
	Rate            int
	// Hold is how long a call at /mcp waits for its intent to close.
	Hold time.Duration
	// OverrideConnector is passed to [release.Options]. If it is set, a missing environment
	// variable disables only the connector that needs it.
	OverrideConnector func(file, name string) connector.Connector
	// UpgradeFile is passed to [release.Options] as Upgrade. Set it to toolset.Upgrade if the release
	// may include a file that an earlier version generated from an MCP server.
	UpgradeFile func(path string, text []byte, options release.Options) []byte
	// Environ is the environment that the release's expressions see as env.
	Environ []string
	Version string
	Log     *slog.Logger
}

// Doors holds an address or a URL for each door.
type Doors struct {
	Agent    string `json:"agent"`
	Worker   string `json:"worker"`
	Operator string `json:"operator"`
	// Metrics serves /metrics without authentication. It is opened only if it has an address.
	Metrics string `json:"metrics,omitempty"`
}

// ReleaseOptions returns the options that load a release with the built-in kinds of connector.
func ReleaseOptions(children mcpconnector.Options) release.Options {
	schemas := mcpconnector.Schemas{SortSets: schema.SortSets, Defaults: schema.Defaults}
	return release.Options{
		Kinds: []*connector.Kind{
			httpconnector.Kind, mcpconnector.New(children, schemas), a2a.Kind, sqlconnector.New(expr.Resume),
			git.New(children.Log), command.Kind, external.Kind,
		},
		NotifyKinds: hook.Kinds,
		Environ:     children.Environ,
	}
}
