package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

const (
	casePrefix   = "doorsill://cases/"
	caseTemplate = casePrefix + "{id}{?purpose}"
	caseIs       = "A case as this grant may have it for one purpose: its version and data, the claims that may be cited, and its intents."
)

// caseEntries is what the door itself adds to a list.
func (o *offer) caseEntries(method string) []json.RawMessage {
	all := []json.RawMessage{}
	add := func(field, address, name string) {
		all = append(all, canon.Encode(canon.Object{field: address, "name": name, "description": caseIs}))
	}
	// This is how a client that expands the template spells them.
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	switch {
	case method == api.ListTemplates && o.Cases:
		add("uriTemplate", caseTemplate, "case")
	case method != api.ListResources || o.Case == "":
	case o.Purposes == nil:
		add("uri", casePrefix+escape(o.Case), o.Case)
	default:
		for _, purpose := range o.Purposes {
			add("uri", casePrefix+escape(o.Case)+"?purpose="+escape(purpose), o.Case+" for "+purpose)
		}
	}
	return all
}

// caseResource is a package in words, and then as JSON.
func (d *Door) caseResource(ctx context.Context, uri string) ([]*sdk.ResourceContents, error) {
	path, rawQuery, _ := strings.Cut(strings.TrimPrefix(uri, casePrefix), "?")
	id, _ := url.PathUnescape(path) // then it is empty
	query, err := url.ParseQuery(rawQuery)
	purpose := query.Get("purpose")
	if err != nil || id == "" || len(query) != len(query["purpose"]) || len(query) > 1 || toolbox.Unfit(id) || toolbox.Unfit(purpose) {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "a case is at " + caseTemplate}
	}
	f, err := d.boundary.Case(ctx, id, purpose)
	if problem, is := errors.AsType[*api.Problem](err); is && (problem.Status == http.StatusNotFound || problem.Status == http.StatusForbidden) {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: problem.Detail}
	} else if err != nil {
		return nil, internal(err)
	}
	words := f.Text
	f.Text = ""
	return []*sdk.ResourceContents{{URI: uri, MIMEType: "text/plain", Text: words}, {URI: uri, MIMEType: "application/json", Text: string(canon.Encode(f))}}, nil
}

// readCase gives no structured content, which some clients would show a model in place of the words.
func (d *Door) readCase(ctx context.Context, a asked) (*sdk.CallToolResult, error) {
	f, err := d.boundary.Case(ctx, a.Case, a.Purpose)
	words := f.Text
	f.Text = ""
	return &sdk.CallToolResult{Meta: sdk.Meta{metaPrefix + "case": f}, Content: text(words)}, err
}
