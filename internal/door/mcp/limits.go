package mcp

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/door"
)

const (
	// MaxAccountSessions is how many sessions the grants that count as one credential divide among them. Each may have two.
	MaxAccountSessions = 256
	// MaxMessages is how many messages one JSON-RPC batch may have. The revisions before 2025-06-18 allow those.
	MaxMessages = 128
)

// chargeBatch counts each message of a JSON-RPC batch as a request, since the SDK runs them all at once.
func chargeBatch(r *http.Request) error {
	body, caller := door.PeekBody(r), ratelimit.CallerFrom(r.Context())
	var messages []json.RawMessage
	if caller == nil || !bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) || json.NewDecoder(bytes.NewReader(body)).Decode(&messages) != nil {
		return nil
	}
	if len(messages) > MaxMessages {
		return door.Problem(http.StatusRequestEntityTooLarge, "a JSON-RPC batch may have %d messages, and this has %d", MaxMessages, len(messages))
	}
	return caller.Charge(max(len(messages)-1, 0))
}

// trimGreeting drops what a client says of itself and the door has no use for, since a session keeps it to its end.
func trimGreeting(request sdk.Request) {
	params, is := request.GetParams().(*sdk.InitializeParams)
	if !is || params == nil {
		return
	}
	const longest = 100
	params.Meta, params.ClientInfo = nil, &sdk.Implementation{}
	params.ProtocolVersion = strings.Clone(params.ProtocolVersion[:min(len(params.ProtocolVersion), longest)])
	if params.Capabilities != nil {
		params.Capabilities.Experimental, params.Capabilities.Extensions = nil, nil
	}
}

// sessionsOf is how many sessions a grant may keep.
func (h *Handler) sessionsOf(v *visited) int {
	grants := 0
	h.each(func(other *visited) {
		if other.account == v.account {
			grants++
		}
	})
	return min(max(MaxAccountSessions/max(grants, 1), 2), MaxSessions)
}

// idlest is the grant that has gone unused the longest, of the credential that has the most. The caller holds the lock.
func (h *Handler) idlest() (grant string) {
	grants := map[string]int{}
	for _, v := range h.doors {
		grants[v.account]++
	}
	var idlest *visited
	for id, v := range h.doors {
		if idlest == nil || grants[v.account] > grants[idlest.account] || grants[v.account] == grants[idlest.account] && v.used.Before(idlest.used) {
			grant, idlest = id, v
		}
	}
	return grant
}
