package agent

import (
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/toolname"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/a2a"
	"github.com/doorsill/doorsill/internal/door/mcp"
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

func (r routes) mountMCP(d *door.Door[caller], handler *mcp.Handler) {
	d.Mount("/mcp", func(w http.ResponseWriter, request *http.Request, c caller) error {
		if err := c.checkActive(); err != nil && !isProposal(request) {
			return err
		}
		release := r.engine.Releases().Snapshot().ForRequestor(c.grant.Requestor)
		return handler.Serve(w, request, c.grant.ID, release, backend{r, d, c.grant})
	})
}

// isProposal reports whether an MCP request calls an action's tool. Such a request is accepted even from an inactive
// grant, so that its refusal is recorded.
func isProposal(r *http.Request) bool {
	var message struct {
		Method string `json:"method"`
		Params struct {
			Name string `json:"name"`
		} `json:"params"`
	}
	if r.Method != http.MethodPost {
		return false
	}
	err := json.Unmarshal(door.PeekBody(r), &message)
	return err == nil && message.Method == "tools/call" && !strings.HasPrefix(message.Params.Name, toolname.BuiltinPrefix)
}

func (r routes) mountA2A(d *door.Door[caller], formatter toolbox.Formatter) {
	tasks := &a2a.Door{
		Engine: r.engine, Config: d.Config, Formatter: formatter,
		DecodeProposal: door.Decoder[api.Proposal](d), PublicError: d.PublicError,
	}
	d.Mount(a2a.Path, func(w http.ResponseWriter, request *http.Request, c caller) error {
		return tasks.Serve(w, request, c.grant, c.checkActive())
	})
	d.MountAnonymous(a2a.CardPath, func(w http.ResponseWriter, request *http.Request, refused error) {
		if refused != nil {
			d.WriteError(w, request, refused)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(canon.Encode(tasks.Card(request))) // fails only if the caller has disconnected
	})
}
