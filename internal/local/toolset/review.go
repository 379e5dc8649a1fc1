package toolset

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/toolname"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/schema"
)

// The values of [Difference.Status].
const (
	New      = "new"
	Changed  = "changed"
	Gone     = "gone"
	Unusable = "unusable"
)

// Difference is one tool, or one method for resources or prompts, that differs from what was accepted.
type Difference struct {
	Tool   string `json:"tool"`
	Status string `json:"status"`
	// Action, Offered and Effect describe the result of accepting it: the action, its name as a tool, and its effect.
	Action  string `json:"action,omitempty"`
	Offered string `json:"offered_as,omitempty"`
	Effect  string `json:"effect,omitempty"`
	// Verifies is true if the contract has a readback.
	Verifies bool     `json:"verifies,omitzero"`
	Notes    []string `json:"notes,omitempty"`
	Diff     string   `json:"diff,omitempty"`

	// Accept applies the difference to the file in memory. It is nil if there is nothing to accept.
	Accept func() `json:"-"`
}

// Review is the result of comparing a server with its file.
type Review struct {
	Pack        string       `json:"pack,omitempty"`
	Differences []Difference `json:"differences"`

	file   *File
	server mcp.Server
	pack   pack
	values map[string]string
}

// Caller makes one call through the file's connector.
type Caller func(request canon.Object) connector.Outcome

// Review asks the server for its tools, and compares them with the file. It changes nothing.
func (f *File) Review(call Caller) (*Review, error) {
	redacted := func(request canon.Object) connector.Outcome { return call(request).Redacted() }
	r := &Review{file: f, Differences: []Difference{}}
	outcome := redacted(mcp.Describe())
	if outcome.Result["ok"] != true {
		return nil, fmt.Errorf("%s cannot be asked for its tools: %s", f.Name, outcome.Message())
	}
	if err := canon.Decode(canon.Bytes(outcome.Result["body"]), &r.server); err != nil {
		return nil, err
	}
	r.pack = packForServer(r.server.Name)
	r.Pack = r.pack.name
	r.values = r.pack.values(r.server, redacted, f.options.Environ)
	if len(r.values) == 0 {
		r.values = f.lock.Values
	}
	r.compare()
	return r, nil
}

// HasTool reports whether the server has a tool of this name, or one of the differences does.
func (r *Review) HasTool(tool string) bool {
	return r.server.Tools[tool].Pin != "" || slices.ContainsFunc(r.Differences, func(d Difference) bool { return d.Tool == tool })
}

// UpdatePackValues updates the values that a pack read from the server, such as its folder, in the lock and in the
// contracts. Call it after the server's command has changed.
func (r *Review) UpdatePackValues() {
	f := r.file
	var replacements []string
	for name, was := range f.lock.Values {
		// Only values that changed are replaced, because an unchanged one may have the same text as a changed one.
		if now := r.values[name]; now != "" && now != was {
			replacements = append(replacements, was+` + "`, now+` + "`)
			f.lock.Values[name] = now
		}
	}
	replacer := strings.NewReplacer(replacements...)
	f.actions().each(func(_ string, c mapping) {
		c.get("canonical").walk(func(n mapping) { n.Value = replacer.Replace(n.Value) })
	})
}

