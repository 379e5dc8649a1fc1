package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// assembly is the result of parsing a model's reply. Only the first failure is kept, and a reply with a failure has no
// calls.
type assembly struct {
	id, model string
	// messages is the reply in the form in which it is sent back to the provider.
	messages []any
	calls    []call
	failure  *api.AssemblyFailure
	// paused is true if the provider will continue the turn once it gets the messages back.
	paused bool
}

// call is a complete tool call. Its arguments are the model's raw text, which may not be valid JSON. The kernel
// validates them.
type call struct {
	id, name  string
	arguments json.RawMessage
}

const afterChange = "after_change"

var retries = map[api.Code]string{
	api.Truncated: afterChange, api.TooLarge: afterChange,
	api.Unfinished: "safe", api.ProviderError: "safe", api.Filtered: "never", api.Malformed: "never",
}

func (a *assembly) fail(code api.Code, format string, args ...any) {
	a.failure = cmp.Or(a.failure, &api.AssemblyFailure{Code: code, Message: fmt.Sprintf(format, args...), Retry: retries[code]})
}

// assemble parses a reply, which may be one JSON object, a JSON list of events or a stream of server-sent events.
func assemble(f format, reply []byte) *assembly {
	a := new(assembly)
	reply = bytes.TrimPrefix(reply, []byte("\ufeff"))
	switch start := bytes.TrimLeft(reply, " \t\r\n"); {
	case bytes.HasPrefix(start, []byte("{")):
		f.parseWhole(a, a.event(a.parse(reply)))
	case bytes.HasPrefix(start, []byte("[")):
		var events []canon.Object
		list, _ := a.parse(reply).([]any)
		for _, event := range list {
			events = append(events, a.event(event))
		}
		f.parseStream(a, events)
	default:
		f.parseStream(a, a.events(string(reply)))
	}
	size := 0
	for _, c := range a.calls {
		size += len(c.arguments)
		if c.name == "" {
			a.fail(api.Malformed, "a tool call has no name")
		}
	}
	if len(a.calls) > MaxCalls || size > MaxArguments {
		a.fail(api.TooLarge, "a reply may have %d calls with %d bytes of arguments, and this has %d with %d",
			MaxCalls, MaxArguments, len(a.calls), size)
	}
	if a.failure != nil {
		a.calls, a.messages = nil, nil
	} else if a.paused && a.calls == nil { // report a failure, because a runtime stops when there are no calls
		a.fail(api.Unfinished, "the provider paused the turn; append messages and ask again")
		a.failure.Retry = afterChange
	}
	return a
}

// checkFinishReason fails unless the provider's finish reason means success. The meanings map each known reason to a
// failure code, or to "" for success. An unknown reason is a failure.
func (a *assembly) checkFinishReason(reason string, meanings map[string]api.Code) {
	switch code, known := meanings[reason]; {
	case reason == "":
		a.fail(api.Unfinished, "the reply ends before its finish reason")
	case code == api.Truncated:
		a.fail(code, "the reply was cut off (%s)", reason)
	case code != "" || !known:
		a.fail(cmp.Or(code, api.ProviderError), "the provider ended the reply with %.60q", reason)
	}
}

// setIDAndModel takes the reply's id and model from the first event that has them.
func (a *assembly) setIDAndModel(o canon.Object, id, model string) {
	a.id, a.model = cmp.Or(a.id, a.text(o, id)), cmp.Or(a.model, a.text(o, model))
}

// rejectSecondReply fails if a second reply has begun, as happens when a runtime retries into the same buffer. The
// first reply's calls were abandoned, and must not run.
func (a *assembly) rejectSecondReply(another bool) {
	if another {
		a.fail(api.Malformed, "the stream has more than one reply")
	}
}

// onlyChoice returns the single choice in a list, or nil if there is none. It fails if there are several, because their
// calls are alternatives and must not all run.
func (a *assembly) onlyChoice(o canon.Object, key string) canon.Object {
	all := a.objects(o, key)
	if len(all) == 0 {
		return nil
	}
	if len(all) > 1 || cmp.Or(field[canon.Number](a, all[0], "index"), "0") != "0" {
		a.fail(api.Malformed, "the reply has several %s; ask the model for one, or send the one that you chose at index 0", key)
	}
	return all[0]
}

// expect fails unless the reply had the part that identifies its format.
func (a *assembly) expect(seen bool, mark string) {
	if !seen {
		a.fail(api.Malformed, "the reply has no %s; is it in this format?", mark)
	}
}

// field returns a field's value, or zero if it is absent or null. A value of another type is a failure, so that
// unreadable arguments are not mistaken for no arguments.
func field[T any](a *assembly, o canon.Object, key string) T {
	value, is := o[key].(T)
	if !is && o[key] != nil {
		a.fail(api.Malformed, "the reply's %.60q has the wrong type", key)
	}
	return value
}

func (a *assembly) text(o canon.Object, key string) string { return field[string](a, o, key) }

func (a *assembly) object(o canon.Object, key string) canon.Object {
	return field[canon.Object](a, o, key)
}

func (a *assembly) objects(o canon.Object, key string) (all []canon.Object) {
	for _, item := range field[[]any](a, o, key) {
		if object, is := item.(canon.Object); is {
			all = append(all, object)
		} else {
			a.fail(api.Malformed, "the reply's %q has an item that is not an object", key)
		}
	}
	return all
}

// argumentText returns a call's arguments as text. Some servers send an object where OpenAI sends a string.
func argumentText(arguments any) json.RawMessage {
	if text, is := arguments.(string); is || arguments == nil {
		return json.RawMessage(strings.TrimSpace(text))
	}
	return canon.Encode(arguments)
}

// isObject reports whether arguments are a JSON object. Some providers reject a conversation that has any other
// arguments.
func isObject(arguments json.RawMessage) bool {
	value, _ := canon.Parse(arguments)
	_, is := value.(canon.Object)
	return is
}

// takeArguments returns the arguments of an OpenAI call. If they are not an object, it replaces them with {} in the
// message that is sent back.
func takeArguments(holder canon.Object) json.RawMessage {
	arguments := argumentText(holder["arguments"])
	if holder != nil && !isObject(arguments) {
		holder["arguments"] = "{}"
	}
	return arguments
}

// partialObject is a JSON object whose string fields arrive in fragments.
type partialObject struct {
	fields canon.Object
	texts  map[string]*strings.Builder
}

func newPartialObject(fields canon.Object) *partialObject {
	return &partialObject{fields, map[string]*strings.Builder{}}
}

func (g *partialObject) add(key, piece string) {
	if g.texts[key] == nil {
		start, _ := g.fields[key].(string)
		g.texts[key] = new(strings.Builder)
		g.texts[key].WriteString(start)
	}
	g.texts[key].WriteString(piece)
	g.fields[key] = g.texts[key].String() // String does not copy
}

func (g *partialObject) reset(key string) {
	delete(g.fields, key)
	delete(g.texts, key)
}

// merge appends to strings and lists, ignores null, and replaces any other value.
func (g *partialObject) merge(key string, value any) {
	switch value := value.(type) {
	case nil:
	case string:
		g.add(key, value)
	case []any:
		before, _ := g.fields[key].([]any)
		g.fields[key] = append(before, value...)
	default:
		g.fields[key] = value
	}
}
