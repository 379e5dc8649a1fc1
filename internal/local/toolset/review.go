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
	input "github.com/doorsill/doorsill/internal/release/schema"
)

// How a server differs from its file.
const (
	New      = "new"
	Changed  = "changed"
	Gone     = "gone"
	Unusable = "unusable"
)

// Difference is one tool, or one method for resources or prompts, that is not as it was accepted.
type Difference struct {
	Tool   string `json:"tool"`
	Status string `json:"status"`
	// Action, Offered and Effect say what accepting it would give: which action, under which tool name.
	Action  string `json:"action,omitempty"`
	Offered string `json:"offered_as,omitempty"`
	Effect  string `json:"effect,omitempty"`
	// Verifies says that its contract has a readback.
	Verifies bool     `json:"verifies,omitzero"`
	Notes    []string `json:"notes,omitempty"`
	Diff     string   `json:"diff,omitempty"`

	// Accept takes it into the file. It is nil if there is nothing to accept.
	Accept func() `json:"-"`
}

// Review is a server held against its file.
type Review struct {
	Pack        string       `json:"pack,omitempty"`
	Differences []Difference `json:"differences"`

	file   *File
	server mcp.Server
	pack   pack
	values map[string]string
}

// Caller makes one call of the file's connector.
type Caller func(request canon.Object) connector.Outcome

// Review asks the server what it offers. It changes nothing.
func (f *File) Review(call Caller) (*Review, error) {
	redacted := func(request canon.Object) connector.Outcome { return call(request).Redacted() }
	r, outcome := &Review{file: f, Differences: []Difference{}}, redacted(mcp.Describe())
	if outcome.Result["ok"] != true {
		return nil, fmt.Errorf("%s cannot be asked for its tools: %s", f.Name, outcome.Message())
	}
	if err := canon.Decode(canon.Bytes(outcome.Result["body"]), &r.server); err != nil {
		return nil, err
	}
	r.pack = recognise(r.server.Name)
	r.Pack, r.values = r.pack.name, r.pack.values(r.server, redacted, f.options.Environ)
	if len(r.values) == 0 {
		r.values = f.lock.Values
	}
	r.compare()
	return r, nil
}

// Knows reports whether a name is that of a tool of the server, or of a difference.
func (r *Review) Knows(tool string) bool {
	return r.server.Tools[tool].Pin != "" || slices.ContainsFunc(r.Differences, func(d Difference) bool { return d.Tool == tool })
}

// Relocate brings the values that a pack took from the server up to date, after its command has changed.
func (r *Review) Relocate() {
	f := r.file
	var moves []string
	for name, was := range f.lock.Values {
		if is := r.values[name]; is != "" && is != was { // one that stays may be spelled like one that moves
			moves, f.lock.Values[name] = append(moves, was+" + \"", is+" + \""), is
		}
	}
	move := strings.NewReplacer(moves...)
	f.root.in("actions").each(func(_ string, c mapping) { c.in("canonical").walk(func(n mapping) { n.Value = move.Replace(n.Value) }) })
}

func (r *Review) compare() {
	f, tools := r.file, r.server.Tools
	users, stale, taken := map[string][]string{}, map[string]bool{}, []string{}
	f.root.in("actions").each(func(action string, c mapping) {
		taken = append(taken, c.in("mcp").text("name"), strings.TrimPrefix(action, f.Name+"."))
		if execute := c.in("execute"); execute.text("connector") == f.Name {
			what := execute.text("tool") + execute.text("method")
			users[what] = append(users[what], action)
		}
		for _, call := range f.pinned(c) {
			stale[call.text("tool")] = stale[call.text("tool")] || !tools[call.text("tool")].Matches(call.text("pin"))
		}
	})
	wanted := map[string]string{}
	for name := range tools {
		if _, locked := f.lock.Tools[name]; !locked && users[name] == nil { // one whose action the user has removed stays away
			wanted[name] = name
		}
	}
	offered := toolname.Assign(wanted, taken...)
	for _, name := range canon.Keys(tools) {
		if offered[name] != "" {
			r.Differences = append(r.Differences, r.added(name, offered[name]))
		} else if stale[name] {
			r.Differences = append(r.Differences, r.changed(name, users[name]))
		}
	}
	for _, name := range canon.Keys(stale) {
		if _, is := tools[name]; !is {
			r.Differences = append(r.Differences, Difference{Tool: name, Status: Gone, Notes: []string{"what uses it is withheld until it is back"}})
		}
	}
	for _, method := range offeredMethods(r.server) {
		if users[method] == nil && !slices.Contains(f.lock.Methods, method) {
			action := f.Name + "." + methods[method].action
			r.Differences = append(r.Differences, Difference{Tool: method, Status: New, Action: action, Effect: contract.Read, Accept: func() {
				f.put(action, f.methodContract(method))
				f.lock.Methods = append(f.lock.Methods, method)
			}})
		}
	}
}

// pinned lists the calls of a contract that are pinned to a tool of this server.
func (f *File) pinned(c mapping) []mapping {
	return slices.DeleteFunc(calls(c), func(call mapping) bool { return call.text("connector") != f.Name || call.text("pin") == "" })
}

