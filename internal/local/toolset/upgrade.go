package toolset

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	input "github.com/doorsill/doorsill/internal/release/schema"
)

// lockFormat is in the lock of every file that has today's contracts. The locks of 0.1.0 have no format.
const lockFormat = 2

// released has the packs as 0.1.0 copied them into files. They tell a user's edit from generated text, so they never change.
//
//go:embed v0.1.0/*.yaml
var released embed.FS

var releasedPacks, _ = fs.Sub(released, "v0.1.0")

// Upgrade gives the text of a release's file with today's contracts, if 0.1.0 generated it.
// Any other text comes back as it is, and so does one that is not sound YAML.
func Upgrade(path string, text []byte, options release.Options) []byte {
	f := &File{Path: path, document: new(yaml.Node), options: options}
	_ = f.readLock() // one that cannot be read counts as lost
	if !f.outdated(text) || yamlfile.Parse(path, text, new(yamlfile.Diagnostics)) == nil {
		return text
	}
	err := yaml.Unmarshal(text, f.document)
	if err != nil || len(f.document.Content) == 0 {
		return text
	}
	mapping{f.document.Content[0]}.in("connectors").each(func(name string, settings mapping) {
		if f.Name == "" && settings.index(mcp.Name) >= 0 {
			f.Name = name
		}
	})
	err = f.parse(text)
	if err != nil {
		return text
	}
	f.upgrade()
	upgraded, err := dump(f.document)
	if err != nil {
		return text
	}
	return upgraded
}

// outdated knows a file that has lost its lock by its first line.
func (f *File) outdated(text []byte) bool {
	generated := f.lock.Tools != nil || bytes.HasPrefix(text, []byte("# The tools of the MCP server "))
	return generated && f.lock.Format < lockFormat
}

// upgrade makes a three-way merge of each contract: what 0.1.0 generated, what is generated today, and what the file has.
func (f *File) upgrade() {
	f.Upgraded, f.lock.Pack = true, f.packName()
	oldPack, newPack := packNamed(releasedPacks, f.lock.Pack), packNamed(currentPacks, f.lock.Pack)
	tools := f.acceptedTools()
	f.root.in("actions").each(func(action string, c mapping) {
		if c.in("execute").text("connector") != f.Name || c.in("execute").text("tool") == "" || f.isVariant(action, newPack) { // this loop adds variants
			return
		}
		was := f.releasedContract(c, oldPack, tools)
		err := f.upgradeAction(action, was, newPack, tools)
		if err != nil {
			f.UpgradeNotes = append(f.UpgradeNotes, fmt.Sprintf("%s keeps its contract from 0.1.0, because the pack's new one does not fit: %v", action, err))
		}
		// The file may have the plain contract, where the pack's did not fit in 0.1.0.
		claimed := c.in("recovery").text("settles_within")
		if claimed == "2s" || claimed == was.in("recovery").text("settles_within") {
			c.in("recovery").setOrRemove("settles_within", nil, false)
		}
		f.splitSaving(action)
	})
}

// releasedContract is what 0.1.0 generated for the tool of a contract.
func (f *File) releasedContract(c mapping, p pack, tools map[string]mcp.Tool) mapping {
	was := p.contract(c.in("execute").text("tool"), c.text("effect") == contract.Read, f.Name, f.lock.Values)
	if was.text("effect") != contract.Read && was.in("recovery").index("settles_within") < 0 {
		was.in("recovery").set("settles_within", "2s")
	}
	_ = f.complete(was, tools) // if a tool is missing, the file has the plain contract
	return was
}

func (f *File) upgradeAction(action string, was mapping, newPack pack, tools map[string]mcp.Tool) error {
	c := f.root.in("actions").in(action)
	tool, reads := c.in("execute").text("tool"), c.text("effect") == contract.Read
	is := newPack.contract(tool, reads, f.Name, f.lock.Values)
	schema, _, _ := input.Adapt(tools[tool].Definition["inputSchema"]) // a lost lock has none
	if input.HasKey(schema) {
		is.setOrRemove("repeat_after", nil, false)
	}
	if err := f.complete(is, tools); err != nil {
		return err
	}
	trial := expanded(c.Node)
	mergeFields(trial, was, is)
	if err := f.compiles(trial); err != nil {
		return err
	}
	for _, field := range mergeFields(c, was, is) {
		f.UpgradeNotes = append(f.UpgradeNotes, fmt.Sprintf("%s keeps your %s, though the generated one has changed", action, field))
	}
	if reads && c.text("effect") != contract.Read {
		f.rewrite(action, c)
	}
	if !equal(was.in("resource"), is.in("resource")) {
		add(f.root.list("rekey"), action)
	}
	f.addPackVariants(action, newPack, f.lock.Values, tools)
	return nil
}

// acceptedTools has the pins of the lock, and those of the file for a lock that is lost.
func (f *File) acceptedTools() map[string]mcp.Tool {
	tools := map[string]mcp.Tool{}
	f.root.in("actions").each(func(_ string, c mapping) {
		for _, call := range f.pinned(c) {
			tools[call.text("tool")] = mcp.Tool{Pin: call.text("pin")}
		}
	})
	maps.Copy(tools, f.lock.Tools)
	return tools
}

// packName is that in the lock. For a lock that is lost or older than the pack, it goes by the names of the tools.
func (f *File) packName() string {
	const fewestInCommon = 3
	if f.lock.Pack != "" || f.lock.Format == lockFormat {
		return f.lock.Pack
	}
	tools := f.acceptedTools()
	for _, p := range packsIn(currentPacks) {
		common := 0
		for name := range p.Tools {
			if tools[name].Pin != "" {
				common++
			}
		}
		passedOver := len(f.lock.Tools) > 0 && packNamed(releasedPacks, p.name).name != ""
		if common >= fewestInCommon && !passedOver {
			return p.name
		}
	}
	return ""
}

// mergeFields makes in mine the changes from was to is. It gives the fields that it left, because the user has changed them too.
func mergeFields(mine, was, is mapping) (kept []string) {
	var keys []string
	for _, m := range []mapping{is, was} {
		m.each(func(key string, _ mapping) {
			if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		})
	}
	for _, key := range keys {
		own, old, updated := mine.in(key), was.in(key), is.in(key)
		switch {
		case equal(old, updated), equal(own, updated):
		case own.is(yaml.MappingNode) && updated.is(yaml.MappingNode):
			for _, inner := range mergeFields(own, old, updated) {
				kept = append(kept, key+"."+inner)
			}
		case equal(own, old):
			mine.setOrRemove(key, updated, updated.Node != nil)
		case own.is(yaml.SequenceNode) && updated.is(yaml.SequenceNode):
			mergeItems(own, old, updated)
		default:
			kept = append(kept, key)
		}
	}
	return kept
}

func mergeItems(mine, was, is mapping) {
	has := func(list mapping, item *yaml.Node) bool {
		return list.Node != nil && slices.ContainsFunc(list.Content, func(other *yaml.Node) bool { return equal(mapping{item}, mapping{other}) })
	}
	mine.Content = slices.DeleteFunc(slices.Clone(mine.Content), func(item *yaml.Node) bool { return has(was, item) && !has(is, item) })
	for _, item := range is.Content {
		if !has(was, item) && !has(mine, item) {
			mine.Content = append(mine.Content, item)
		}
	}
}

func equal(a, b mapping) bool {
	if a.Node == nil || b.Node == nil {
		return a.Node == b.Node
	}
	return reflect.DeepEqual(a.value(), b.value())
}
