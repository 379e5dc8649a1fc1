// Package toolbox has what every model-facing door shares, whatever its protocol: the mapping from actions to tool
// names, the built-in tools, and the text that tells a model the outcome of a call. It makes no decisions. Start with
// [Set] and [Formatter].
package toolbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/toolname"
)

// Backend is the operations that one grant can call, either in this process or over HTTP through [client.Agent].
type Backend interface {
	Actions(context.Context) (api.Catalogue, error)
	ReadState(context.Context, api.StateQuery) (api.Snapshot, error)
	Propose(context.Context, api.Proposal, client.Options) (api.Decision, error)
	Intent(ctx context.Context, id string, wait time.Duration) (api.Intent, error)
	Cancel(ctx context.Context, id string) (api.Intent, error)
	Unresolved(context.Context, client.Page) (api.IntentPage, error)
	Case(ctx context.Context, id, purpose string) (api.CaseFile, error)
}

// Set is a catalogue indexed by tool name. It is immutable.
type Set struct {
	api.Catalogue
	// Methods has the actions that answer an MCP method instead of being tools, by method.
	Methods map[string][]api.Action
	tools   map[string]api.Action
	names   map[string]string
}

// New assigns a tool name to each action. It includes withheld actions, so that names stay the same when the catalogue
// shrinks, and a call of a withheld tool is told the real reason.
func New(catalogue api.Catalogue) *Set {
	all := slices.Clone(catalogue.Actions)
	for _, withheld := range catalogue.Withheld {
		all = append(all, withheld.Action)
	}
	s := &Set{catalogue, map[string][]api.Action{}, map[string]api.Action{}, toolNames(all)}
	for _, action := range all {
		if name := s.names[action.Name]; name != "" {
			s.tools[name] = action
		} else {
			s.Methods[action.MCP.Method] = append(s.Methods[action.MCP.Method], action)
		}
	}
	return s
}

// Offered yields the name and action of each tool that is not withheld. The action's Input is the schema to give the
// model, including any [ContextArgument].
func (s *Set) Offered(yield func(string, api.Action) bool) {
	for _, action := range s.Actions {
		if name := s.names[action.Name]; name != "" {
			action.Input = s.input(action)
			if !yield(name, action) {
				return
			}
		}
	}
}

// Action returns the action behind a tool. For an unknown tool it returns an action with that name, which the caller
// should still propose, so that the refusal is recorded.
func (s *Set) Action(tool string) (action api.Action, known bool) {
	action, known = s.tools[tool]
	if !known {
		action.Name = fmt.Sprintf("%.200s", tool)
	}
	return action, known
}

// toolNames maps each action to the tool name that its contract asks for. If two actions ask for the same name, both
// names are derived from the action names instead.
func toolNames(actions []api.Action) map[string]string {
	wanted, asking := map[string]string{}, map[string]int{}
	for _, a := range actions {
		asking[a.MCP.Name]++
	}
	for _, a := range actions {
		if a.MCP.Method != "" {
			continue
		}
		wanted[a.Name] = a.Name
		if asking[a.MCP.Name] == 1 {
			wanted[a.Name] = cmp.Or(a.MCP.Name, a.Name)
		}
	}
	return toolname.Assign(wanted)
}
