package mcp_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door/mcp"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const (
	fileAction = "  notes.file: {effect: irreversible, input: *note, case: {status: [approved]}, claims: [terms], execute: *add, readback: none}\n"
	caseID     = "c/1"
)

// openCase creates a case at version 2 with one claim, and returns the token of a grant that is limited to that case.
func (s *fixture) openCase() string {
	for _, status := range []string{"open", "approved"} {
		Must(s.Admin.PutCase(s.t.Context(), caseID, api.CaseUpdate{Status: status}))(s.t)
	}
	Must(s.Admin.AddClaim(s.t.Context(), caseID, api.NewClaim{
		ID: "t1", Kind: "terms", Source: "contract", Content: []byte(`{"days":30}`), Purposes: []string{"year end"},
		ValidUntil: time.Now().Add(time.Hour),
	}))(s.t)
	return s.Grant(api.Terms{Case: caseID, Purposes: []string{"year end"}}).Token
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

// session connects the SDK's own client.
func (s *fixture) session(token string) *sdk.ClientSession {
	var connection sdk.Transport = &sdk.StreamableClientTransport{Endpoint: s.Agent.URL + "/mcp", HTTPClient: &http.Client{Transport: bearer(token)}}
	if s.transport.stdio {
		in, input := io.Pipe()
		output, out := io.Pipe()
		door := Must(mcp.New(s.t.Context(), client.Agent{URL: s.Agent.URL, Token: token}, mcp.Options{Hold: Patience, Approve: mcp.ApproveByID}))(s.t)
		Later(func() error { defer out.Close(); return door.Serve(s.t.Context(), in, out) })
		connection = &sdk.IOTransport{Reader: output, Writer: input}
	}
	c := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil)
	session := Must(c.Connect(s.t.Context(), connection, &sdk.ClientSessionOptions{ProtocolVersion: s.transport.revision}))(s.t)
	s.t.Cleanup(func() { _ = session.Close() })
	return session
}

func TestSDKClientReadsACaseResourceAndActsOnIt(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, _ *peer) {
		s.activate(release + fileAction)
		session, ctx := s.session(s.openCase()), t.Context()
		Want(t, s.transport.revision+" true", session.InitializeResult().ProtocolVersion, session.InitializeResult().Capabilities.Resources != nil)
		Want(t, "doorsill://cases/{id}{?purpose}", Must(session.ListResourceTemplates(ctx, nil))(t).ResourceTemplates[0].URITemplate)
		uri := Must(session.ListResources(ctx, nil))(t).Resources[0].URI
		Want(t, "doorsill://cases/c%2F1?purpose=year%20end", uri)

		contents := Must(session.ReadResource(ctx, &sdk.ReadResourceParams{URI: uri}))(t).Contents
		var f api.CaseFile
		Check(t, json.Unmarshal([]byte(contents[1].Text), &f))
		Want(t, "text/plain true application/json", contents[0].MIMEType, strings.Contains(contents[0].Text, `"t1", a terms`), contents[1].MIMEType)
		result := Must(session.CallTool(ctx, &sdk.CallToolParams{Name: "notes_file", Arguments: canon.Object{
			"key": "a", "text": "x", "doorsill_context": canon.Object{
				"case": f.ID, "case_version": f.Version, "purpose": f.Purpose, "claims": []string{f.Claims[0].ID},
			},
		}}))(t)
		Want(t, "false [x]", result.IsError, s.notes.writes())
	})
}

