package agent

import (
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/doorsill/doorsill/internal/base/toolname"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/mcp"
)

func (r routes) mountMCP(d *door.Door[caller], handler *mcp.Handler) {
	d.Mount("/mcp", func(w http.ResponseWriter, request *http.Request, c caller) error {
		if c.lapsed != nil && !proposes(request) {
			return door.Refused(http.StatusUnauthorized, c.lapsed)
		}
		return handler.Serve(w, request, c.grant.ID, r.Releases().Snapshot().ForRequestor(c.grant.Requestor), boundary{r, d, c.grant})
	})
}

// proposes reports whether a request is a proposal, which even a lapsed grant may have refused on the record.
func proposes(r *http.Request) bool {
	var message struct {
		Method string `json:"method"`
		Params struct {
			Name string `json:"name"`
		} `json:"params"`
	}
	return r.Method == http.MethodPost && json.Unmarshal(door.Peek(r), &message) == nil && message.Method == "tools/call" && !strings.HasPrefix(message.Params.Name, toolname.BuiltinPrefix)
}
