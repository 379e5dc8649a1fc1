package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door/toolbox"
	"github.com/doorsill/doorsill/internal/engine"
)

// runner runs the tool calls of one reply.
type runner struct {
	Request
	tools    *toolbox.Set
	deadline time.Time
}

// task is a parsed call: a proposal, a call of a built-in tool, or an error.
type task struct {
	action   api.Action
	proposal *api.Proposal
	builtIn  string
	args     toolbox.BuiltInArgs
	err      error
}

func (s runner) parseCall(c call) (t task) {
	name, arguments := c.name, c.arguments
	if builtIn := toolbox.BuiltInNamed(name); builtIn != nil {
		t.args, t.err = builtIn.ParseArgs(arguments)
		if t.err != nil || name != toolbox.Repeat {
			t.builtIn = name
			return t
		}
		name, arguments = t.args.Tool, t.args.Arguments
	}
	t.action, _ = s.tools.Action(name)
	arguments, modelContext := s.splitContext(t.action, arguments)
	p, err := toolbox.MergeContext(s.Context, modelContext)
	t.err = err
	if err == nil {
		p.Action, p.Args, p.RepeatOf = t.action.Name, arguments, t.args.Intent
		t.proposal = &p
	}
	return t
}

// splitContext restores the original names of a call's arguments, and removes the context argument from them.
func (s runner) splitContext(action api.Action, arguments json.RawMessage) (rest, modelContext json.RawMessage) {
	if s.Format == api.Anthropic {
		arguments = withOriginalKeys(action.Input, arguments)
	}
	return s.tools.SplitContext(action, arguments)
}

// run answers the calls in order. All the proposals are decided as one batch, when the first of them is reached.
func (s runner) run(ctx context.Context, a *assembly) (results api.ToolResults, err error) {
	var tasks []task
	var proposals []api.Proposal
	for _, c := range a.calls {
		t := s.parseCall(c)
		tasks = append(tasks, t)
		if t.proposal != nil {
			proposals = append(proposals, *t.proposal)
		}
	}
	decided := 0
	for n, t := range tasks {
		var r result
		if t.proposal == nil {
			r = s.runBuiltIn(ctx, t)
		} else {
			if decided == 0 {
				request := engine.Request{Grant: s.Grant, Key: s.batchKey(a), Wait: s.remainingWait()}
				results.Decisions, err = s.Engine.ProposeBatch(ctx, request, proposals)
				if err != nil {
					return api.ToolResults{}, err
				}
			}
			r = s.decisionResult(ctx, t.action, results.Decisions[decided])
			decided++
		}
		results.Calls = append(results.Calls, r.toolCall(a.calls[n], s.MaxData))
	}
	return results, nil
}

func (s runner) remainingWait() time.Duration { return max(time.Until(s.deadline), 0) }

// batchKey returns the idempotency key of the batch. The default covers the calls as well as the reply's id, because
// some providers reuse ids.
func (s runner) batchKey(a *assembly) string {
	if s.Key != "" || a.id == "" {
		return s.Key
	}
	asked := []any{string(s.Format), a.id, s.Context}
	for _, c := range a.calls {
		asked = append(asked, c.id, c.name, string(c.arguments))
	}
	return canon.Digest("reply", asked)
}

func (s runner) runBuiltIn(ctx context.Context, t task) (r result) {
	err := cmp.Or(t.err, s.InactiveErr)
	if err != nil {
		return errorResult(err)
	}
	var i api.Intent
	switch t.builtIn {
	case toolbox.Follow:
		i, err = s.Backend.Intent(ctx, t.args.Intent, s.remainingWait())
		r = s.intentResult(ctx, i, i.State.Done())
	case toolbox.Cancel:
		i, err = s.Backend.Cancel(ctx, t.args.Intent)
		r = s.intentResult(ctx, i, i.State.Void())
	case toolbox.Unresolved:
		var page api.IntentPage
		page, err = s.Backend.Unresolved(ctx, client.Page{Limit: toolbox.MaxUnresolved})
		r = answeredResult(toolbox.DescribeUnresolved(page), api.Source{}, nil)
	case toolbox.ReadState:
		var snapshot api.Snapshot
		action, _ := s.tools.Action(t.args.Tool)
		args, _ := s.splitContext(action, t.args.Arguments)
		snapshot, err = s.Backend.ReadState(ctx, api.StateQuery{Action: action.Name, Args: args})
		r = answeredResult("These are the facts that a call would be decided on.", api.Source{Action: action.Name}, canon.Encode(snapshot))
	case toolbox.ReadCase:
		var file api.CaseFile
		file, err = s.Backend.Case(ctx, t.args.Case, cmp.Or(s.Context.Purpose, t.args.Purpose))
		r = answeredResult("This is the current version of the case.", api.Source{Case: t.args.Case}, canon.Encode(file.Text))
	}
	if err != nil {
		return errorResult(err)
	}
	return r
}