func TestModelWorksOnACaseWithToolsAlone(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, _ *peer) {
		s.activate(release + fileAction)
		p := s.connect(s.openCase())
		with := func(context string) string { return `{"key":"a","text":"x","doorsill_context":` + context + `}` }
		good := `{"case":"c/1","purpose":"year end","case_version":"2","claims":["t1"]}`
		Want(t, "[case case_version claims purpose]", p.contexts()["notes_file"])
		p.call("doorsill_read_case", `{"case":"c/1","purpose":"year end"}`).wantText(false, "at version 2", `{"days":30}`)
		p.call("doorsill_read_case", `{"case":"other","purpose":"year end"}`).wantText(true, "there is no case")
		p.call("doorsill_read_case", `{"purpose":"year end"}`).wantText(true, "as its schema says")

		p.call("notes_file", with(`{"case":"c/1","purpose":"year end"}`)).wantText(true, "claim_missing", "with doorsill_read_case")
		p.call("notes_file", with(good), `"doorsill/case_version":1`).wantText(true, "case_stale", "with doorsill_read_case")
		for _, bad := range []string{`[]`, `"{"`, `{"approved":true}`, `{"case_version":0}`, `{"case_version":1.5}`,
			`{"claims":"t1"}`, `{"case":"a\nb"}`} {
			p.call("notes_file", with(bad)).wantText(true, "Refused, nothing sent", "doorsill_context takes")
		}
		p.call("notes_file", with(good+`,"key":"b"`)).wantText(true, "nothing sent", "duplicate")
		p.readState("put", with(good)).wantText(false, "state_hash")
		Want(t, "[]", s.notes.writes())

		done := p.call("notes_file", with(fmt.Sprintf("%q", good))).wantText(false).intent()
		p.call("doorsill_repeat", fmt.Sprintf(`{"intent":%q,"tool":"notes_file","arguments":%s}`, done, with(good))).wantText(false)
		Want(t, "[x x]", s.notes.writes())
	})
}

// contexts returns the fields of doorsill_context for each tool that has it. It also has a nil entry for
// doorsill_read_case, if that is offered.
func (p *peer) contexts() map[string][]string {
	type schema struct{ Properties map[string]schema }
	all := map[string][]string{}
	for _, tool := range decode[struct {
		Tools []struct {
			Name        string
			InputSchema schema
		}
	}](p.t, p.roundTrip("tools/list", ``)).Tools {
		if context, has := tool.InputSchema.Properties["doorsill_context"]; has || tool.Name == "doorsill_read_case" {
			all[tool.Name] = canon.Keys(context.Properties)
		}
	}
	return all
}

func TestCasesAreOfferedOnlyIfTheCatalogueHasThem(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, p *peer) {
		const without = "map[notes_audited:[purpose]]"
		Want(t, without+" [tools] [] -32602", p.contexts(), p.capabilities(), p.names(api.ListTemplates), p.read("doorsill://cases/c"))
		p.call("notes_audited", `{"key":"a","text":"x","doorsill_context":{"purpose":"audit"}}`).wantText(false)
		p.call("add", `{"key":"a","text":"x","doorsill_context":{}}`).wantText(true, "invalid_arguments")
		s.activate(release + fileAction)
		_, offered := p.contexts()["doorsill_read_case"]
		Want(t, "true [] [doorsill://cases/{id}{?purpose}]", offered, p.names(api.ListResources), p.names(api.ListTemplates))
		s.activate(release)
		Want(t, without, p.contexts())
	})
}

func TestCasesAreListedWithUpstreamResources(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, _ *peer) {
		s.activate(release + relayActions("notes") + fileAction)
		token := s.openCase()
		p := s.connect(s.Agent.Token)
		Want(t, "[doorsill://cases/{id}{?purpose} notes://page/{n}] [notes://index]", p.names(api.ListTemplates), p.names(api.ListResources))
		Want(t, "true true", strings.Contains(p.read("doorsill://cases/c%2F1"), "at version 2"), p.read("notes://index") != "-32602")

		p = s.connect(token)
		context := []string{`"doorsill/case":"c/1"`, `"doorsill/purpose":"year end"`}
		Want(t, "doorsill://cases/c%2F1?purpose=year%20end} {notes://index", p.relayed(api.ListResources, ``, context...))
		for _, rest := range []string{"", "%zz", "other?purpose=year+end", "c%2F1", "c%2F1?purpose=year+end&x=1",
			"c%2F1?purpose=year+end&purpose=b", "a%00"} {
			Want(t, rest+" -32602", rest, p.read("doorsill://cases/"+rest))
		}
	})
}
