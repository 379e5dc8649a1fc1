package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

const (
	casePrefix      = "doorsill://cases/"
	caseTemplate    = casePrefix + "{id}{?purpose}"
	caseDescription = "What this grant may see of a case for one purpose: its version and data, the claims that may be cited, and its intents."
)

// caseEntries returns the case resources or templates that the door adds to the result of a list method.
func (o *offer) caseEntries(method string) []json.RawMessage {
	all := []json.RawMessage{}
	add := func(field, address, name string) {
		all = append(all, canon.Encode(canon.Object{field: address, "name": name, "description": caseDescription}))
	}
	// Escape in the same way as a client that expands the URI template.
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

// caseResource returns a case twice: as text, and as JSON.
func (d *Door) caseResource(ctx context.Context, uri string) ([]*sdk.ResourceContents, error) {
	path, rawQuery, _ := strings.Cut(strings.TrimPrefix(uri, casePrefix), "?")
	id, _ := url.PathUnescape(path) // on failure id is empty, which is rejected below
	query, err := url.ParseQuery(rawQuery)
	purpose := query.Get("purpose")
	if err != nil || id == "" || len(query) != len(query["purpose"]) || len(query) > 1 ||
		toolbox.IsInvalidText(id) || toolbox.IsInvalidText(purpose) {
		return nil, invalidParams("a case URI must have the form " + caseTemplate)
	}
	f, err := d.backend.Case(ctx, id, purpose)
	if problem, is := errors.AsType[*api.Problem](err); is && (problem.Status == http.StatusNotFound || problem.Status == http.StatusForbidden) {
		return nil, invalidParams(problem.Detail)
	}
	if err != nil {
		return nil, internalError(err)
	}
	message := f.Text
	f.Text = ""
	return []*sdk.ResourceContents{
		{URI: uri, MIMEType: "text/plain", Text: message},
		{URI: uri, MIMEType: "application/json", Text: string(canon.Encode(f))},
	}, nil
}
