package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Limits on a description. Values count again wherever a YAML alias repeats them.
const (
	maxBytes  = 64 << 20
	maxValues = 5_000_000
)

// readDocument parses a JSON or YAML document, and keeps its numbers exact.
func readDocument(from io.Reader) (any, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxBytes:
		return nil, fmt.Errorf("it is larger than %d MiB", maxBytes>>20)
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
		return readJSON(data)
	}
	return readYAML(data)
}

func readJSON(data []byte) (any, error) {
	value, err := canon.Parse(data)
	if syntax, is := errors.AsType[*jsontext.SyntacticError](err); is {
		return nil, fmt.Errorf("line %d: not valid JSON: %w", 1+bytes.Count(data[:syntax.ByteOffset], []byte("\n")), syntax.Err)
	}
	return value, err
}

func readYAML(data []byte) (value any, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return value, nil
		case err != nil:
			return nil, syntaxError(err, data)
		case document.Content[0].ShortTag() == "!!null":
			continue
		case value != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts here; keep one", document.Line)
		}
		if value, err = new(yamlConverter).value(document.Content[0], 0); err != nil {
			return nil, err
		}
	}
}

// syntaxError quotes the offending line, because the cause is often an invisible character.
func syntaxError(err error, data []byte) error {
	if load, is := errors.AsType[*yaml.LoadError](err); is {
		number := 0
		for line := range bytes.Lines(data) {
			number++
			if number == load.Mark.Line {
				return fmt.Errorf("line %d: not valid YAML: %s, in %.60q", number, load.Message, bytes.TrimRight(line, "\r\n"))
			}
		}
	}
	return fmt.Errorf("not valid YAML: %w", err)
}

// yamlConverter converts YAML nodes to JSON values, and counts them. It is more lenient than the parser for releases,
// because the user does not own the description: a tag is ignored, and a number that is not valid in JSON becomes a
// string.
type yamlConverter struct{ values int }

func (e *yamlConverter) value(n *yaml.Node, depth int) (_ any, err error) {
	e.values += 1 + len(n.Value)/64
	if e.values > maxValues || depth > canon.MaxDepth {
		return nil, fmt.Errorf("line %d: it nests more than %d deep, or has more than %d values with its aliases expanded",
			n.Line, canon.MaxDepth, maxValues)
	}
	switch n.Kind {
	case yaml.AliasNode:
		return e.value(n.Alias, depth+1)
	case yaml.MappingNode:
		return e.mapping(n, depth)
	case yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = e.value(n.Content[i], depth+1)
		}
		return items, err
	}
	switch n.ShortTag() {
	case "!!null":
		return nil, nil
	case "!!bool":
		return strings.EqualFold(n.Value, "true"), nil
	case "!!int", "!!float":
		if _, err := canon.Reduce(canon.Number(n.Value)); err == nil {
			return canon.Number(n.Value), nil
		}
	}
	return n.Value, nil
}

func (e *yamlConverter) mapping(n *yaml.Node, depth int) (any, error) {
	fields, merged := canon.Object{}, []any{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0]
		e.values += len(key.Value) / 64
		value, err := e.value(pair[1], depth+1)
		switch _, twice := fields[key.Value]; {
		case err != nil:
			return nil, err
		case key.ShortTag() == "!!merge":
			merged = append(merged, canon.List(value)...)
		case twice:
			return nil, fmt.Errorf("line %d: %.60q is given twice; keep one", key.Line, key.Value)
		default:
			fields[key.Value] = value
		}
	}
	for _, other := range merged {
		for key, value := range objectOf(other) {
			if _, given := fields[key]; !given {
				fields[key] = value
			}
		}
	}
	return fields, nil
}

// objectOf returns v as an object, or nil if it is not one.
func objectOf(v any) canon.Object { object, _ := v.(canon.Object); return object }

// textOf returns a string, or a number as it was written, because YAML parses an unquoted version as a number. It
// returns "" for anything else.
func textOf(v any) string {
	if number, is := v.(canon.Number); is {
		return string(number)
	}
	text, _ := v.(string)
	return text
}
