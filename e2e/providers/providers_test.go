// Package providers runs each provider's own Go SDK against the provider door and a
// scripted model. It is a module of its own, so that Doorsill depends on none of them.
package providers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/providertest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// turn is one request to a model.
type turn struct {
	url      string
	http     *http.Client
	tools    json.RawMessage
	history  json.RawMessage
	streamed bool
}

// sdk describes one provider's SDK. ask decodes a turn into the SDK's types, calls the model, and returns the reply as
// the SDK parsed it.
type sdk struct {
	ask func(*testing.T, turn) []byte
	// history names the request field that holds the conversation. opening is the user's first message.
	history, opening string
}

var sdks = map[api.Format]sdk{
	api.OpenAIChat:      {askChat, "messages", `{"role":"user","content":"Pay."}`},
	api.OpenAIResponses: {askResponses, "input", `{"type":"message","role":"user","content":"Pay."}`},
	api.Anthropic:       {askAnthropic, "messages", `{"role":"user","content":[{"type":"text","text":"Pay."}]}`},
	api.Gemini:          {askGemini, "contents", `{"role":"user","parts":[{"text":"Pay."}]}`},
}

func as[T any](t *testing.T, text json.RawMessage) (value T) {
	t.Helper()
	Check(t, json.Unmarshal(text, &value))
	return value
}

// tap is a transport that keeps the latest raw response body.
type tap struct{ reply []byte }

func (p *tap) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	p.reply, err = io.ReadAll(response.Body)
	response.Body = io.NopCloser(bytes.NewReader(p.reply))
	return response, err
}

// normalize removes what an SDK may drop from a JSON value: nulls, Gemini's empty arguments, and the field in which
// Google signs a call in OpenAI's format, which OpenAI's types do not have.
func normalize(value any) any {
	switch value := value.(type) {
	case canon.Object:
		for key, member := range value {
			if normalize(member) == nil || key == "args" && canon.Text(member) == "{}" || key == "extra_content" {
				delete(value, key)
			}
		}
	case []any:
		for _, item := range value {
			normalize(item)
		}
	}
	return value
}

// wantSame fails unless an SDK sent everything that it was given, and nothing else.
func wantSame(t *testing.T, sent, given any) {
	t.Helper()
	if got, want := canon.Text(normalize(canon.Value(sent))), canon.Text(normalize(canon.Value(given))); got != want {
		t.Fatalf("the SDK sent\n%s\nand was given\n%s", got, want)
	}
}

func TestEachSDKCarriesAConversation(t *testing.T) {
	for f, sdk := range sdks {
		for _, way := range []string{"whole", "streamed", "streamed and tapped"} {
			t.Run(fmt.Sprint(f, " ", way), func(t *testing.T) { converse(t, f, sdk, way) })
		}
	}
}

func converse(t *testing.T, f api.Format, sdk sdk, way string) {
	pay := func(invoice string, pounds int) providertest.Call {
		return providertest.Call{Tool: "pay", Args: string(Pay(invoice, invoice, pounds).Args)}
	}
	model := providertest.Serve(t,
		providertest.Reply{Calls: []providertest.Call{pay("cut", 1)}, Cut: true},
		providertest.Reply{Text: "Paying both.", Calls: []providertest.Call{{Tool: "look", Args: `{"data":"x"}`}, pay("small", 5), pay("large", 600)}},
		providertest.Reply{Calls: []providertest.Call{{Tool: "doorsill_unresolved", Args: `{}`}}},
		providertest.Reply{Text: "One is paid, and one waits."},
	)
	site, wire := Start(t, server.Config{}), new(tap)
	history := []json.RawMessage{json.RawMessage(sdk.opening)}
	var outcomes []string
	for n := range 4 {
		offer := Must(site.Agent.OpenTurnIn(t.Context(), f, "r", api.NewTurn{}))(t)
		reply := sdk.ask(t, turn{model.URL, &http.Client{Transport: wire}, offer.Tools, canon.Encode(history), way != "whole"})
		sent := as[map[string]json.RawMessage](t, model.Requests()[n])
		wantSame(t, sent["tools"], offer.Tools)
		wantSame(t, sent[sdk.history], history)
		if strings.HasSuffix(way, "tapped") {
			reply = wire.reply
		}
		results := Must(site.Agent.ToolCalls(t.Context(), f, reply, client.ReplyOptions{Run: "r", Options: client.Options{Wait: Patience}}))(t)
		history = append(history, results.Messages...)
		if results.Failure != nil {
			outcomes = append(outcomes, string(results.Failure.Code))
		}
		for _, c := range results.Calls {
			outcomes = append(outcomes, as[api.ToolResult](t, []byte(c.Result)).Status)
		}
	}
	Want(t, "[truncated answered verified awaiting_approval answered] [small]", outcomes, site.Target.Effects())
	Want(t, fmt.Sprint(f != api.OpenAIChat), bytes.Contains(model.Requests()[3], []byte(providertest.Signature)))
}
