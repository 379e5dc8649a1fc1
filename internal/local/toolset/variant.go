package toolset

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/toolname"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// A variant is a second action for a tool. It takes the calls that the first action's contract would describe wrongly.

const savingSuffix = "_to_file"

var (
	outputName  = regexp.MustCompile(`(?i)^(out(put)?|save|dest(ination)?)[_-]?(file|path|dir|to)`)
	pathName    = regexp.MustCompile(`(?i)file|path|dir`)
	savingWords = regexp.MustCompile(`(?i)\b(save|write|be (saved|written))\b`)
)

// savingArguments lists the arguments that, by their name or description, have a tool write a file.
func savingArguments(c mapping) (names []string) {
	c.in("input").in("properties").each(func(name string, schema mapping) {
		if outputName.MatchString(name) || pathName.MatchString(name) && savingWords.MatchString(schema.text("description")) {
			names = append(names, name)
		}
	})
	return names
}

// splitSaving has a read refuse the arguments that write a file, and adds a variant that takes them and needs approval.
func (f *File) splitSaving(action string) {
	c := f.root.in("actions").in(action)
	saving := savingArguments(c)
	if c.text("effect") != contract.Read || saving == nil {
		return
	}
	var absent []string
	for _, name := range saving {
		absent = append(absent, fmt.Sprintf("!(%s in dyn(args))", strconv.Quote(name)))
	}
	guard, checks := strings.Join(absent, " && "), c.list("require")
	if slices.ContainsFunc(checks.Content, func(check *yaml.Node) bool { return mapping{check}.text("that") == guard }) {
		return
	}
	names := strings.Join(saving, " or ")
	variant := plainContract(c.in("execute").text("tool"), false)
	variant.set("execute", expanded(c.in("execute").Node))
	variant.set("description", fmt.Sprintf("As %s, but it takes %s, and writes that file.", f.offeredName(action), names))
	offered := f.addVariant(action, savingSuffix, variant)
	check := newMapping()
	check.set("that", guard)
	check.set("else", literal(fmt.Sprintf("with %s this tool writes a file, which needs approval; leave that out, or call %s", names, offered)))
	checks.Content = append(checks.Content, check.Node)
	c.order(fieldOrder...)
}

// addPackVariants adds those that a pack has for the tool of an action.
func (f *File) addPackVariants(action string, p pack, values map[string]string, tools map[string]mcp.Tool) {
	tool := f.root.in("actions").in(action).in("execute").text("tool")
	for _, suffix := range canon.Keys(p.Variants[tool]) {
		fields := p.Variants[tool][suffix]
		variant := overlay(&fields, tool, false, f.Name, values)
		if f.complete(variant, tools) == nil {
			f.addVariant(action, suffix, variant)
		}
	}
}

// addVariant gives it the action's input and the action's limits, and returns its name as a tool. A forbidden action gets none.
func (f *File) addVariant(action, suffix string, variant mapping) (offered string) {
	actions, name := f.root.in("actions"), action+suffix
	if actions.index(name) >= 0 || f.forbids(action) {
		return f.offeredName(action) + suffix
	}
	var taken []string
	actions.each(func(other string, _ mapping) { taken = append(taken, f.offeredName(other)) })
	offered = toolname.Assign(map[string]string{name: f.offeredName(action) + suffix}, taken...)[name]
	c := actions.in(action)
	variant.make("mcp").set("name", offered)
	for _, field := range []string{"input", "approval", "sensitive"} {
		if c.index(field) >= 0 {
			variant.set(field, expanded(c.in(field).Node))
		}
	}
	variant.order(fieldOrder...)
	if f.compiles(variant) != nil {
		return offered
	}
	f.shareLimits(action, name)
	f.put(name, variant)
	return offered
}

func (f *File) isVariant(action string, p pack) bool {
	actions := f.root.in("actions")
	suffixes := append(canon.Keys(p.Variants[actions.in(action).in("execute").text("tool")]), savingSuffix)
	return slices.ContainsFunc(suffixes, func(suffix string) bool {
		first, found := strings.CutSuffix(action, suffix)
		return found && actions.index(first) >= 0
	})
}

func (f *File) offeredName(action string) string {
	if name := f.root.in("actions").in(action).in("mcp").text("name"); name != "" {
		return name
	}
	return toolname.Assign(map[string]string{action: action})[action]
}
