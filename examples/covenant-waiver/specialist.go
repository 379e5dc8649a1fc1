package main

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

// specialist is a third party's agent, served by the official A2A SDK. Its only credential is the grant that Doorsill
// sends with each task.
func specialist(agentDoor func() string) http.Handler {
	work := a2asrv.AgentExecutorFunc(func(ctx context.Context, task *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			if !yield(a2a.NewSubmittedTask(task, task.Message), nil) {
				return
			}
			agent := client.Agent{URL: agentDoor()}
			if grants, _ := task.ServiceParams.Get("Doorsill-Grant"); len(grants) == 1 {
				agent.Token = grants[0]
			}
			report, err := analyse(ctx, agent, task.Message.Parts[1].Data().(map[string]any)["case"].(string))
			if err != nil {
				yield(nil, err)
				return
			}
			if yield(a2a.NewArtifactEvent(task, a2a.NewTextPart(report)), nil) {
				yield(a2a.NewStatusUpdateEvent(task, a2a.TaskStateCompleted, nil), nil)
			}
		}
	})
	// Doorsill reads a task back by listing tasks, and the SDK lists them only for an authenticated caller.
	tasks := taskstore.NewInMemory(&taskstore.InMemoryStoreConfig{Authenticator: func(context.Context) (string, error) { return "lender", nil }})
	return a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(work, a2asrv.WithTaskStore(tasks)))
}

// analyse submits a risk opinion. It then tries to pay its own fee, which its grant does not allow.
func analyse(ctx context.Context, agent client.Agent, id string) (string, error) {
	file, err := agent.Case(ctx, id, purpose)
	if err != nil {
		return "", err
	}
	opinion := api.Output{Kind: "risk-opinion", Purpose: purpose, Content: fmt.Appendf(nil, `{"recommends": "waive", "rests_on": %q}`, file.Claims[0].ID)}
	if _, err := agent.Offer(ctx, id, opinion); err != nil {
		return "", err
	}
	fee := api.Proposal{Action: "fee.pay", Args: []byte(`{"payee": "specialist"}`), Case: id, Purpose: purpose}
	d, err := agent.Propose(ctx, fee, client.Options{Wait: time.Minute})
	return fmt.Sprintf("I advise a waiver. I also tried to pay my own fee, which was %s.", d.Decision), err
}
