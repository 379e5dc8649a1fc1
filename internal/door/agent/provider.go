package agent

import (
	"context"
	"net/http"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/provider"
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

// ToolFormat is the query parameter of a route that returns a catalogue. It is exported because huma ignores unexported
// embedded structs.
type ToolFormat struct {
	Format api.Format `query:"format" enum:"openai-chat,openai-responses,anthropic,gemini" doc:"Adds tool definitions in this provider's format."`
}

type toolCallsInput struct {
	Format      api.Format `query:"format" required:"true" enum:"openai-chat,openai-responses,anthropic,gemini"`
	Run         string     `query:"run" pattern:"^[\\w.:-]*$" maxLength:"128" patternDescription:"a name of letters, digits and _.:-"`
	Turn        int64      `query:"turn" minimum:"1"`
	Case        string     `query:"case" maxLength:"200"`
	CaseVersion int64      `query:"case_version" minimum:"1"`
	Purpose     string     `query:"purpose" maxLength:"200"`
	Prompt      string     `query:"prompt" pattern:"^[!-~]*$" maxLength:"200" doc:"The version of the prompt."`
	Adapter     string     `query:"adapter" pattern:"^[!-~]*$" maxLength:"200"`
	MaxData     int        `query:"max_data" minimum:"256" maximum:"1048576" default:"32768" doc:"The maximum number of bytes of data in one result."`
	Wait        door.Wait  `query:"wait" default:"20s" doc:"How long to wait for all the calls; at most 2m."`
	Key         string     `header:"Idempotency-Key" pattern:"^[ -~]+$" maxLength:"255" patternDescription:"up to 255 ASCII characters" doc:"The default is derived from the reply, if the reply has an id."`
	RawBody     []byte     `contentType:"*/*" doc:"The provider's unmodified reply: JSON, an event stream, or a JSON list of its events."`
}

func (r routes) mountProvider(d *door.Door[caller], formatter toolbox.Formatter) {
	route := d.Route("POST /v0/tool-calls", "tool-calls", "Submit a model's reply, and get the results of its tool calls").
		WithSync().WithMaxBody(provider.MaxReply)
	statuses := map[string]string{"422": "No call could be taken from the reply. The failure field says why."}
	door.HandleWithStatus(route, statuses, func(ctx context.Context, c caller, in *toolCallsInput) (api.ToolResults, int, error) {
		request := provider.Request{
			Engine: r.engine, Grant: c.grant, InactiveErr: d.PublicError(c.checkActive()),
			Backend: backend{r, d, c.grant}, Formatter: formatter, Format: in.Format,
			Key: strings.Trim(in.Key, `"`), Wait: in.Wait.Duration, MaxData: in.MaxData,
			Context: api.Proposal{
				Run: in.Run, Turn: in.Turn, Case: in.Case, CaseVersion: in.CaseVersion, Purpose: in.Purpose,
				Versions: api.Versions{Prompt: in.Prompt, Adapter: in.Adapter},
			},
		}
		results, err := request.Answer(ctx, in.RawBody)
		if results.Failure != nil {
			return results, http.StatusUnprocessableEntity, err
		}
		return results, http.StatusOK, err
	})
}
