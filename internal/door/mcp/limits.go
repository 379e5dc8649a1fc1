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
	// maxSharedSessions is the number of sessions that the grants with one rate limit key divide among them. Each grant
	// may always have two.
	maxSharedSessions = 256
	// maxBatchMessages limits the messages in one JSON-RPC batch. Protocol revisions before 2025-06-18 allow batches.
	maxBatchMessages = 128
)

// chargeBatch charges each message of a JSON-RPC batch to the caller's limits, because the SDK runs them all
// concurrently.
func chargeBatch(r *http.Request) error {
	body, caller := door.PeekBody(r), ratelimit.CallerFrom(r.Context())
	if caller == nil || !bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		return nil
	}
	var messages []json.RawMessage
	_ = json.NewDecoder(bytes.NewReader(body)).Decode(&messages) // on failure it is empty, and the SDK rejects the body
	if len(messages) == 0 {
		return nil
	}
	if len(messages) > maxBatchMessages {
		return door.Problem(http.StatusRequestEntityTooLarge, "a JSON-RPC batch may have %d messages, and this has %d",
			maxBatchMessages, len(messages))
	}
	return caller.Charge(len(messages) - 1)
}

// trimInitialize drops the unused fields of an initialize request, because a session keeps that request in memory until
// it ends.
func trimInitialize(request sdk.Request) {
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

// sessionLimit returns how many sessions a grant may keep.
func (h *Handler) sessionLimit(v *grantDoor) int {
	grants := 0
	h.each(func(other *grantDoor) {
		if other.limitKey == v.limitKey {
			grants++
		}
	})
	return min(max(maxSharedSessions/max(grants, 1), 2), MaxSessions)
}

// idlest returns the grant to evict: the least recently used one of the rate limit key that has the most grants. The
// caller must hold h.mu.
func (h *Handler) idlest() (grant string) {
	grants := map[string]int{}
	for _, v := range h.doors {
		grants[v.limitKey]++
	}
	var idlest *grantDoor
	for id, v := range h.doors {
		if idlest == nil || grants[v.limitKey] > grants[idlest.limitKey] ||
			grants[v.limitKey] == grants[idlest.limitKey] && v.lastUsed.Before(idlest.lastUsed) {
			grant, idlest = id, v
		}
	}
	return grant
}