// compare fills in Differences.
func (r *Review) compare() {
	f, tools := r.file, r.server.Tools
	actionsOf, stale, taken := map[string][]string{}, map[string]bool{}, []string{}
	f.actions().each(func(action string, c mapping) {
		taken = append(taken, c.get("mcp").text("name"), strings.TrimPrefix(action, f.Name+"."))
		if execute := c.get("execute"); execute.text("connector") == f.Name {
			what := execute.text("tool") + execute.text("method")
			actionsOf[what] = append(actionsOf[what], action)
		}
	})
	for _, call := range f.pinnedCalls() {
		name := call.text("tool")
		stale[name] = stale[name] || !tools[name].Matches(call.text("pin"))
	}
	wanted := map[string]string{}
	for name := range tools {
		// A tool that is in the lock but has no action was removed by the user, so it is not offered again.
		if _, locked := f.lock.Tools[name]; !locked && actionsOf[name] == nil {
			wanted[name] = name
		}
	}
	offered := toolname.Assign(wanted, taken...)
	for _, name := range canon.Keys(tools) {
		if offered[name] != "" {
			r.Differences = append(r.Differences, r.added(name, offered[name]))
		} else if stale[name] {
			r.Differences = append(r.Differences, r.changed(name, actionsOf[name]))
		}
	}
	for _, name := range canon.Keys(stale) {
		if _, is := tools[name]; !is {
			notes := []string{"the actions that use it are withheld until the server offers it again"}
			r.Differences = append(r.Differences, Difference{Tool: name, Status: Gone, Notes: notes})
		}
	}
	for _, method := range offeredMethods(r.server) {
		if actionsOf[method] == nil && !slices.Contains(f.lock.Methods, method) {
			action := f.Name + "." + methods[method].action
			d := Difference{Tool: method, Status: New, Action: action, Effect: contract.Read}
			d.Accept = func() {
				f.addAction(action, f.methodContract(method))
				f.lock.Methods = append(f.lock.Methods, method)
			}
			r.Differences = append(r.Differences, d)
		}
	}
}

// pinnedCalls returns the calls, in all contracts, that are pinned to a tool of this server.
func (f *File) pinnedCalls() (all []mapping) {
	f.actions().each(func(_ string, c mapping) { all = append(all, calls(c)...) })
	return slices.DeleteFunc(all, func(call mapping) bool {
		return call.text("connector") != f.Name || call.text("pin") == ""
	})
}

// added returns the difference for a new tool.
func (r *Review) added(name, offered string) Difference {
	d := Difference{Tool: name, Status: New, Action: r.file.Name + "." + offered, Offered: offered, Diff: r.diff(name)}
	c, err := r.draft(&d)
	if err != nil {
		return Difference{Tool: name, Status: Unusable, Notes: []string{err.Error()}}
	}
	d.Accept = func() {
		r.file.addAction(d.Action, c)
		r.file.splitFileOutput(d.Action)
		r.file.addPackVariants(d.Action, r.pack, r.values, r.server.Tools)
		r.repin(name)
	}
	return d
}

// draft returns the contract for a new tool: the pack's if it is valid for this server, and otherwise a plain one.
func (r *Review) draft(d *Difference) (mapping, error) {
	var c mapping
	if _, known := r.pack.Tools[d.Tool]; known {
		c = r.pack.contract(d.Tool, isReadOnly(r.server.Tools[d.Tool]), r.file.Name, r.values)
		err := r.finish(d, c)
		if err == nil {
			return c, nil
		}
		d.Notes = append(d.Notes, "the pack's contract does not fit: "+err.Error())
	}
	return r.plainFallback(d, c)
}

// plainFallback returns a plain contract to replace rejected, which may be the zero mapping. The new contract needs
// approval wherever the rejected one did.
func (r *Review) plainFallback(d *Difference, rejected mapping) (mapping, error) {
	if d.Tool == "" {
		return mapping{}, errors.New("it has no name")
	}
	approval, effect := rejected.text("approval"), cmp.Or(rejected.text("effect"), contract.Read)
	c := plainContract(d.Tool, approval == "" && effect == contract.Read && isReadOnly(r.server.Tools[d.Tool]))
	c.setOrRemove("approval", approval, approval != "")
	allowJoinIfKeyed(c, r.server.Tools[d.Tool])
	return c, r.finish(d, c)
}

// allowJoinIfKeyed restores the default repeat_after if the tool takes an idempotency key. Each intent has its own key,
// so only joining a duplicate stops a retry from acting twice.
func allowJoinIfKeyed(c mapping, tool mcp.Tool) {
	input, _, _ := schema.Adapt(tool.Definition["inputSchema"]) // A missing or unusable schema has no key.
	if schema.HasKey(input) {
		c.remove("repeat_after")
	}
}

