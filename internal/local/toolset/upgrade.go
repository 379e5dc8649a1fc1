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
)

// lockFormat marks the lock of a file whose contracts are current. A lock from release 0.1.0 has no format.
const lockFormat = 2

// released holds the packs as release 0.1.0 copied them into files. They are the base of the three-way merge that tells
// a user's edits from generated text, so they must never change.
//
//go:embed v0.1.0/*.yaml
var released embed.FS

var releasedPacks, _ = fs.Sub(released, "v0.1.0")

// Upgrade returns the text of a release file with current contracts, if release 0.1.0 generated it. It returns any
// other text unchanged, including invalid YAML. It writes nothing.
func Upgrade(path string, text []byte, options release.Options) []byte {
	f := &File{Path: path, document: new(yaml.Node), options: options}
	_ = f.readLock() // An unreadable lock is treated as missing.
	if !f.needsUpgrade(text) || yamlfile.Parse(path, text, new(yamlfile.Diagnostics)) == nil {
		return text
	}
	err := yaml.Unmarshal(text, f.document)
	if err != nil || len(f.document.Content) == 0 {
		return text
	}
	mapping{f.document.Content[0]}.get("connectors").each(func(name string, settings mapping) {
		if f.Name == "" && settings.has(mcp.Name) {
			f.Name = name
		}
	})
	if err := f.parse(text); err != nil {
		return text
	}
	f.upgrade()
	upgraded, err := dump(f.document)
	if err != nil {
		return text
	}
	return upgraded
}

// needsUpgrade reports whether the file was generated in an older format. If the lock is missing, it recognizes a
// generated file by its first line.
func (f *File) needsUpgrade(text []byte) bool {
	generated := f.lock.Tools != nil || bytes.HasPrefix(text, []byte("# The tools of the MCP server "))
	return generated && f.lock.Format < lockFormat
}

// upgrade does a three-way merge of each contract, between what 0.1.0 generated, what this version generates, and what
// the file has.
func (f *File) upgrade() {
	f.Upgraded, f.lock.Pack = true, f.packName()
	oldPack, newPack := packNamed(releasedPacks, f.lock.Pack), packNamed(currentPacks, f.lock.Pack)
	tools := f.acceptedTools()
	f.actions().each(func(action string, c mapping) {
		// This loop adds variants as it goes, and those are already current.
		if c.get("execute").text("connector") != f.Name || toolOf(c) == "" || f.isVariant(action, newPack) {
			return
		}
		base := f.releasedContract(c, oldPack, tools)
		if err := f.upgradeAction(action, base, newPack, tools); err != nil {
			note := fmt.Sprintf("%s keeps its contract from 0.1.0, because the pack's new one does not fit: %v", action, err)
			f.UpgradeNotes = append(f.UpgradeNotes, note)
		}
		// Remove a generated settles_within. It is the pack's, or the plain contract's 2s if the pack's did not fit the
		// server.
		claimed := c.get("recovery").text("settles_within")
		if claimed == "2s" || claimed == base.get("recovery").text("settles_within") {
			c.get("recovery").remove("settles_within")
		}
		f.splitFileOutput(action)
	})
}

// releasedContract returns what 0.1.0 generated for the tool that a contract calls.
func (f *File) releasedContract(c mapping, p pack, tools map[string]mcp.Tool) mapping {
	base := p.contract(toolOf(c), isRead(c), f.Name, f.lock.Values)
	if !isRead(base) && !base.get("recovery").has("settles_within") {
		base.get("recovery").set("settles_within", "2s")
	}
	_ = f.pinCalls(base, tools) // If a tool is missing, the file has the plain contract.
	return base
}

func (f *File) upgradeAction(action string, base mapping, newPack pack, tools map[string]mcp.Tool) error {
	c := f.actions().get(action)
	tool, reads := toolOf(c), isRead(c)
	latest := newPack.contract(tool, reads, f.Name, f.lock.Values)
	allowJoinIfKeyed(latest, tools[tool])
	if err := f.pinCalls(latest, tools); err != nil {
		return err
	}
	trial := expanded(c.Node)
	mergeFields(trial, base, latest)
	if err := f.validate(trial); err != nil {
		return err
	}
	for _, field := range mergeFields(c, base, latest) {
		f.UpgradeNotes = append(f.UpgradeNotes,
			fmt.Sprintf("%s keeps your %s, though the generated one has changed", action, field))
	}
	if reads && !isRead(c) {
		f.replaceAction(action, c)
	}
	if !equal(base.get("resource"), latest.get("resource")) {
		f.root.addUnique("rekey", action)
	}
	f.addPackVariants(action, newPack, f.lock.Values, tools)
	return nil
}

// acceptedTools returns the tools in the lock. A tool that is only pinned in the file, as when the lock is missing, has
// only its pin.
func (f *File) acceptedTools() map[string]mcp.Tool {
	tools := map[string]mcp.Tool{}
	for _, call := range f.pinnedCalls() {
		tools[call.text("tool")] = mcp.Tool{Pin: call.text("pin")}
	}
	maps.Copy(tools, f.lock.Tools)
	return tools
}

// packName returns the pack that the lock names. If the lock is missing or predates the pack, it guesses from the names
// of the tools.
func (f *File) packName() string {
	const fewestInCommon = 3
	if f.lock.Pack != "" || f.lock.Format == lockFormat {
		return f.lock.Pack
	}
	tools := f.acceptedTools()
	for _, p := range allPacks() {
		common := 0
		for name := range p.Tools {
			if tools[name].Pin != "" {
				common++
			}
		}
		// If 0.1.0 had this pack and the lock does not name it, the server is a different one.
		ruledOut := len(f.lock.Tools) > 0 && packNamed(releasedPacks, p.name).name != ""
		if common >= fewestInCommon && !ruledOut {
			return p.name
		}
	}
	return ""
}

// mergeFields applies the changes from base to latest to the mapping mine. It returns the fields that it left alone
// because the user has changed them too.
func mergeFields(mine, base, latest mapping) (conflicts []string) {
	var keys []string
	for _, m := range []mapping{latest, base} {
		m.each(func(key string, _ mapping) {
			if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		})
	}
	for _, key := range keys {
		own, old, updated := mine.get(key), base.get(key), latest.get(key)
		switch {
		case equal(old, updated), equal(own, updated):
		case own.is(yaml.MappingNode) && updated.is(yaml.MappingNode):
			for _, inner := range mergeFields(own, old, updated) {
				conflicts = append(conflicts, key+"."+inner)
			}
		case equal(own, old):
			mine.setOrRemove(key, updated, updated.Node != nil)
		case own.is(yaml.SequenceNode) && updated.is(yaml.SequenceNode):
			mergeItems(own, old, updated)
		default:
			conflicts = append(conflicts, key)
		}
	}
	return conflicts
}

// mergeItems applies the additions and removals from base to latest to the list mine.
func mergeItems(mine, base, latest mapping) {
	has := func(list mapping, item *yaml.Node) bool {
		return list.Node != nil && slices.ContainsFunc(list.Content, func(other *yaml.Node) bool {
			return equal(mapping{item}, mapping{other})
		})
	}
	mine.Content = slices.DeleteFunc(slices.Clone(mine.Content), func(item *yaml.Node) bool {
		return has(base, item) && !has(latest, item)
	})
	for _, item := range latest.Content {
		if !has(base, item) && !has(mine, item) {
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
