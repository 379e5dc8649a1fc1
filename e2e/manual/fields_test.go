package manual

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/release"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// callPrefix starts the path of a call's field. Calls appear in several places, and their fields are listed once.
const callPrefix = "CALL."

// A field goes in the last section whose path is a prefix of the field's path.
var sections = []struct{ path, title, about string }{
	{"", "The file", "See [contracts](../contracts.md#the-file)."},
	{"use.", "Use", "An entry of `use` is a [pack](../packs.md) with its version, or has these."},
	{"connectors.NAME.", "A connector", "An entry of `connectors`. It has exactly one kind."},
	{"connectors.NAME.http.", "HTTP settings", "See [the `http` connector](../http.md)."},
	{"connectors.NAME.mcp.", "MCP settings", "See [the `mcp` connector](../mcp.md#the-connector)."},
	{"connectors.NAME.sql.", "SQL settings", "See [the `sql` connector](../sql.md)."},
	{"connectors.NAME.git.", "Git settings", "See [the `git` connector](../git.md)."},
	{"connectors.NAME.command.", "Command settings", "See [the `command` connector](../command.md)."},
	{"actions.NAME.", "An action", "An entry of `actions`. See [contracts](../contracts.md#an-action)."},
	{"actions.NAME.recovery.", "Recovery", "An action's `recovery`. See [doubt](../lifecycle.md#doubt)."},
	{callPrefix, "A call", "`execute`, a state read, a readback, its `reads` and `resume` are [calls](../contracts.md#calls). Each takes the fields of its connector's kind."},
	{"policy.", "A rule", "An entry of `policy`. See [policy](../policy.md#rules)."},
	{"budgets.", "A budget", "An entry of `budgets`. See [budgets](../policy.md#budgets)."},
	{"cases.", "Cases", "Under `cases`. See [cases and claims](../cases.md)."},
	{"notify.NAME.", "A destination", "An entry of `notify`. See [notifications](../notifications.md)."},
	{"identity.", "Identity", "Under `identity`. See [identity](../identity.md)."},
}

// schema is what the page needs of a JSON Schema. It is read as YAML, which keeps the order of the fields.
type schema struct {
	Ref                     string `yaml:"$ref"`
	Description             string
	Type, Default           any
	Minimum, Maximum        *int
	Required, Enum          []string
	AllOf                   []*schema `yaml:"allOf"`
	AnyOf                   []*schema `yaml:"anyOf"`
	Items                   *schema
	Properties, Definitions yaml.Node
	Each                    yaml.Node `yaml:"additionalProperties"`
}

type fieldWalk struct {
	*testing.T
	root *schema
	rows map[string][][]string
	// listed holds the path at which each $ref's fields were listed.
	listed map[string]string
	seen   map[string]bool
}

func fields(t *testing.T, p *page) {
	w := fieldWalk{T: t, rows: map[string][][]string{}, listed: map[string]string{"#/definitions/kinds/properties/http": "http"}, seen: map[string]bool{}}
	Check(t, yaml.Unmarshal(release.Schema, &w.root))
	w.walk("", w.root)
	p.text("# The fields of doorsill.yaml")
	p.text("From the JSON Schema that `doorsill schema` prints. `NAME` is a name of your choosing, and *texts* is one text or a list of\nthem. A field under a list belongs to each of its items.")
	for _, s := range sections {
		if w.rows[s.path] == nil {
			t.Errorf("the schema has nothing under %s", s.path)
		}
		p.text("## %s\n\n%s", s.title, s.about)
		p.table(w.rows[s.path], "Field", "Type", "Meaning", "Default")
	}
}

// walk adds a row for each field of a schema, at any depth.
func (w fieldWalk) walk(path string, s *schema) {
	for _, form := range w.forms(s) {
		if form.Ref != "" && w.listed[form.Ref] == "" {
			w.listed[form.Ref] = path
		}
		if form.Items != nil {
			w.walk(path, form.Items)
		}
		if form.Each.Kind == yaml.MappingNode {
			w.walk(path+"NAME.", w.read(&form.Each))
		}
		connector := w.member(form.Properties, "connector")
		for pair := range slices.Chunk(form.Properties.Content, 2) {
			name, field, at := pair[0].Value, w.read(pair[1]), path
			if connector != nil && connector.Ref != "" && field.Ref != "" {
				at = callPrefix
			}
			w.field(at+name, field, slices.Contains(form.Required, name))
		}
	}
}