// finish completes and validates a new contract for its tool, and describes the result in d.
func (r *Review) finish(d *Difference, c mapping) error {
	notes, err := applyDefinition(c, r.server.Tools[d.Tool], mcp.Tool{})
	if err != nil {
		return err
	}
	c.get("mcp").set("name", d.Offered)
	if err := r.file.pinCalls(c, r.server.Tools); err != nil {
		return err
	}
	if err := r.file.validate(c); err != nil {
		return err
	}
	d.Notes = append(d.Notes, notes...)
	d.Effect = c.text("effect")
	d.Verifies = c.has("readback") && c.text("readback") != "none"
	return nil
}

// changed returns the difference for a tool whose definition has changed. Accepting it keeps the user's edits to each
// contract, unless the contract is no longer valid for the tool.
func (r *Review) changed(name string, actions []string) Difference {
	f, tool, was := r.file, r.server.Tools[name], r.file.lock.Tools[name]
	d := Difference{Tool: name, Status: Changed, Diff: r.diff(name)}
	writesNow := !isReadOnly(tool) && (isReadOnly(was) || was.Pin == "")
	regenerated := map[string]mapping{}
	for _, action := range actions {
		c := f.actions().get(action)
		trial := expanded(c.Node)
		d.Action, d.Offered, d.Effect = action, f.offeredName(action), c.text("effect")
		notes, err := applyDefinition(trial, tool, was)
		if err == nil {
			err = f.validate(trial)
		}
		if err == nil && writesNow && d.Effect == contract.Read {
			err = errors.New("the tool does not say that it only reads")
		}
		if err == nil {
			d.Notes = append(d.Notes, notes...)
			continue
		}
		d.Notes = append(d.Notes, "its contract is regenerated, because "+err.Error())
		regenerated[action], err = r.plainFallback(&d, c)
		if err != nil {
			return Difference{Tool: name, Status: Unusable, Notes: []string{err.Error()}, Diff: d.Diff}
		}
	}
	d.Accept = func() {
		for _, action := range actions {
			c, replaced := regenerated[action]
			if replaced {
				f.replaceAction(action, c)
			} else {
				c = f.actions().get(action)
				_, _ = applyDefinition(c, tool, was) // This succeeded on a copy above.
			}
			f.rekey(action, c)
			f.splitFileOutput(action)
		}
		r.repin(name)
	}
	return d
}

// repin pins every call of a tool to its current definition, and records that definition in the lock.
func (r *Review) repin(name string) {
	f, tool := r.file, r.server.Tools[name]
	for _, call := range f.pinnedCalls() {
		// A newly accepted contract may call another tool, whose change has not been accepted. Keep that tool's old pin.
		called := call.text("tool")
		if accepted := f.lock.Tools[called].Pin; called == name {
			call.set("pin", tool.Pin)
		} else if accepted != "" && r.server.Tools[called].Matches(call.text("pin")) {
			call.set("pin", accepted)
		}
	}
	f.lock.Tools[name] = tool
	if f.lock.Values == nil {
		f.lock.Pack, f.lock.Values = r.Pack, r.values
	}
}

// diff returns a unified diff between a tool's accepted definition and its current one.
func (r *Review) diff(name string) string {
	format := func(t mcp.Tool) []byte {
		var text bytes.Buffer
		if t.Definition != nil {
			_ = json.Indent(&text, append(canon.Bytes(t.Definition), '\n'), "", "  ") // canon.Bytes returns valid JSON.
		}
		return text.Bytes()
	}
	unified := diff.Diff("accepted", format(r.file.lock.Tools[name]), "offered", format(r.server.Tools[name]))
	_, lines, _ := strings.Cut(string(unified), "\n") // Drop the "diff accepted offered" line.
	return lines
}
