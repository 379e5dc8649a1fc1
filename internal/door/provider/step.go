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
)

// step is one reply on its way to its results.
type step struct {
	Request
	box  *toolbox.Box
	over time.Time
}

// task is a call as it has been understood: a proposal of its action, a built-in tool, or a fault.
type task struct {
	action   api.Action
	proposal *api.Proposal
	builtIn  string
	asked    toolbox.Asked
	fault    error
}

func (s step) understand(c call) (t task) {
	name, arguments := c.name, c.arguments
	if builtIn := toolbox.BuiltInNamed(name); builtIn != nil {
		t.asked, t.fault = builtIn.Read(arguments)
		if t.fault != nil || name != toolbox.Repeat {
			t.builtIn = name
			return t
		}
		name, arguments = t.asked.Tool, t.asked.Arguments
	}
	t.action, _ = s.box.Action(name)
	arguments, given := s.split(t.action, arguments)
	p, err := toolbox.Proposal(s.Context, given)
	t.fault = err
	if err == nil {
		p.Action, p.Args, p.RepeatOf = t.action.Name, arguments, t.asked.Intent
		t.proposal = &p
	}
	return t
}

// split gives a call's arguments their own names, and takes the context out of them.
func (s step) split(action api.Action, arguments json.RawMessage) (rest, given json.RawMessage) {
	if s.Format == api.Anthropic {
		arguments = withOwnKeys(action.Input, arguments)
	}
	return s.box.Split(action, arguments)
}

// take has all the proposals decided as one batch, which stands where the first of them does.
func (s step) take(ctx context.Context, a *assembly) (results api.ToolResults, err error) {
	var tasks []task
	var proposals []api.Proposal
	for _, c := range a.calls {
		t := s.understand(c)
		tasks = append(tasks, t)
		if t.proposal != nil {
			proposals = append(proposals, *t.proposal)
		}
	}
	decided := 0
	for n, t := range tasks {
		var r result
		if t.proposal == nil {
			r = s.builtIn(ctx, t)
		} else {
			if decided == 0 {
				if results.Decisions, err = s.Boundary.Batch(ctx, s.key(a), s.left(), proposals); err != nil {
					return api.ToolResults{}, err
				}
			}
			r, decided = s.decided(ctx, t.action, results.Decisions[decided]), decided+1
		}
		results.Calls = append(results.Calls, r.answering(a.calls[n], s.MaxData))
	}
	return results, nil
}

func (s step) left() time.Duration { return max(time.Until(s.over), 0) }

// key stands for the reply and all that it asks, so that an id which a provider gives twice names nothing by itself.
func (s step) key(a *assembly) string {
	if s.Key != "" || a.id == "" {
		return s.Key
	}
	asked := []any{string(s.Format), a.id, s.Context}
	for _, c := range a.calls {
		asked = append(asked, c.id, c.name, string(c.arguments))
	}
	return canon.Digest("reply", asked)
}

func (s step) builtIn(ctx context.Context, t task) (r result) {
	err := cmp.Or(t.fault, s.Lapsed)
	if err != nil {
		return failed(err)
	}
	var i api.Intent
	switch t.builtIn {
	case toolbox.Follow:
		i, err = s.Boundary.Intent(ctx, t.asked.Intent, s.left())
		r = s.shown(ctx, i, i.State.Done())
	case toolbox.Cancel:
		i, err = s.Boundary.Cancel(ctx, t.asked.Intent)
		r = s.shown(ctx, i, i.State.Void())
	case toolbox.Unresolved:
		var page api.IntentPage
		page, err = s.Boundary.Unresolved(ctx, client.Page{Limit: toolbox.MostUnresolved})
		r = answered(toolbox.Open(page), api.Source{}, nil)
	case toolbox.ReadState:
		var snapshot api.Snapshot
		action, _ := s.box.Action(t.asked.Tool)
		args, _ := s.split(action, t.asked.Arguments)
		snapshot, err = s.Boundary.ReadState(ctx, api.StateQuery{Action: action.Name, Args: args})
		r = answered("These are the facts that a call would be decided on.", api.Source{Action: action.Name}, canon.Encode(snapshot))
	case toolbox.ReadCase:
		var file api.CaseFile
		file, err = s.Boundary.Case(ctx, t.asked.Case, cmp.Or(s.Context.Purpose, t.asked.Purpose))
		r = answered("This is the case as it stands.", api.Source{Case: t.asked.Case}, canon.Encode(file.Text))
	}
	if err != nil {
		return failed(err)
	}
	return r
}
