// Package provider is the door for runtimes that call a model's own API. It
// offers a catalogue as that provider's tools, takes a reply as it came, and
// gives back the messages to append. It calls no model, and holds no rule.
package provider

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

// Limits on one reply.
const (
	// MaxReply is roomy because a stream spends some hundred bytes on each token.
	MaxReply = 8 << 20
	MaxCalls = 128
	// MaxArguments is for all its calls together, and is what a proposal over REST may have.
	MaxArguments = 1 << 20
)

// format is what differs between providers.
type format interface {
	// define spells the tools.
	define(tools []tool) []any
	// whole and stream read a reply into an assembly.
	whole(a *assembly, reply canon.Object)
	stream(a *assembly, events []canon.Object)
	// results spells the messages that answer some calls, of which there is at least one.
	results(calls []api.ToolCall) []any
	// say spells a message to the model that answers no call.
	say(words string) any
}

var formats = map[api.Format]format{api.OpenAIChat: chat{}, api.OpenAIResponses: responses{}, api.Anthropic: anthropic{}, api.Gemini: gemini{}}

// Boundary is what one grant can ask of Doorsill.
type Boundary interface {
	toolbox.Boundary
	// Granted has every action that the grant covers.
	Granted() api.Catalogue
	Batch(ctx context.Context, key string, wait time.Duration, proposals []api.Proposal) ([]api.Decision, error)
	// ConnectorName names what carried an intent or, without one, what carries an action.
	ConnectorName(ctx context.Context, action, intent string) string
	// Unassembled records that a reply yielded no calls.
	Unassembled(ctx context.Context, p api.Proposal, format api.Format, why api.Code) error
}

// Request is what comes with a reply.
type Request struct {
	Boundary Boundary
	Voice    toolbox.Voice
	Format   api.Format
	// Context is what the runtime says of every call.
	Context api.Proposal
	Key     string
	Wait    time.Duration
	MaxData int
	// Lapsed, if set, answers each built-in tool. Proposals still go on, to be refused on the record.
	Lapsed error
}

var notInVersion = regexp.MustCompile(`[^!-~]`)

// Answer has the calls of a reply decided. After an error, some may have been admitted.
func (r Request) Answer(ctx context.Context, reply []byte) (api.ToolResults, error) {
	f := formats[r.Format]
	a := assemble(f, reply)
	r.Context.Model = notInVersion.ReplaceAllString(prefix(a.model, 200), "_")
	if a.failure != nil {
		results := api.ToolResults{Failure: a.failure, Messages: encoded(a.messages...)}
		if a.failure.Retry == afterChange && a.failure.Code != api.Unfinished {
			results.Messages = encoded(f.say("Doorsill: " + a.failure.Message + ". None of that reply's tool calls was made. Call again for what is still wanted, in smaller steps."))
		}
		return results, r.Boundary.Unassembled(ctx, r.Context, r.Format, a.failure.Code)
	}
	s := step{Request: r, box: toolbox.New(r.Boundary.Granted()), over: time.Now().Add(r.Wait)}
	results, err := s.take(ctx, a)
	results.Messages = encoded(a.messages...)
	if len(results.Calls) > 0 {
		results.Messages = append(results.Messages, encoded(f.results(results.Calls)...)...)
	}
	return results, err
}

func encoded(messages ...any) (all []json.RawMessage) {
	for _, message := range messages {
		all = append(all, canon.Encode(message))
	}
	return all
}

type tool struct {
	name, description string
	input             json.RawMessage
}

// Offer adds to a catalogue its tools in a format, if one is named.
func Offer(name api.Format, catalogue api.Catalogue) api.Catalogue {
	if name == "" {
		return catalogue
	}
	var tools []tool
	for name, action := range toolbox.New(catalogue).Offered {
		tools = append(tools, tool{name, action.Description, action.Input})
	}
	// An agent that only reads has no intents to follow, and is spared those tools.
	changes := slices.ContainsFunc(catalogue.Actions, func(a api.Action) bool { return a.Effect != "read" }) ||
		slices.ContainsFunc(catalogue.Withheld, func(w api.Withheld) bool { return w.Effect != "read" })
	for _, t := range toolbox.BuiltIns() {
		if t.Name == toolbox.ReadCase && catalogue.Cases || t.Name != toolbox.ReadCase && changes {
			tools = append(tools, tool{t.Name, t.Description, t.Input()})
		}
	}
	catalogue.Tools = canon.Encode(formats[name].define(tools))
	return catalogue
}

// define is a tool's name and description, with more fields.
func (t tool) define(fields canon.Object) canon.Object {
	fields["name"] = t.name
	if t.description != "" {
		fields["description"] = t.description
	}
	return fields
}