func (r *Review) added(name, offered string) Difference {
	d := Difference{Tool: name, Status: New, Action: r.file.Name + "." + offered, Offered: offered, Diff: r.diff(name)}
	c, err := r.draft(&d)
	if err != nil {
		return Difference{Tool: name, Status: Unusable, Notes: []string{err.Error()}}
	}
	d.Accept = func() {
		r.file.put(d.Action, c)
		r.file.splitSaving(d.Action)
		r.file.addPackVariants(d.Action, r.pack, r.values, r.server.Tools)
		r.repin(name)
	}
	return d
}

// draft writes a new contract: the pack's, if that fits this server, or else a plain one.
func (r *Review) draft(d *Difference) (mapping, error) {
	var c mapping
	if _, known := r.pack.Tools[d.Tool]; known {
		c = r.pack.contract(d.Tool, onlyReads(r.server.Tools[d.Tool]), r.file.Name, r.values)
		err := r.finish(d, c)
		if err == nil {
			return c, nil
		}
		d.Notes = append(d.Notes, "the pack's contract does not fit: "+err.Error())
	}
	return r.plain(d, c)
}

// plain writes a contract in place of one that does not fit, if any, and needs a person wherever that one did.
func (r *Review) plain(d *Difference, unfit mapping) (mapping, error) {
	if d.Tool == "" {
		return mapping{}, errors.New("it has no name")
	}
	approval, effect := unfit.text("approval"), cmp.Or(unfit.text("effect"), contract.Read)
	c := plainContract(d.Tool, approval == "" && effect == contract.Read && onlyReads(r.server.Tools[d.Tool]))
	c.setOrRemove("approval", approval, approval != "")
	schema, _, _ := input.Adapt(r.server.Tools[d.Tool].Definition["inputSchema"]) // finish reports the error
	if input.HasKey(schema) {                                                     // each intent has a key of its own, so only a join keeps a retry from acting twice
		c.setOrRemove("repeat_after", nil, false)
	}
	return c, r.finish(d, c)
}

// finish fits a new contract to its tool, and has the difference say what accepting it would give.
func (r *Review) finish(d *Difference, c mapping) error {
	notes, err := define(c, r.server.Tools[d.Tool], mcp.Tool{})
	if err == nil {
		c.in("mcp").set("name", d.Offered)
		err = cmp.Or(r.file.complete(c, r.server.Tools), r.file.compiles(c))
	}
	if err == nil {
		d.Notes, d.Effect, d.Verifies = append(d.Notes, notes...), c.text("effect"), c.in("readback").Node != nil && c.text("readback") != "none"
	}
	return err
}

// changed keeps what the user has made of each contract, unless that no longer fits the tool.
func (r *Review) changed(name string, actions []string) Difference {
	f, tool, was := r.file, r.server.Tools[name], r.file.lock.Tools[name]
	d, updated := Difference{Tool: name, Status: Changed, Diff: r.diff(name)}, map[string]mapping{}
	writesNow := !onlyReads(tool) && (onlyReads(was) || was.Pin == "")
	var anew []string
	for _, action := range actions {
		c := f.root.in("actions").in(action)
		trial := expanded(c.Node)
		d.Action, d.Offered, d.Effect = action, f.offeredName(action), c.text("effect")
		notes, err := define(trial, tool, was)
		err = cmp.Or(err, f.compiles(trial))
		if err == nil && writesNow && d.Effect == contract.Read {
			err = errors.New("the tool does not say that it only reads")
		}
		updated[action] = c
		if err == nil {
			d.Notes = append(d.Notes, notes...)
			continue
		}
		d.Notes, anew = append(d.Notes, "its contract is written anew, because "+err.Error()), append(anew, action)
		if updated[action], err = r.plain(&d, c); err != nil {
			return Difference{Tool: name, Status: Unusable, Notes: []string{err.Error()}, Diff: d.Diff}
		}
	}
	d.Accept = func() {
		for _, action := range actions {
			c := updated[action]
			if slices.Contains(anew, action) {
				f.rewrite(action, c)
			} else {
				_, _ = define(c, tool, was) // it has been tried
			}
			f.rekey(action, c)
			f.splitSaving(action)
		}
		r.repin(name)
	}
	return d
}

// repin pins every call of a tool to its present definition.
func (r *Review) repin(name string) {
	f, tool := r.file, r.server.Tools[name]
	f.root.in("actions").each(func(_ string, c mapping) {
		for _, call := range f.pinned(c) {
			// A contract that is accepted must not bring in the change to another tool that was not.
			if accepted := f.lock.Tools[call.text("tool")].Pin; call.text("tool") == name {
				call.set("pin", tool.Pin)
			} else if accepted != "" && r.server.Tools[call.text("tool")].Matches(call.text("pin")) {
				call.set("pin", accepted)
			}
		}
	})
	f.lock.Tools[name] = tool
	if f.lock.Values == nil {
		f.lock.Pack, f.lock.Values = r.Pack, r.values
	}
}

func (r *Review) diff(name string) string {
	spell := func(t mcp.Tool) []byte {
		var text bytes.Buffer
		if t.Definition != nil {
			_ = json.Indent(&text, append(canon.Bytes(t.Definition), '\n'), "", "  ") // it is JSON
		}
		return text.Bytes()
	}
	_, lines, _ := strings.Cut(string(diff.Diff("accepted", spell(r.file.lock.Tools[name]), "offered", spell(r.server.Tools[name]))), "\n")
	return lines
}