func (w fieldWalk) field(path string, s *schema, required bool) {
	if w.seen[path] {
		return
	}
	w.seen[path] = true
	var meaning, defaultValue, like string
	for _, form := range w.forms(s) {
		meaning = cmp.Or(meaning, prose(form.Description))
		if form.Default != nil {
			defaultValue = code(fmt.Sprint(form.Default))
		}
		if form.Ref != "" && w.target(form.Ref).Properties.Content != nil {
			like = cmp.Or(like, w.listed[form.Ref])
		}
	}
	if meaning == "" {
		w.Errorf("%s needs a description in doorsill.schema.json", path)
	}
	if words, otherwise, has := strings.Cut(meaning, " Default: "); has {
		meaning, defaultValue = words, strings.ToUpper(otherwise[:1])+strings.TrimSuffix(otherwise[1:], ".")
	}
	if required {
		defaultValue = "Required"
	}
	if like != "" {
		meaning += " Its fields are those of " + code(strings.TrimSuffix(strings.TrimPrefix(like, callPrefix), ".")) + "."
	}
	section := ""
	for _, candidate := range sections {
		if strings.HasPrefix(path, candidate.path) {
			section = candidate.path
		}
	}
	w.rows[section] = append(w.rows[section], []string{code(strings.TrimPrefix(path, section)), cmp.Or(strings.Join(w.types(s), " or "), "any"), meaning, defaultValue})
	if like == "" {
		w.walk(path+".", s)
	}
}

// typeWords holds the page's name for each JSON type, and for each definition that it shows as a type.
var typeWords = map[string]string{
	"string": "text", "integer": "number", "number": "number", "boolean": "bool", "array": "list", "object": "map",
	"texts": "texts", "expression": "expression", "duration": "duration",
}

// types returns the types or values that a field accepts.
func (w fieldWalk) types(s *schema) (all []string) {
	switch name := strings.TrimPrefix(s.Ref, "#/definitions/"); {
	case typeWords[name] != "":
		return []string{typeWords[name]}
	case s.Ref != "":
		return w.types(w.target(s.Ref))
	case s.Enum != nil:
		return []string{code(slices.Compact(s.Enum)...)}
	case s.Minimum != nil && s.Maximum != nil:
		return []string{fmt.Sprintf("%d to %d", *s.Minimum, *s.Maximum)}
	}
	for name := range strings.FieldsSeq(strings.Trim(fmt.Sprint(s.Type), "[]")) {
		all = append(all, typeWords[name])
	}
	for _, form := range slices.Concat(s.AllOf, s.AnyOf) {
		all = append(all, w.types(form)...)
	}
	return slices.DeleteFunc(all, func(word string) bool { return word == "" })
}

// forms returns a schema with every schema that it includes through $ref, allOf or anyOf.
func (w fieldWalk) forms(s *schema) []*schema {
	all := []*schema{s}
	if s.Ref != "" {
		all = append(all, w.forms(w.target(s.Ref))...)
	}
	for _, form := range slices.Concat(s.AllOf, s.AnyOf) {
		all = append(all, w.forms(form)...)
	}
	return all
}

func (w fieldWalk) target(ref string) *schema {
	name, field, nested := strings.Cut(strings.TrimPrefix(ref, "#/definitions/"), "/properties/")
	if nested {
		return w.member(w.member(w.root.Definitions, name).Properties, field)
	}
	return w.member(w.root.Definitions, name)
}

func (w fieldWalk) member(mapping yaml.Node, name string) *schema {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name {
			return w.read(pair[1])
		}
	}
	return nil
}

func (w fieldWalk) read(node *yaml.Node) (s *schema) {
	Check(w, node.Decode(&s))
	return s
}
