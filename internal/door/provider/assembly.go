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

// assembly is a reply as it is put together. Its first failure stands, and then it has no calls.
type assembly struct {
	id, model string
	// messages is the reply as it goes back to its provider.
	messages []any
	calls    []call
	failure  *api.AssemblyFailure
	// paused says that the provider goes on with the turn once it gets the messages back.
	paused bool
}

// call is a complete call. Its arguments are as they were spelled, and need not be JSON: the kernel judges that.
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

func assemble(f format, reply []byte) *assembly {
	a := new(assembly)
	reply = bytes.TrimPrefix(reply, []byte("\ufeff"))
	switch start := bytes.TrimLeft(reply, " \t\r\n"); {
	case bytes.HasPrefix(start, []byte("{")):
		f.whole(a, a.event(a.parse(reply)))
	case bytes.HasPrefix(start, []byte("[")):
		var events []canon.Object
		list, _ := a.parse(reply).([]any)
		for _, event := range list {
			events = append(events, a.event(event))
		}
		f.stream(a, events)
	default:
		f.stream(a, a.events(string(reply)))
	}
	size := 0
	for _, c := range a.calls {
		size += len(c.arguments)
		if c.name == "" {
			a.fail(api.Malformed, "a tool call has no name")
		}
	}
	if len(a.calls) > MaxCalls || size > MaxArguments {
		a.fail(api.TooLarge, "a reply may have %d calls with %d bytes of arguments, and this has %d with %d", MaxCalls, MaxArguments, len(a.calls), size)
	}
	if a.failure != nil {
		a.calls, a.messages = nil, nil
	} else if a.paused && a.calls == nil { // with neither calls nor a failure, a runtime would stop
		a.failure = &api.AssemblyFailure{Code: api.Unfinished, Message: "the provider paused the turn; append messages and ask again", Retry: afterChange}
	}
	return a
}

// ends takes a provider's reason for ending, given what each means. One that is not known is not taken for success.
func (a *assembly) ends(reason string, meanings map[string]api.Code) {
	switch code, known := meanings[reason]; {
	case reason == "":
		a.fail(api.Unfinished, "the reply breaks off before it says why it ended")
	case code == api.Truncated:
		a.fail(code, "the reply was cut off (%s)", reason)
	case code != "" || !known:
		a.fail(cmp.Or(code, api.ProviderError), "the provider ended the reply with %.60q", reason)
	}
}

// names takes the reply's id and model from the first event that has them.
func (a *assembly) names(o canon.Object, id, model string) {
	a.id, a.model = cmp.Or(a.id, a.text(o, id)), cmp.Or(a.model, a.text(o, model))
}

// single fails if a second reply has begun, as when a runtime asks again into one buffer. The first one's calls were given up.
func (a *assembly) single(another bool) {
	if another {
		a.fail(api.Malformed, "the stream has more than one reply")
	}
}

// only is the one answer of a list, or nil. Calls of several answers are alternatives, and must not all be made.
func (a *assembly) only(o canon.Object, key string) canon.Object {
	all := a.objects(o, key)
	if len(all) == 0 {
		return nil
	} else if len(all) > 1 || cmp.Or(field[canon.Number](a, all[0], "index"), "0") != "0" {
		a.fail(api.Malformed, "the reply has several %s; ask the model for one, or send the one that you chose at index 0", key)
	}
	return all[0]
}

// expect fails unless the reply has shown the mark of its format.
func (a *assembly) expect(seen bool, mark string) {
	if !seen {
		a.fail(api.Malformed, "the reply has no %s; is it in this format?", mark)
	}
}

// field is zero for what is absent or null. Another type is a failure, lest arguments that cannot be read be taken for none.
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
			a.fail(api.Malformed, "the reply's %q has an item that is no object", key)
		}
	}
	return all
}

// spelled is arguments as text. Some servers send an object where OpenAI sends its text.
func spelled(arguments any) json.RawMessage {
	if text, is := arguments.(string); is || arguments == nil {
		return json.RawMessage(strings.TrimSpace(text))
	}
	return canon.Encode(arguments)
}

// isObject reports whether arguments are a JSON object. Some providers refuse a history that has any others.
func isObject(arguments json.RawMessage) bool {
	value, _ := canon.Parse(arguments)
	_, is := value.(canon.Object)
	return is
}

// takeArguments reads the arguments of one of OpenAI's calls, and leaves in their place what can be sent back.
func takeArguments(holder canon.Object) json.RawMessage {
	arguments := spelled(holder["arguments"])
	if holder != nil && !isObject(arguments) {
		holder["arguments"] = "{}"
	}
	return arguments
}

// growing is an object whose texts arrive in pieces.
type growing struct {
	fields canon.Object
	texts  map[string]*strings.Builder
}

func grow(fields canon.Object) *growing { return &growing{fields, map[string]*strings.Builder{}} }

func (g *growing) add(key, piece string) {
	if g.texts[key] == nil {
		start, _ := g.fields[key].(string)
		g.texts[key] = new(strings.Builder)
		g.texts[key].WriteString(start)
	}
	g.texts[key].WriteString(piece)
	g.fields[key] = g.texts[key].String() // which copies nothing
}

func (g *growing) reset(key string) {
	delete(g.fields, key)
	delete(g.texts, key)
}

// merge adds to texts and lists, and replaces anything else.
func (g *growing) merge(key string, value any) {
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
