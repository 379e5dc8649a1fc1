package source

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/canon"
)

// Limits on one file. Values count again wherever an alias repeats them.
const (
	MaxBytes  = 8 << 20
	MaxValues = 500_000
)

const quoteHint = "put the whole value in quotes"

// Parse reads one YAML document. It returns nil if there is none to read.
func Parse(file string, data []byte, faults *Faults) *Node {
	root := &Node{File: file, Line: 1, faults: faults}
	if len(data) > MaxBytes {
		root.Fault("the file is larger than %d MiB; split it with include", MaxBytes>>20)
		return nil
	}
	r := reader{lines: strings.Split(string(data), "\n")}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var first, second yaml.Node
	if err := decoder.Decode(&first); err != nil {
		r.syntax(root, err)
		return nil
	}
	if err := decoder.Decode(&second); err != nil && !errors.Is(err, io.EOF) {
		r.syntax(root, err)
		return nil
	} else if err == nil && second.Content[0].ShortTag() != "!!null" {
		root.Line = second.Line
		root.Fault("a second YAML document starts here; remove the --- or move it to an included file")
		return nil
	}
	if r.convert(root, first.Content[0], 0); r.values > MaxValues {
		root.muted = false
		root.Fault("the file nests more than %d deep, or has more than %d values with its aliases expanded", canon.MaxDepth, MaxValues)
		return nil
	}
	return root
}

type reader struct {
	lines  []string
	values int
}

func (r *reader) line(number int) string {
	if number < 1 || number > len(r.lines) {
		return ""
	}
	return r.lines[number-1]
}

// needsQuotes finds what YAML takes for its own syntax in an expression.
var needsQuotes = regexp.MustCompile(`\$\{\{|[:-] +!| \? .* : |: +["'].*["'] *[^ #,}\]\r]`)

func (r *reader) syntax(at *Node, err error) {
	if errors.Is(err, io.EOF) {
		at.Fault("the file is empty; doorsill init writes one to start from")
		return
	}
	message := err.Error()
	if load, is := errors.AsType[*yaml.LoadError](err); is {
		at.Line, message = max(load.Mark.Line, 1), strings.TrimSpace(load.Message+" "+load.ContextMsg)
	}
	switch line := r.line(at.Line); {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		message += "; indent with spaces, not tabs"
	case needsQuotes.MatchString(line):
		message += "; if this line holds an expression, " + quoteHint
	}
	at.Fault("not valid YAML: %s", message)
}

func (r *reader) convert(n *Node, y *yaml.Node, depth int) {
	if r.values++; depth > canon.MaxDepth {
		r.values += MaxValues
	}
	if r.values > MaxValues {
		return
	}
	if r.tagged(y) {
		n.Fault("YAML reads a leading ! as a tag and drops it; %s", quoteHint)
		n.Mute()
		return
	}
	switch y.Kind {
	case yaml.AliasNode:
		r.convert(n, y.Alias, depth+1)
	case yaml.MappingNode:
		n.value = r.mapping(n, y, depth)
	case yaml.SequenceNode:
		items := make(list, len(y.Content))
		for i, content := range y.Content {
			items[i] = n.item(i)
			items[i].Line = content.Line
			r.convert(items[i], content, depth+1)
		}
		n.value = items
	default:
		scalar(n, y)
	}
}

// tagged also finds the bare tag in "! a".
func (r *reader) tagged(y *yaml.Node) bool {
	if y.Style&yaml.TaggedStyle != 0 || y.Tag == "!" {
		return y.Tag != "!!str"
	}
	return false
}

func (r *reader) mapping(n *Node, y *yaml.Node, depth int) mapping {
	fields, merged, seen := mapping{}, mapping{}, map[string]int{}
	for pair := range slices.Chunk(y.Content, 2) {
		key, value := pair[0], pair[1]
		field := n.field(key.Value)
		field.Line = key.Line
		if key.ShortTag() == "!!merge" {
			merged = append(merged, r.merge(n, value, depth)...)
			continue
		}
		if key.Kind != yaml.ScalarNode {
			field.Fault("a key must be text; if this is an expression, write ${{ … }} and %s", quoteHint)
			continue
		}
		if first, twice := seen[key.Value]; twice {
			field.Fault("is already given on line %d; keep one", first)
			continue
		}
		if value.LineComment == "" && value.Value == "" {
			value.LineComment = key.LineComment
		}
		r.convert(field, value, depth+1)
		fields, seen[key.Value] = append(fields, field), key.Line
	}
	for _, field := range merged {
		if _, given := seen[field.Key]; !given {
			fields, seen[field.Key] = append(fields, field), field.Line
		}
	}
	return fields
}

// merge reads the mappings that a << key brings into n.
func (r *reader) merge(n *Node, y *yaml.Node, depth int) (fields mapping) {
	sources := []*yaml.Node{y}
	if y.Kind == yaml.SequenceNode {
		sources = y.Content
	}
	for _, source := range sources {
		other := *n
		r.convert(&other, source, depth+1)
		fields = append(fields, other.Fields()...)
	}
	return fields
}

// eaten finds a comment that was meant as part of the value before it.
func eaten(value, comment string) bool {
	rest := strings.TrimPrefix(comment, "#")
	tight := rest != "" && rest[0] != ' ' && rest[0] != '#'
	return strings.HasPrefix(strings.TrimSpace(rest), "${{") || tight && strings.Contains(value+rest, "${{")
}

func scalar(n *Node, y *yaml.Node) {
	if y.Style == 0 && eaten(y.Value, y.LineComment) {
		n.Fault("YAML reads %q as a comment and drops it; %s", strings.TrimSpace(y.LineComment), quoteHint)
		n.Mute()
	}
	switch y.ShortTag() {
	case "!!null":
	case "!!bool":
		n.value = strings.EqualFold(y.Value, "true")
	case "!!int", "!!float":
		if _, err := canon.Reduce(canon.Number(y.Value)); err != nil {
			n.Fault("%.40s is ambiguous; write a plain decimal number, or quote it as text", y.Value)
			n.Mute()
			return
		}
		n.value = canon.Number(y.Value)
	default:
		n.value = y.Value
	}
}
