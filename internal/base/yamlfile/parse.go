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

// These are the limits on one file. A value counts again wherever an alias repeats it, and a long value counts once for
// every 64 bytes.
const (
	MaxBytes  = 8 << 20
	maxValues = 500_000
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

// Parse parses a file with one YAML document, and appends its errors to diags. It returns nil if there is no tree to
// read.
func Parse(file string, data []byte, diags *Diagnostics) *Node {
	root := &Node{File: file, Line: 1, diags: diags}
	if len(data) > MaxBytes {
		root.Errorf("the file is larger than %d MiB; split it with include", MaxBytes>>20)
		return nil
	}
	r := reader{lines: strings.Split(string(data), "\n")}
	documents, err := decode(data)
	switch {
	case err != nil:
		r.reportSyntaxError(root, err, data)
	case len(documents) == 0:
		root.Errorf("the file is empty; doorsill init writes one to start from")
	case len(documents) > 1:
		root.Line = documents[1].Line
		root.Errorf("a second YAML document starts here; remove the --- or move it to an included file")
	default:
		before := len(*diags)
		r.convert(root, documents[0].Content[0], 0)
		if r.values <= maxValues {
			return root
		}
		*diags, root.muted = (*diags)[:before], false
		root.Errorf("the file nests more than %d deep, or has more than %d values with its aliases expanded", canon.MaxDepth, maxValues)
	}
	return nil
}

// decode returns the documents that are not empty.
func decode(data []byte) (documents []yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		if document.Content[0].ShortTag() != "!!null" {
			documents = append(documents, document)
		}
	}
}

// reader converts the YAML library's nodes to ours, and counts the values against maxValues.
type reader struct {
	lines  []string
	values int
}

func (r *reader) convert(n *Node, y *yaml.Node, depth int) {
	r.values += 1 + (len(n.Path)+len(y.Value))/64
	if depth > canon.MaxDepth {
		r.values += maxValues
	}
	if r.values > maxValues {
		return
	}
	if tagged(y) {
		n.Rejectf("%s", tagHint)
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
			if r.values > maxValues {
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
		if r.values > maxValues {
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
		fields = append(fields, field)
		seen[key.Value] = key.Line
	}
	for _, field := range merged {
		if _, given := seen[field.Key]; !given {
			fields = append(fields, field)
			seen[field.Key] = field.Line
		}
	}
	return fields
}

// merge returns the fields that a << key merges into n.
func (r *reader) merge(n *Node, y *yaml.Node, depth int) (fields mapping) {
	sources := []*yaml.Node{y}
	if y.Kind == yaml.SequenceNode {
		sources = y.Content
	}
	for _, source := range sources {
		other := *n
		r.convert(&other, source, depth+1)
		if r.values > maxValues {
			break
		}
		fields = append(fields, other.Fields()...)
	}
	return fields
}

func (r *reader) scalar(n *Node, y *yaml.Node) {
	if r.truncatedByComment(y) {
		n.Rejectf("%s", commentHint)
	}
	switch y.ShortTag() {
	case "!!null":
	case "!!bool":
		n.value = strings.EqualFold(y.Value, "true")
	case "!!int", "!!float":
		if _, err := canon.Reduce(canon.Number(y.Value)); err != nil {
			n.Rejectf("YAML reads this as a number in an ambiguous spelling; write plain decimal digits, or put it in quotes as text")
			return
		}
		n.value = canon.Number(y.Value)
	default:
		n.value = y.Value
	}
}
