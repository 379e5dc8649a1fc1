// Package provider is the door for runtimes that call a model provider's API themselves (OpenAI, Anthropic or Gemini).
// It converts a catalogue to that provider's tool definitions, takes the model's unmodified reply, and returns the
// messages to append to the conversation. It never calls a model, and makes no decisions.
//
// Start with [Request.Answer]. assembly.go parses a reply, calls.go runs its tool calls, and each provider's format has
// its own file.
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
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Limits on one reply.
const (
	// MaxReply is large because a stream uses a few hundred bytes for each token.
	MaxReply = 8 << 20
	MaxCalls = 128
	// MaxArguments limits the arguments of all the calls together. It matches the size limit of a proposal over REST.
	MaxArguments = 1 << 20
)

// format is the part that differs between providers.
type format interface {
	// toolDefinitions returns the provider's definitions of the tools.
	toolDefinitions(tools []tool) []any
	// parseWhole and parseStream parse a reply into an assembly.
	parseWhole(a *assembly, reply canon.Object)
	parseStream(a *assembly, events []canon.Object)
	// resultMessages returns the messages that hold the results of one or more calls.
	resultMessages(calls []api.ToolCall) []any
	// userMessage returns a text message to the model that is not the result of a call.
	userMessage(text string) any
}

var formats = map[api.Format]format{api.OpenAIChat: chat{}, api.OpenAIResponses: responses{}, api.Anthropic: anthropic{}, api.Gemini: gemini{}}

// Request has the settings with which one reply is answered.
type Request struct {
	Engine *engine.Engine
	Grant  *kernel.Grant
	// Backend runs the built-in tools for that grant.
	Backend   toolbox.Backend
	Formatter toolbox.Formatter
	Format    api.Format
	// Context has the runtime's values, such as the run and the case, for every proposal.
	Context api.Proposal
	Key     string
	Wait    time.Duration
	MaxData int
	// InactiveErr is set if the grant is revoked or expired, and is the result of each built-in tool. Proposals are
	// still submitted, so that their refusal is recorded.
	InactiveErr error
}

var notInVersion = regexp.MustCompile(`[^!-~]`)

// Answer runs the tool calls in a model's reply. After an error, some of them may have been admitted.
func (r Request) Answer(ctx context.Context, reply []byte) (api.ToolResults, error) {
	f := formats[r.Format]
	a := assemble(f, reply)
	r.Context.Model = notInVersion.ReplaceAllString(prefix(a.model, 200), "_")
	if a.failure != nil {
		results := api.ToolResults{Failure: a.failure, Messages: encodeMessages(a.messages...)}
		if a.failure.Retry == afterChange && a.failure.Code != api.Unfinished {
			results.Messages = encodeMessages(f.userMessage("Doorsill: " + a.failure.Message +
				". None of that reply's tool calls was made. Call again for what is still wanted, in smaller steps."))
		}
		return results, r.Engine.RecordAgentEvent(ctx, kernel.AssemblyFailedEvent(r.Grant, r.Context, r.Format, a.failure.Code))
	}
	s := runner{Request: r, tools: toolbox.New(r.Engine.UncheckedCatalogue(r.Grant)), deadline: time.Now().Add(r.Wait)}
	results, err := s.run(ctx, a)
	if len(results.Calls) > 0 {
		a.messages = append(a.messages, f.resultMessages(results.Calls)...)
	}
	results.Messages = encodeMessages(a.messages...)
	return results, err
}

func encodeMessages(messages ...any) (all []json.RawMessage) {
	for _, message := range messages {
		all = append(all, canon.Encode(message))
	}
	return all
}

type tool struct {
	name, description string
	input             json.RawMessage
}

// WithTools adds the tool definitions in a format to a catalogue. With no format, it returns the catalogue unchanged.
func WithTools(name api.Format, catalogue api.Catalogue) api.Catalogue {
	if name == "" {
		return catalogue
	}
	var tools []tool
	for name, action := range toolbox.New(catalogue).Offered {
		tools = append(tools, tool{name, action.Description, action.Input})
	}
	// An agent that can only read has no intents, so it does not need the built-in tools that deal with them.
	changes := slices.ContainsFunc(catalogue.Actions, func(a api.Action) bool { return a.Effect != "read" }) ||
		slices.ContainsFunc(catalogue.Withheld, func(w api.Withheld) bool { return w.Effect != "read" })
	for _, t := range toolbox.BuiltIns() {
		if t.Name == toolbox.ReadCase && catalogue.Cases || t.Name != toolbox.ReadCase && changes {
			tools = append(tools, tool{t.Name, t.Description, t.Input()})
		}
	}
	catalogue.Tools = canon.Encode(formats[name].toolDefinitions(tools))
	return catalogue
}

// definition adds the tool's name and description to fields, and returns fields.
func (t tool) definition(fields canon.Object) canon.Object {
	fields["name"] = t.name
	if t.description != "" {
		fields["description"] = t.description
	}
	return fields
}
