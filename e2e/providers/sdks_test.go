package providers

import (
	"encoding/json"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func openAI(at turn) *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(at.url), option.WithAPIKey("none"), option.WithHTTPClient(at.http)))
}

// collectEvents reads an SDK's stream, and returns its events as a JSON list.
func collectEvents[E interface{ RawJSON() string }](t *testing.T, stream interface {
	Next() bool
	Current() E
	Err() error
},
) []byte {
	var events []json.RawMessage
	for stream.Next() {
		events = append(events, json.RawMessage(stream.Current().RawJSON()))
	}
	Check(t, stream.Err())
	return Must(json.Marshal(events))(t)
}

func askChat(t *testing.T, at turn) []byte {
	request := openai.ChatCompletionNewParams{
		Model: "m", Tools: as[[]openai.ChatCompletionToolUnionParam](t, at.tools), Messages: as[[]openai.ChatCompletionMessageParamUnion](t, at.history),
	}
	if at.streamed {
		return collectEvents(t, openAI(at).Chat.Completions.NewStreaming(t.Context(), request))
	}
	return []byte(Must(openAI(at).Chat.Completions.New(t.Context(), request))(t).RawJSON())
}

func askResponses(t *testing.T, at turn) []byte {
	request := responses.ResponseNewParams{Model: "m", Tools: as[[]responses.ToolUnionParam](t, at.tools)}
	request.Input.OfInputItemList = as[responses.ResponseInputParam](t, at.history)
	for n, item := range as[[]json.RawMessage](t, at.history) {
		// Three of the SDK's types have the type "message", and its decoder picks one that drops the id.
		if as[struct{ Role string }](t, item).Role == "assistant" {
			request.Input.OfInputItemList[n] = responses.ResponseInputItemUnionParam{OfOutputMessage: new(as[responses.ResponseOutputMessageParam](t, item))}
		}
	}
	if at.streamed {
		return collectEvents(t, openAI(at).Responses.NewStreaming(t.Context(), request))
	}
	return []byte(Must(openAI(at).Responses.New(t.Context(), request))(t).RawJSON())
}

func askAnthropic(t *testing.T, at turn) []byte {
	c := anthropic.NewClient(anthropicoption.WithBaseURL(at.url), anthropicoption.WithAPIKey("none"), anthropicoption.WithHTTPClient(at.http))
	request := anthropic.MessageNewParams{
		Model: "m", MaxTokens: 100, Tools: as[[]anthropic.ToolUnionParam](t, at.tools), Messages: as[[]anthropic.MessageParam](t, at.history),
	}
	if at.streamed {
		return collectEvents(t, c.Messages.NewStreaming(t.Context(), request))
	}
	return []byte(Must(c.Messages.New(t.Context(), request))(t).RawJSON())
}

func askGemini(t *testing.T, at turn) []byte {
	c := Must(genai.NewClient(t.Context(), &genai.ClientConfig{
		Backend: genai.BackendGeminiAPI, APIKey: "none", HTTPClient: at.http, HTTPOptions: genai.HTTPOptions{BaseURL: at.url},
	}))(t)
	history, config := as[[]*genai.Content](t, at.history), &genai.GenerateContentConfig{Tools: as[[]*genai.Tool](t, at.tools)}
	if !at.streamed {
		return Must(json.Marshal(Must(c.Models.GenerateContent(t.Context(), "m", history, config))(t)))(t)
	}
	var events []*genai.GenerateContentResponse
	for event, err := range c.Models.GenerateContentStream(t.Context(), "m", history, config) {
		Check(t, err)
		events = append(events, event)
	}
	return Must(json.Marshal(events))(t)
}
