// Package canon implements canonical JSON, in which equal values have equal bytes, and the digests that are computed
// from it. Start with [Parse], [Bytes] and [Digest].
//
// A plain value is nil, a bool, a string, a [Number], a []any or an [Object].
package canon

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// MaxDepth is the nesting limit for untrusted JSON.
const MaxDepth = 64

// internalDepth is the nesting limit for our own records, which wrap untrusted values.
const internalDepth = 8 * MaxDepth

// Object is a JSON object.
type Object = map[string]any

// Parse parses one untrusted JSON value. It keeps each number as it was written, and rejects duplicate keys, invalid
// UTF-8 and nesting deeper than [MaxDepth].
func Parse(data []byte) (any, error) { return parse(data, MaxDepth) }

// ParseReply returns a target's reply as a value: nil if it is empty, its JSON if [Parse] would accept that, and
// otherwise its text. It skips a byte order mark before JSON, and replaces invalid UTF-8 with U+FFFD.
func ParseReply(data []byte) any {
	value, err := parse(bytes.TrimPrefix(data, []byte("\ufeff")), MaxDepth, jsontext.AllowInvalidUTF8(true))
	if err != nil && len(data) > 0 {
		return strings.ToValidUTF8(string(data), "\ufffd")
	}
	return value
}

func parse(data []byte, depth int, options ...jsontext.Options) (any, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data), options...)
	value, err := read(dec, depth)
	if err != nil {
		return nil, err
	}
	_, err = dec.ReadToken()
	if !errors.Is(err, io.EOF) {
		return nil, errors.New("unexpected data after the JSON value")
	}
	return value, nil
}

func read(dec *jsontext.Decoder, depth int) (any, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case 'n':
		return nil, nil
	case 't', 'f':
		return token.Bool(), nil
	case '"':
		return token.String(), nil
	case '0':
		number := Number(token.String())
		_, err := Reduce(number)
		return number, err
	}
	if depth == 0 {
		return nil, fmt.Errorf("JSON nests more than %d deep", MaxDepth)
	}
	if token.Kind() == '[' {
		return readList(dec, depth-1)
	}
	return readObject(dec, depth-1)
}

func readList(dec *jsontext.Decoder, depth int) (any, error) {
	list := []any{}
	for dec.PeekKind() != ']' {
		item, err := read(dec, depth)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	_, err := dec.ReadToken()
	return list, err
}

func readObject(dec *jsontext.Decoder, depth int) (any, error) {
	object := Object{}
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		key := token.String()
		if object[key], err = read(dec, depth); err != nil {
			return nil, err
		}
	}
	_, err := dec.ReadToken()
	return object, err
}

// Bytes returns the canonical form of v: no white space, keys in code point order, strings escaped as in RFC 8785, and
// numbers as [Reduce] writes them. Anything that is not a plain value goes through [Encode] first. Bytes panics if v
// cannot be represented as JSON, which is always a programming error.
func Bytes(v any) []byte { return bytes.Clone(appendValue(make([]byte, 0, typicalBytes), v)) }

// Most values fit in buffers of these sizes, which are allocated on the stack. Growing a buffer to this size would take
// longer than filling it.
const typicalBytes, typicalKeys = 1024, 24

func appendValue(out []byte, v any) []byte {
	switch v := v.(type) {
	case nil:
		return append(out, "null"...)
	case bool:
		return strconv.AppendBool(out, v)
	case int:
		return strconv.AppendInt(out, int64(v), 10)
	case string:
		out, _ = jsontext.AppendQuote(out, v) // invalid UTF-8 becomes U+FFFD
		return out
	case Number:
		return append(out, must(Reduce(v))...)
	case []any:
		out = append(out, '[')
		for i, item := range v {
			out = appendValue(comma(out, i), item)
		}
		return append(out, ']')
	case []string:
		out = append(out, '[')
		for i, item := range v {
			out, _ = jsontext.AppendQuote(comma(out, i), item)
		}
		return append(out, ']')
	case Object:
		return appendObject(out, v)
	case map[string]string:
		return appendObject(out, v)
	}
	return appendValue(out, Value(v))
}

func appendObject[V any](out []byte, object map[string]V) []byte {
	out = append(out, '{')
	for i, key := range sortedKeys(make([]string, 0, typicalKeys), object) {
		out, _ = jsontext.AppendQuote(comma(out, i), key)
		out = appendValue(append(out, ':'), object[key])
	}
	return append(out, '}')
}

func comma(out []byte, index int) []byte {
	if index > 0 {
		return append(out, ',')
	}
	return out
}

// Value converts any Go value to a plain value that shares no memory with it.
func Value(v any) any { return must(parse(Encode(v), internalDepth)) }

// Text formats v for use in a sentence: a string as it is, a [fmt.Stringer] by its String method, and anything else as
// JSON.
func Text(v any) string {
	switch v := v.(type) {
	case string:
		return v
	case Number: // it is a Stringer too, but needs its canonical form
	case fmt.Stringer:
		return v.String()
	}
	return string(Bytes(v))
}

var exactOptions = json.JoinOptions(
	json.Deterministic(true),
	jsonv1.FormatDurationAsNano(true),
	jsontext.AllowInvalidUTF8(true),
	json.WithMarshalers(json.MarshalToFunc(func(enc *jsontext.Encoder, n stdjson.Number) error {
		return enc.WriteValue(jsontext.Value(n))
	})),
	json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, v *any) (err error) {
		*v, err = read(dec, internalDepth)
		return err
	})),
)

// Encode marshals one of our own records as JSON, keeping its numbers exact. It panics if that is impossible.
func Encode(record any) []byte { return must(json.Marshal(record, exactOptions)) }

// Decode unmarshals the output of [Encode].
func Decode(data []byte, record any) error { return json.Unmarshal(data, record, exactOptions) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(fmt.Errorf("canon: %w", err))
	}
	return v
}
