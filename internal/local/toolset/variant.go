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
	"github.com/doorsill/doorsill/internal/release/expr"
)

// A variant is a second action for the same tool. It handles the calls that the first action's contract would describe
// wrongly, such as a read that is asked to save its output to a file.

const fileOutputSuffix = "_to_file"

var (
	outputName        = regexp.MustCompile(`(?i)^(out(put)?|save|dest(ination)?)[_-]?(file|path|dir|to)`)
	pathName          = regexp.MustCompile(`(?i)file|path|dir`)
	outputDescription = regexp.MustCompile(`(?i)\b(save|write|be (saved|written))\b`)
)

// fileOutputArguments returns the arguments whose name or description suggests that they make the tool write a file.
func fileOutputArguments(c mapping) (names []string) {
	c.get("input").get("properties").each(func(name string, schema mapping) {
		if outputName.MatchString(name) ||
			pathName.MatchString(name) && outputDescription.MatchString(schema.text("description")) {
			names = append(names, name)
		}
	})
	return names
}

// splitFileOutput makes a read reject the arguments that write a file, and adds a variant that accepts them and needs
// approval. It does nothing if the contract already has the same check.
func (f *File) splitFileOutput(action string) {
	c := f.actions().get(action)
	outputs := fileOutputArguments(c)
	if !isRead(c) || outputs == nil {
		return
	}
	var absent []string
	for _, name := range outputs {
		absent = append(absent, fmt.Sprintf("!(%s in dyn(args))", strconv.Quote(name)))
	}
	guard, checks := strings.Join(absent, " && "), c.ensureList("require")
	if slices.ContainsFunc(checks.Content, func(check *yaml.Node) bool { return mapping{check}.text("that") == guard }) {
		return
	}
	names := strings.Join(outputs, " or ")
	variant := plainContract(toolOf(c), false)
	variant.set("execute", expanded(c.get("execute").Node))
	variant.set("description", fmt.Sprintf("As %s, but it takes %s, and writes that file.", f.offeredName(action), names))
	offered := f.addVariant(action, fileOutputSuffix, variant)
	check := newMapping()
	check.set("that", guard)
	const message = "with %s this tool writes a file, which needs approval; leave that out, or call %s"
	check.set("else", expr.Escape(fmt.Sprintf(message, names, offered)))
	checks.Content = append(checks.Content, check.Node)
	c.order(fieldOrder...)
}

// addPackVariants adds the variants that a pack defines for the tool of an action.
func (f *File) addPackVariants(action string, p pack, values map[string]string, tools map[string]mcp.Tool) {
	tool := toolOf(f.actions().get(action))
	for _, suffix := range canon.Keys(p.Variants[tool]) {
		fields := p.Variants[tool][suffix]
		variant := overlay(&fields, tool, false, f.Name, values)
		if err := f.pinCalls(variant, tools); err == nil {
			f.addVariant(action, suffix, variant)
		}
	}
}

// addVariant adds a variant with the action's input and limits, and returns its name as a tool. It adds nothing if the
// variant exists or is invalid, or if the action is forbidden.
func (f *File) addVariant(action, suffix string, variant mapping) (offered string) {
	actions, name := f.actions(), action+suffix
	if actions.has(name) || f.forbids(action) {
		return f.offeredName(action) + suffix
	}
	var taken []string
	actions.each(func(other string, _ mapping) { taken = append(taken, f.offeredName(other)) })
	offered = toolname.Assign(map[string]string{name: f.offeredName(action) + suffix}, taken...)[name]
	c := actions.get(action)
	variant.ensureMap("mcp").set("name", offered)
	for _, field := range []string{"input", "approval", "sensitive"} {
		if c.has(field) {
			variant.set(field, expanded(c.get(field).Node))
		}
	}
	variant.order(fieldOrder...)
	if f.validate(variant) != nil {
		return offered
	}
	f.shareLimits(action, name)
	f.addAction(name, variant)
	return offered
}

func (f *File) isVariant(action string, p pack) bool {
	actions := f.actions()
	suffixes := append(canon.Keys(p.Variants[toolOf(actions.get(action))]), fileOutputSuffix)
	return slices.ContainsFunc(suffixes, func(suffix string) bool {
		first, found := strings.CutSuffix(action, suffix)
		return found && actions.has(first)
	})
}

// offeredName returns the name of an action as an MCP tool.
func (f *File) offeredName(action string) string {
	if name := f.actions().get(action).get("mcp").text("name"); name != "" {
		return name
	}
	return toolname.Assign(map[string]string{action: action})[action]
}
