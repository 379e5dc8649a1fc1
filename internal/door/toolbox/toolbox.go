// Package toolbox is Doorsill as a model meets it, through any door: the names
// of tools, the built-in ones, and the words for what came of a call. It knows
// no protocol, and holds no rule.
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

// Boundary is what one grant can ask of Doorsill, in this process or through [client.Agent].
type Boundary interface {
	Actions(context.Context) (api.Catalogue, error)
	ReadState(context.Context, api.StateQuery) (api.Snapshot, error)
	Propose(context.Context, api.Proposal, client.Options) (api.Decision, error)
	Intent(ctx context.Context, id string, wait time.Duration) (api.Intent, error)
	Cancel(ctx context.Context, id string) (api.Intent, error)
	Unresolved(context.Context, client.Page) (api.IntentPage, error)
	Case(ctx context.Context, id, purpose string) (api.CaseFile, error)
}

// Box is a catalogue by the names of its tools. It does not change.
type Box struct {
	api.Catalogue
	// Methods has the actions that answer an MCP method in place of being tools.
	Methods map[string][]api.Action
	tools   map[string]api.Action
	names   map[string]string
}

// New names the withheld actions too, so that no name changes as a catalogue narrows, and a call of one is told why.
func New(catalogue api.Catalogue) *Box {
	all := slices.Clone(catalogue.Actions)
	for _, withheld := range catalogue.Withheld {
		all = append(all, withheld.Action)
	}
	b := &Box{catalogue, map[string][]api.Action{}, map[string]api.Action{}, toolNames(all)}
	for _, action := range all {
		if name := b.names[action.Name]; name != "" {
			b.tools[name] = action
		} else {
			b.Methods[action.MCP.Method] = append(b.Methods[action.MCP.Method], action)
		}
	}
	return b
}

// Offered yields each tool that is not withheld: its name, and its action with the input that a model is given.
func (b *Box) Offered(yield func(string, api.Action) bool) {
	for _, action := range b.Actions {
		if name := b.names[action.Name]; name != "" {
			action.Input = b.input(action)
			if !yield(name, action) {
				return
			}
		}
	}
}

// Action finds what a tool stands for. Any other name is to be proposed as it is, so that its refusal is on record.
func (b *Box) Action(tool string) (action api.Action, known bool) {
	action, known = b.tools[tool]
	if !known {
		action.Name = fmt.Sprintf("%.200s", tool)
	}
	return action, known
}

// toolNames gives each action the name that its contract asks for. Where two ask for one, both go by their actions' names.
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
