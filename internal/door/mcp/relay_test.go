package mcp_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// relayActions returns the YAML of the actions that relay a connector's resources and prompts.
func relayActions(connector string) (actions string) {
	for method, input := range map[string]string{
		api.ListResources: "", api.ListTemplates: "", api.ListPrompts: "",
		api.ReadResource: `, properties: {uri: {type: string, maxLength: 50}}`,
		api.GetPrompt:    `, properties: {name: {type: string}, arguments: {type: object, additionalProperties: true}}`,
		api.Complete:     `, additionalProperties: true`,
	} {
		actions += fmt.Sprintf("  %s.%s: {effect: read, mcp: {method: %s}, input: {type: object%s}, "+
			"execute: {connector: %[1]s, method: %[3]s, arguments: '${{ args }}'}}\n",
			connector, strings.ReplaceAll(method, "/", "."), method, input)
	}
	return actions
}

// addWiki adds a second upstream server.
func (s *fixture) addWiki() *upstream {
	wiki := startUpstream(s.t, "wiki")
	s.activate(strings.Replace(release, "connectors:\n", "connectors:\n  wiki: {mcp: {url: "+wiki.url+", timeout: 2m}}\n", 1) +
		relayActions("notes") + relayActions("wiki"))
	return wiki
}

// relayed calls a method, and returns the text in its result or else its error code.
func (p *peer) relayed(method, params string, meta ...string) string {
	p.t.Helper()
	m := p.roundTrip(method, params, meta...)
	if m.Result == nil {
		return fmt.Sprint(m.Error.Code)
	}
	r := decode[struct {
		Contents   []struct{ Text string }
		Messages   []struct{ Content struct{ Text string } }
		Resources  []struct{ URI string }
		Completion struct{ Values []string }
	}](p.t, m)
	return strings.Trim(fmt.Sprint(r), "{[]} ")
}

func (p *peer) read(uri string, meta ...string) string {
	return p.relayed(api.ReadResource, `"uri":"`+uri+`"`, meta...)
}

func (p *peer) prompt(name string) string {
	return p.relayed(api.GetPrompt, `"name":"`+name+`","arguments":{"who":"Ann"}`)
}

func (p *peer) complete(prompt string) string {
	return p.relayed(api.Complete, `"ref":{"type":"ref/prompt","name":"`+prompt+`"},"argument":{"name":"who","value":"by "}`)
}

func (p *peer) capabilities() []string {
	return canon.Keys(decode[struct{ Capabilities map[string]json.RawMessage }](p.t, p.hello).Capabilities)
}

func TestResourcesAndPromptsOfOneUpstream(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, p *peer) {
		Want(t, "[tools] [] -32602", p.capabilities(), p.names(api.ListResources), p.read("notes://index"))
		s.activate(release + relayActions("notes"))
		p = s.connect(s.Agent.Token)
		Want(t, "[completions prompts resources tools]", p.capabilities())
		Want(t, "[add count get notes_audited notes_once notes_strict put]", p.names("tools/list"))
		Want(t, "[notes://index] [notes://page/{n}] [notes_greet]", p.names(api.ListResources), p.names(api.ListTemplates), p.names(api.ListPrompts))
		Want(t, "from notes from notes true", p.read("notes://index"), p.read("notes://page/7"), s.recorded("notes://page/7"))
		Want(t, "notes greets Ann by notes notes greets", p.prompt("notes_greet"), p.complete("notes_greet"),
			p.relayed(api.GetPrompt, `"name":"notes_greet"`))
		Want(t, "-32602 -32602 -32602", p.read("notes://none"), p.prompt("none"), p.read("notes://index", `"doorsill/purpose":7`))
		Want(t, "-32602 false", p.read("notes://page/"+strings.Repeat("9", 50)), s.notes.received("999999"))

		if p.transport == oldHTTP {
			reply := make(chan message, 1)
			p.replies.Store(int64(0), reply)
			p.status(http.MethodPost, `{"jsonrpc":"2.0","id":0,"method":"resources/list"}`)
			Want(t, "true", strings.Contains(string(Receive(t, reply).Result), "notes://index"))
		}

		lister := s.connectNewGrant("notes.resources.list")
		Want(t, "[notes://index] -32602 false", lister.names(api.ListResources), lister.read("notes://page/8"), s.notes.received("page/8"))
	})
}

func TestResourcesAndPromptsOfTwoUpstreams(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, _ *peer) {
		wiki := s.addWiki()
		p := s.connectNewGrant()
		Want(t, "[notes://index wiki://index] [notes_greet wiki_greet]", p.names(api.ListResources), p.names(api.ListPrompts))
		Want(t, "from wiki from wiki from notes", p.read("wiki://index"), p.read("wiki://page/1"), p.read("notes://page/2"))
		Want(t, "wiki greets Ann by wiki", p.prompt("wiki_greet"), p.complete("wiki_greet"))
		Want(t, "-32602 -32602", p.read("else://where"), p.prompt("nobody"))
		Want(t, "-32602", s.connectNewGrant("*.prompts.*", "notes.completion.*").complete("wiki_greet"))
		Want(t, "false false false", s.notes.received("wiki"), wiki.received("notes://"), s.notes.received("else://") || wiki.received("else://"))

		bound, purpose := s.connect(s.Grant(api.Terms{Purposes: []string{"audit"}}).Token), `"doorsill/purpose":"audit"`
		Want(t, "-32603", bound.relayed(api.ListResources, ``))
		Want(t, "notes://index} {wiki://index from wiki", bound.relayed(api.ListResources, ``, purpose), bound.read("wiki://index", purpose))
	})
}

func TestUnresponsiveUpstreamDoesNotBlockOthers(t *testing.T) {
	forEachTransport(t, []transport{newHTTP}, Patience, func(t *testing.T, s *fixture, p *peer) {
		s.addWiki().hung.Store(true)
		_, read := p.start(api.ReadResource, `"uri":"notes://page/1"`)
		Want(t, "[notes://index] true", p.names(api.ListResources), strings.Contains(string(Receive(t, read).Result), "from notes"))
	})
}
