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
	filing = "  notes.file: {effect: irreversible, input: *note, case: {status: [approved]}, claims: [terms], execute: *add, readback: none}\n"
	caseID = "c/1"
)

// openCase makes a case at version 2 with one claim, and a grant for that alone.
func (s *site) openCase() string {
	for _, status := range []string{"open", "approved"} {
		Must(s.Admin.PutCase(s.t.Context(), caseID, api.CaseUpdate{Status: status}))(s.t)
	}
	Must(s.Admin.AddClaim(s.t.Context(), caseID, api.NewClaim{
		ID: "t1", Kind: "terms", Source: "contract", Content: []byte(`{"days":30}`), Purposes: []string{"year end"}, ValidUntil: time.Now().Add(time.Hour),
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
func (s *site) session(token string) *sdk.ClientSession {
	var transport sdk.Transport = &sdk.StreamableClientTransport{Endpoint: s.Agent.URL + "/mcp", HTTPClient: &http.Client{Transport: bearer(token)}}
	if s.way.stdio {
		in, input := io.Pipe()
		output, out := io.Pipe()
		door := Must(mcp.New(s.t.Context(), client.Agent{URL: s.Agent.URL, Token: token}, mcp.Options{Hold: Patience, Approve: mcp.ApproveByID}))(s.t)
		Later(func() error { defer out.Close(); return door.Serve(s.t.Context(), in, out) })
		transport = &sdk.IOTransport{Reader: output, Writer: input}
	}
	c := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil)
	session := Must(c.Connect(s.t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: s.way.revision}))(s.t)
	s.t.Cleanup(func() { _ = session.Close() })
	return session
}

func TestTheSDKsClientTakesACaseUp(t *testing.T) {
	each(t, everyWay, Patience, func(t *testing.T, s *site, _ *peer) {
		s.govern(release + filing)
		session, ctx := s.session(s.openCase()), t.Context()
		Want(t, s.way.revision+" true", session.InitializeResult().ProtocolVersion, session.InitializeResult().Capabilities.Resources != nil)
		Want(t, "doorsill://cases/{id}{?purpose}", Must(session.ListResourceTemplates(ctx, nil))(t).ResourceTemplates[0].URITemplate)
		uri := Must(session.ListResources(ctx, nil))(t).Resources[0].URI
		Want(t, "doorsill://cases/c%2F1?purpose=year%20end", uri)

		contents := Must(session.ReadResource(ctx, &sdk.ReadResourceParams{URI: uri}))(t).Contents
		var f api.CaseFile
		Check(t, json.Unmarshal([]byte(contents[1].Text), &f))
		Want(t, "text/plain true application/json", contents[0].MIMEType, strings.Contains(contents[0].Text, `"t1", a terms`), contents[1].MIMEType)
		result := Must(session.CallTool(ctx, &sdk.CallToolParams{Name: "notes_file", Arguments: canon.Object{
			"key": "a", "text": "x", "doorsill_context": canon.Object{"case": f.ID, "case_version": f.Version, "purpose": f.Purpose, "claims": []string{f.Claims[0].ID}},
		}}))(t)
		Want(t, "false [x]", result.IsError, s.notes.writes())
	})
}

func TestAModelTakesACaseUpWithToolsAlone(t *testing.T) {
	each(t, everyWay, Patience, func(t *testing.T, s *site, _ *peer) {
		s.govern(release + filing)
		p := s.connect(s.openCase())
		with := func(context string) string { return `{"key":"a","text":"x","doorsill_context":` + context + `}` }
		good := `{"case":"c/1","purpose":"year end","case_version":"2","claims":["t1"]}`
		Want(t, "[case case_version claims purpose]", p.contexts()["notes_file"])
		p.call("doorsill_read_case", `{"case":"c/1","purpose":"year end"}`).says(false, "at version 2", `{"days":30}`)
		p.call("doorsill_read_case", `{"case":"other","purpose":"year end"}`).says(true, "there is no case")
		p.call("doorsill_read_case", `{"purpose":"year end"}`).says(true, "as its schema says")

		p.call("notes_file", with(`{"case":"c/1","purpose":"year end"}`)).says(true, "claim_missing", "with doorsill_read_case")
		p.call("notes_file", with(good), `"doorsill/case_version":1`).says(true, "case_stale", "with doorsill_read_case")
		for _, bad := range []string{`[]`, `"{"`, `{"approved":true}`, `{"case_version":0}`, `{"case_version":1.5}`, `{"claims":"t1"}`, `{"case":"a\nb"}`} {
			p.call("notes_file", with(bad)).says(true, "Refused, nothing sent", "doorsill_context takes")
		}
		p.call("notes_file", with(good+`,"key":"b"`)).says(true, "nothing sent", "duplicate")
		p.readState("put", with(good)).says(false, "state_hash")
		Want(t, "[]", s.notes.writes())

		done := p.call("notes_file", with(fmt.Sprintf("%q", good))).says(false).intent()
		p.call("doorsill_repeat", fmt.Sprintf(`{"intent":%q,"tool":"notes_file","arguments":%s}`, done, with(good))).says(false)
		Want(t, "[x x]", s.notes.writes())
	})
}

// contexts gives the fields of doorsill_context for each tool that has it, and nil for doorsill_read_case.
func (p *peer) contexts() map[string][]string {
	type schema struct{ Properties map[string]schema }
	all := map[string][]string{}
	for _, tool := range decode[struct {
		Tools []struct {
			Name        string
			InputSchema schema
		}
	}](p.t, p.ask("tools/list", ``)).Tools {
		if context, has := tool.InputSchema.Properties["doorsill_context"]; has || tool.Name == "doorsill_read_case" {
			all[tool.Name] = canon.Keys(context.Properties)
		}
	}
	return all
}

func TestCasesAreOfferedOnlyWhereThereAreAny(t *testing.T) {
	each(t, everyWay, Patience, func(t *testing.T, s *site, p *peer) {
		const without = "map[notes_audited:[purpose]]"
		Want(t, without+" [tools] [] -32602", p.contexts(), p.capabilities(), p.names(api.ListTemplates), p.read("doorsill://cases/c"))
		p.call("notes_audited", `{"key":"a","text":"x","doorsill_context":{"purpose":"audit"}}`).says(false)
		p.call("add", `{"key":"a","text":"x","doorsill_context":{}}`).says(true, "invalid_arguments")
		s.govern(release + filing)
		_, offered := p.contexts()["doorsill_read_case"]
		Want(t, "true [] [doorsill://cases/{id}{?purpose}]", offered, p.names(api.ListResources), p.names(api.ListTemplates))
		s.govern(release)
		Want(t, without, p.contexts())
	})
}

func TestCasesStandBesideAnUpstreamsResources(t *testing.T) {
	each(t, everyWay, Patience, func(t *testing.T, s *site, _ *peer) {
		s.govern(release + relaying("notes") + filing)
		token := s.openCase()
		p := s.connect(s.Agent.Token)
		Want(t, "[doorsill://cases/{id}{?purpose} notes://page/{n}] [notes://index]", p.names(api.ListTemplates), p.names(api.ListResources))
		Want(t, "true true", strings.Contains(p.read("doorsill://cases/c%2F1"), "at version 2"), p.read("notes://index") != "-32602")

		p = s.connect(token)
		context := []string{`"doorsill/case":"c/1"`, `"doorsill/purpose":"year end"`}
		Want(t, "doorsill://cases/c%2F1?purpose=year%20end} {notes://index", p.relayed(api.ListResources, ``, context...))
		for _, rest := range []string{"", "%zz", "other?purpose=year+end", "c%2F1", "c%2F1?purpose=year+end&x=1", "c%2F1?purpose=year+end&purpose=b", "a%00"} {
			Want(t, rest+" -32602", rest, p.read("doorsill://cases/"+rest))
		}
	})
}
