package door_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func outcomes(all []api.Decision) (summed []string) {
	for _, d := range all {
		summed = append(summed, Outcome(d))
	}
	return summed
}

func TestRetriedBatchResumesWhereItStopped(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, d doors) {
		batch := api.Batch{ID: "b1", Proposals: []api.Proposal{Do("invented", "x"), Pay("large", "a", 600), Do("narrow", "first"),
			Pay("second", "b", 1), {Action: "look", Args: []byte("{}")}}}
		release := d.Target.Hold("narrow")
		half := Must(d.Agent.Batch(t.Context(), batch, 0))(t)
		Want(t, "[422 unknown_action 202 awaiting_approval 202 sending 409 batch_unfinished 409 batch_unfinished]", outcomes(half))
		release()
		for range 2 {
			all := Must(d.Agent.Batch(t.Context(), batch, Patience))(t)
			Want(t, "[422 unknown_action 202 awaiting_approval 200 reported 200 verified 200] [first second]", outcomes(all), d.Target.Effects())
			Want(t, half[2].Candidate, all[2].Candidate)
		}
		batch.Proposals[2] = Do("narrow", "other")
		Want(t, "422 [first second]", Status(d.Agent.Batch(t.Context(), batch, Patience)), d.Target.Effects())
	})
}

func TestInvalidBatchAndRunRequestsAreRejected(t *testing.T) {
	d := startDoors(t, server.Config{})
	const note = `{"action":"note","args":{"text":"a"}}`
	for body, text := range map[string]string{
		`{"proposals":[` + note + `]}`: "id", `{"id":"b","proposals":[]}`: "proposals",
		`{"id":"b","proposals":[` + note + `,{"actoin":"note"}]}`:               "actoin",
		`{"id":"b","proposals":[` + strings.Repeat(note+",", 128) + note + `]}`: "128",
	} {
		call{d.agent, "POST /v0/batches", body, nil}.expect(t, 400, text)
	}
	call{d.agent, "POST /v0/runs/a%20b/turns", "{}", nil}.expect(t, 400, "a name of letters")
	call{d.agent, "POST /v0/runs/r/turns", `{"model":"two text"}`, nil}.expect(t, 400, "model")
	call{d.agent, "GET /v0/runs/r", "", nil}.expect(t, 404, "run")
	call{d.agent, "POST /v0/runs/r/turns", "", nil}.expect(t, 200, `"turn":1`) // every field is optional, so the body is too
	Want(t, "[]", d.Target.Effects())
}

func TestAnotherGrantCanContinueAndCloseARun(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, d doors) {
		propose := func(p api.Proposal) api.Decision {
			p.Run = "month-end"
			return d.Propose(p, Patience)
		}
		first := Must(d.Agent.OpenTurn(t.Context(), "month-end", api.NewTurn{Versions: api.Versions{Model: "m1"}}))(t)
		paid, waiting := propose(Pay("small", "a", 1)), propose(Pay("large", "b", 600))
		Want(t, "200 verified 202 awaiting_approval 1 branch "+paid.Candidate, Outcome(paid), Outcome(waiting),
			waiting.Lineage.Turn, waiting.Lineage.Relation, waiting.Lineage.Parent)

		d.Agent.Token = d.Grant(api.Terms{Actions: []string{"pay"}}).Token
		second := Must(d.Agent.OpenTurn(t.Context(), "month-end", api.NewTurn{}))(t)
		Want(t, fmt.Sprint(first.Run, " 2 1 false"), second.Run, second.Number, len(second.Actions), second.Digest == first.Digest)
		again := propose(Pay("small", "a", 1))
		Want(t, "true equivalent", again.Duplicate, again.Lineage.Relation)
		checkpoint := Must(d.Agent.Run(t.Context(), "month-end"))(t)
		Want(t, "open 3 m1 true", checkpoint.Status, len(checkpoint.Candidates), checkpoint.Candidates[0].Model,
			strings.Contains(checkpoint.Text, waiting.Intent.ID))

		Want(t, "closed", Must(d.Agent.CloseRun(t.Context(), "month-end"))(t).Status)
		Want(t, "403 run_ended [small]", Outcome(propose(Pay("late", "c", 1))), d.Target.Effects())

		terms := api.Terms{Requestor: "person:other", Agent: "agent:payer", Actions: []string{"*"}}
		stranger := client.Agent{URL: d.Agent.URL,
			Token: Must(d.Admin.IssueGrant(t.Context(), api.NewGrant{Terms: terms, TTL: api.Duration(Patience)}))(t).Token}
		Want(t, "404 404", Status(stranger.Run(t.Context(), "month-end")), Status(stranger.Run(t.Context(), first.Run)))
	})
}
