package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
)

// action returns the action behind a tool. If the tool is unknown, it first reloads the catalogue.
func (d *Door) action(ctx context.Context, tool string) api.Action {
	action, known := d.offer.Load().Action(tool)
	if !known {
		_ = d.Refresh(ctx) // on failure, the proposal fails in the same way and reports it
		action, _ = d.offer.Load().Action(tool)
	}
	return action
}

// call proposes a tool's action, and waits until the intent has an outcome or the hold ends.
func (d *Door) call(ctx context.Context, request *sdk.CallToolRequest, tool string, arguments json.RawMessage, repeatOf string) *sdk.CallToolResult {
	action := d.action(ctx, tool)
	arguments, modelContext := d.offer.Load().SplitContext(action, arguments)
	p, err := proposalFromMeta(request.Params.Meta, modelContext)
	if err != nil {
		return errorResult(err)
	}
	p.Action, p.Args, p.RepeatOf = action.Name, arguments, cmp.Or(repeatOf, p.RepeatOf)
	progress := d.startProgress(ctx, request)
	defer progress.stop()
	deadline := time.Now().Add(d.Hold)
	decision, err := d.propose(ctx, p)
	if err != nil {
		return errorResult(err)
	}
	if i := decision.Intent; i != nil && i.State == api.AwaitingApproval {
		d.notifyPerson(decision)
		progress.setMessage("Waiting for a person to approve it " + d.Formatter().HowToReview(i.ID) + ".")
	}
	if i := decision.Intent; i != nil && i.State.Open() && decision.Decision != api.Paused {
		later, err := d.backend.Intent(ctx, i.ID, max(time.Until(deadline), 0))
		if err == nil {
			decision.Intent = &later
		}
		if cancelled(ctx) {
			d.cancelIntent(ctx, i.ID)
		}
	}
	if i := decision.Intent; i != nil && i.State == api.Escalated {
		d.notifyPerson(decision)
	}
	if slices.ContainsFunc(decision.Reasons, func(r api.Reason) bool { return r.Code == api.ContractChanged }) {
		_ = d.Refresh(ctx) // best effort, so that the client learns of the changed tools sooner
	}
	return d.result(action, decision)
}

func (d *Door) notifyPerson(decision api.Decision) {
	if d.NeedsPerson != nil && !decision.Duplicate {
		d.NeedsPerson(*decision.Intent)
	}
}

// progress sends a progress notification every second while a call waits, if the client asked for them.
type progress struct {
	messages chan string
	stop     func()
}

func (p progress) setMessage(message string) { p.messages <- message }

func (d *Door) startProgress(ctx context.Context, request *sdk.CallToolRequest) progress {
	p := progress{messages: make(chan string, 1), stop: func() {}}
	token := request.Params.GetProgressToken()
	if token == nil {
		return p
	}
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		for message, count := "In progress.", 1.0; ; count++ {
			select {
			case message = <-p.messages:
			case <-time.After(time.Second):
			case <-ctx.Done():
				return
			}
			params := &sdk.ProgressNotificationParams{ProgressToken: token, Progress: count, Message: message}
			_ = request.Session.NotifyProgress(ctx, params) // fails only if the client has disconnected
		}
	})
	p.stop = func() { cancel(); wg.Wait() }
	return p
}
