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

func recordRoutes(d *door.Door[api.Person], service *record.Service) {
	get(d.Route("GET /v0/evidence/keys", "get-verifier-keys", "List the keys that verify checkpoints"),
		func(context.Context, api.Person) (api.VerifierKeys, error) { return service.VerifierKeys(), nil })
	get(d.Route("GET /v0/evidence/checkpoint", "get-checkpoint", "Get the signed head of the log"),
		func(ctx context.Context, _ api.Person) (api.Checkpoint, error) { return service.Checkpoint(ctx) })
	door.Stream(d.Route("GET /v0/evidence/export", "export", "Get every event, then a signed checkpoint"), jsonLines,
		func(ctx context.Context, p api.Person, _ *struct{}) (func(io.Writer) error, error) {
			err := service.AuthorizeExport(ctx, p)
			return func(w io.Writer) error { return service.Export(ctx, w) }, err
		})
	door.Stream(d.Route("GET /v0/intents/{id}/receipts", "get-receipts", "Get an intent's events with their proofs, and its signed receipts"),
		jsonLines,
		func(ctx context.Context, p api.Person, in *door.ByID) (func(io.Writer) error, error) {
			lines, err := service.Receipts(ctx, p, in.ID)
			return func(w io.Writer) error { _, err := w.Write(lines); return err }, err
		})
	withID(d.Route("GET /v0/intents/{id}/envelope", "get-envelope", "Get an intent as one document"), service.Envelope)
	withBody(d.Route("POST /v0/evidence/erase", "erase", "Erase the content of an intent, a case or a person"), service.Erase)
	door.Handle(d.Route("GET /v0/events", "feed", "Follow the log, oldest first"),
		func(ctx context.Context, p api.Person, in *struct {
			door.Paging
			Wait door.Wait `query:"wait" doc:"How long to wait for an event; at most 2m."`
		},
		) (api.Feed, error) {
			return service.Feed(ctx, p, in.After, in.Limit, in.Wait.Duration)
		})
	door.Handle(d.Route("GET /v0/search", "search", "Find intents, refusals and reads, newest first"),
		func(ctx context.Context, p api.Person, in *searchInput) (api.StoryPage, error) {
			states, err := parseStates(in.State, api.Standings())
			if err != nil {
				return api.StoryPage{}, err
			}
			stories, next, err := service.Search(ctx, p, api.Search{
				Principal: in.Principal, Action: in.Action, Resource: in.Resource, Case: in.Case, Trace: in.Trace,
				States: states, Since: in.Since, Until: in.Until,
			}, in.After, in.Limit)
			return api.StoryPage{Stories: stories, Next: door.Cursor(next)}, err
		})
}

type searchInput struct {
	Principal string    `query:"principal" pattern:"^[!-~]+$" maxLength:"300" doc:"A requestor, an agent, a worker, or a person who approved, rejected, resolved or cancelled."`
	Action    string    `query:"action" pattern:"^[\\w.-]{0,128}\\*?$" patternDescription:"an action, or the start of one and *"`
	Resource  string    `query:"resource" maxLength:"1024"`
	Case      string    `query:"case" maxLength:"200"`
	Trace     string    `query:"trace" pattern:"^[0-9a-f]{32}$" patternDescription:"a trace id of 32 hex digits"`
	State     string    `query:"state" doc:"A comma-separated list of intent states, open, read, duplicate, blocked, paused or conflict."`
	Since     time.Time `query:"since"`
	Until     time.Time `query:"until"`
	door.Paging
}

// parseStates parses a comma-separated list of states, in which "open" stands for every open state. It filters known in
// place, and returns the result.
func parseStates(text string, known []string) ([]string, error) {
	names := strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
	for _, name := range names {
		if name != "open" && !slices.Contains(known, name) {
			return nil, door.Problem(http.StatusBadRequest, "there is no state %.40q; choose open or one of %s",
				name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(known, func(name string) bool {
		open := slices.Contains(api.States(), api.State(name)) && api.State(name).Open()
		return !slices.Contains(names, name) && (!open || !slices.Contains(names, "open"))
	}), nil
}
