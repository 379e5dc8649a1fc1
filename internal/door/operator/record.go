package operator

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/record"
)

const jsonLines = "application/jsonl"

func recordRoutes(d *door.Door[api.Person], k *record.Service) {
	get(d, door.Route{Pattern: "GET /v0/evidence/keys", ID: "get-verifier-keys", Summary: "List the keys that check checkpoints"},
		func(context.Context, api.Person) (api.VerifierKeys, error) { return k.VerifierKeys(), nil })
	get(d, door.Route{Pattern: "GET /v0/evidence/checkpoint", ID: "get-checkpoint", Summary: "Get the signed head of the log"},
		func(ctx context.Context, _ api.Person) (api.Checkpoint, error) { return k.Checkpoint(ctx) })
	door.Stream(d, door.Route{Pattern: "GET /v0/evidence/export", ID: "export", Summary: "Get every event, then a signed checkpoint"}, jsonLines,
		func(ctx context.Context, p api.Person, _ *struct{}) (func(io.Writer) error, error) {
			err := k.AuthorizeExport(ctx, p)
			return func(w io.Writer) error { return k.Export(ctx, w) }, err
		})
	door.Stream(d, door.Route{Pattern: "GET /v0/intents/{id}/receipts", ID: "get-receipts", Summary: "Get an intent's events with their proofs, and its signed receipts"}, jsonLines,
		func(ctx context.Context, p api.Person, in *door.ByID) (func(io.Writer) error, error) {
			lines, err := k.Receipts(ctx, p, in.ID)
			return func(w io.Writer) error { _, err := w.Write(lines); return err }, err
		})
	on(d, door.Route{Pattern: "GET /v0/intents/{id}/envelope", ID: "get-envelope", Summary: "Get an intent as one document"}, k.Envelope)
	post(d, door.Route{Pattern: "POST /v0/evidence/erase", ID: "erase", Summary: "Erase the content of an intent, a case or a person"}, k.Erase)
	door.Handle(d, door.Route{Pattern: "GET /v0/events", ID: "feed", Summary: "Follow the log, oldest first"},
		func(ctx context.Context, p api.Person, in *struct {
			door.Paging
			Wait door.Wait `query:"wait" doc:"How long to wait for an event; at most 2m."`
		},
		) (*door.Reply[api.Feed], error) {
			return door.OK(k.Feed(ctx, p, in.After, in.Limit, in.Wait.Duration))
		})
	door.Handle(d, door.Route{Pattern: "GET /v0/search", ID: "search", Summary: "Find intents, refusals and reads, newest first"},
		func(ctx context.Context, p api.Person, in *searching) (*door.Reply[api.StoryPage], error) {
			states, err := parseStandings(in.State, api.Standings())
			if err != nil {
				return nil, err
			}
			stories, next, err := k.Search(ctx, p, api.Search{
				Principal: in.Principal, Action: in.Action, Resource: in.Resource, Case: in.Case, Trace: in.Trace, States: states, Since: in.Since, Until: in.Until,
			}, in.After, in.Limit)
			return door.OK(api.StoryPage{Stories: stories, Next: door.Cursor(next)}, err)
		})
}

type searching struct {
	Principal string    `query:"principal" pattern:"^[!-~]+$" maxLength:"300" doc:"One who asked, proposed, approved, resolved or executed."`
	Action    string    `query:"action" pattern:"^[\\w.-]{0,128}\\*?$" patternDescription:"an action, or the start of one and *"`
	Resource  string    `query:"resource" maxLength:"1024"`
	Case      string    `query:"case" maxLength:"200"`
	Trace     string    `query:"trace" pattern:"^[0-9a-f]{32}$" patternDescription:"a trace id of 32 hex digits"`
	State     string    `query:"state" doc:"With commas between them: states, open, read, duplicate, blocked, paused or conflict."`
	Since     time.Time `query:"since"`
	Until     time.Time `query:"until"`
	door.Paging
}

// parseStandings reads names with commas between them, each of which must be known or open.
func parseStandings(text string, known []string) ([]string, error) {
	names := strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
	for _, name := range names {
		if name != "open" && !slices.Contains(known, name) {
			return nil, door.Problem(http.StatusBadRequest, "there is no state %.40q; choose open or from %v", name, known)
		}
	}
	return slices.DeleteFunc(known, func(name string) bool {
		open := slices.Contains(api.States(), api.State(name)) && api.State(name).Open()
		return !slices.Contains(names, name) && (!open || !slices.Contains(names, "open"))
	}), nil
}
