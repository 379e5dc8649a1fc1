package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door/toolbox"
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
	progress, stopProgress := startProgress(ctx, request)
	defer stopProgress()
	deadline := time.Now().Add(d.Hold)
	decision, err := d.propose(ctx, p)
	if err != nil {
		return errorResult(err)
	}
	if i := decision.Intent; i != nil && i.State == api.AwaitingApproval {
		d.notifyPerson(decision)
		progress <- "Waiting for a person to approve it " + d.Formatter().HowToReview(i.ID) + "."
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
	if toolbox.HasReason(decision.Reasons, api.ContractChanged) {
		_ = d.Refresh(ctx) // best effort, so that the client learns of the changed tools sooner
	}
	return d.result(action, decision)
}

func (d *Door) notifyPerson(decision api.Decision) {
	if d.NeedsPerson != nil && !decision.Duplicate {
		d.NeedsPerson(*decision.Intent)
	}
}

// startProgress sends a progress notification every second until stop is called, if the client asked for them. The
// caller may change their text once, by sending to messages.
func startProgress(ctx context.Context, request *sdk.CallToolRequest) (messages chan string, stop func()) {
	messages = make(chan string, 1)
	token := request.Params.GetProgressToken()
	if token == nil {
		return messages, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		for message, count := "In progress.", 1.0; ; count++ {
			select {
			case message = <-messages:
			case <-time.After(time.Second):
			case <-ctx.Done():
				return
			}
			params := &sdk.ProgressNotificationParams{ProgressToken: token, Progress: count, Message: message}
			_ = request.Session.NotifyProgress(ctx, params) // fails only if the client has disconnected
		}
	})
	return messages, func() {
		cancel()
		wg.Wait()
	}
}
