package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Limits on one file. Values count again wherever an alias repeats them, and a
// long one counts once for every 64 bytes.
const (
	MaxBytes  = 8 << 20
	MaxValues = 500_000
)

// ReadFile reads a file of up to [MaxBytes].
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, MaxBytes+1))
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, MaxBytes>>20)
	}
	return data, err
}

// Parse reads one YAML document. It returns nil if there is none to read.
func Parse(file string, data []byte, faults *Diagnostics) *Node {
	root := &Node{File: file, Line: 1, faults: faults}
	if len(data) > MaxBytes {
		root.Errorf("the file is larger than %d MiB; split it with include", MaxBytes>>20)
		return nil
	}
	r := reader{lines: strings.Split(string(data), "\n")}
	documents, err := decode(data)
	switch {
	case err != nil:
		r.syntax(root, err, data)
	case len(documents) == 0:
		root.Errorf("the file is empty; doorsill init writes one to start from")
	case len(documents) > 1:
		root.Line = documents[1].Line
		root.Errorf("a second YAML document starts here; remove the --- or move it to an included file")
	default:
		before := len(*faults)
		r.convert(root, documents[0].Content[0], 0)
		if r.values <= MaxValues {
			return root
		}
		*faults, root.muted = (*faults)[:before], false
		root.Errorf("the file nests more than %d deep, or has more than %d values with its aliases expanded", canon.MaxDepth, MaxValues)
	}
	return nil
}

// decode lists the documents that hold something.
func decode(data []byte) (documents []yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if document.Content[0].ShortTag() != "!!null" {
			documents = append(documents, document)
		}
	}
}

type reader struct {
	lines  []string
	values int
}

func (r *reader) convert(n *Node, y *yaml.Node, depth int) {
	r.values += 1 + (len(n.Path)+len(y.Value))/64
	if depth > canon.MaxDepth {
		r.values += MaxValues
	}
	if r.values > MaxValues {
		return
	}
	if tagged(y) {
		n.Errorf("%s", tagHint)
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
			if r.values > MaxValues {
				return
			}
			items[i] = n.item(i)
			items[i].Line = content.Line
			r.convert(items[i], content, depth+1)
		}
		n.value = items
	default:
		r.scalar(n, y)
	}
}

func (r *reader) mapping(n *Node, y *yaml.Node, depth int) mapping {
	fields, merged, seen := mapping{}, mapping{}, map[string]int{}
	for pair := range slices.Chunk(y.Content, 2) {
		if r.values > MaxValues {
			break
		}
		key, value := pair[0], pair[1]
		field := n.field(key.Value)
		field.Line = key.Line
		if key.ShortTag() == "!!merge" {
			merged = append(merged, r.merge(n, value, depth)...)
			continue
		}
		if key.Kind != yaml.ScalarNode || tagged(key) {
			field.Path = n.Path
			field.Errorf("a key must be plain text; if this is an expression, write it in ${{ }} and %s", quoteHint)
			continue
		}
		if first, twice := seen[key.Value]; twice {
			field.Errorf("is already given on line %d; keep one", first)
			continue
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
		if r.values > MaxValues {
			break
		}
		fields = append(fields, other.Fields()...)
	}
	return fields
}

func (r *reader) scalar(n *Node, y *yaml.Node) {
	if r.eaten(y) {
		n.Errorf("%s", commentHint)
		n.Mute()
	}
	switch y.ShortTag() {
	case "!!null":
	case "!!bool":
		n.value = strings.EqualFold(y.Value, "true")
	case "!!int", "!!float":
		if _, err := canon.Reduce(canon.Number(y.Value)); err != nil {
			n.Errorf("YAML reads this as a number in an ambiguous spelling; write plain decimal digits, or put it in quotes as text")
			n.Mute()
			return
		}
		n.value = canon.Number(y.Value)
	default:
		n.value = y.Value
	}
}
