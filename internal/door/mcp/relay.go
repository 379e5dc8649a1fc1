package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/canon"
)

// relay answers a method for resources or prompts by the reads that the catalogue offers for it.
type relay func(ctx context.Context, d *Door, method string, params sdk.Params) (sdk.Result, error)

var relays = map[string]relay{
	api.ListResources: listed[sdk.ListResourcesResult]("resources"),
	api.ListTemplates: listed[sdk.ListResourceTemplatesResult]("resourceTemplates"),
	api.ListPrompts:   listed[sdk.ListPromptsResult]("prompts"),
	api.ReadResource: func(ctx context.Context, d *Door, method string, params sdk.Params) (sdk.Result, error) {
		uri, result := params.(*sdk.ReadResourceParams).URI, new(sdk.ReadResourceResult)
		err := d.ask(ctx, d.owner(ctx, method, uri, ""), params.GetMeta(), canon.Object{"uri": uri}, result)
		if failed, is := errors.AsType[*jsonrpc.Error](err); is && (failed.Code == jsonrpc.CodeInvalidParams || failed.Code == oldNotFound) {
			failed.Code, failed.Data = jsonrpc.CodeInvalidParams, canon.Bytes(canon.Object{"uri": uri})
		}
		result.Cacheable = uncached
		return result, err
	},
	api.GetPrompt: func(ctx context.Context, d *Door, method string, params sdk.Params) (sdk.Result, error) {
		p, result := params.(*sdk.GetPromptParams), new(sdk.GetPromptResult)
		return result, d.ask(ctx, d.owner(ctx, method, "", p.Name), p.Meta, canon.Object{"name": p.Name, "arguments": p.Arguments}, result)
	},
	api.Complete: func(ctx context.Context, d *Door, method string, params sdk.Params) (sdk.Result, error) {
		p, result := params.(*sdk.CompleteParams), new(sdk.CompleteResult)
		ref := cmp.Or(p.Ref, new(sdk.CompleteReference))
		return result, d.ask(ctx, d.owner(ctx, method, ref.URI, ref.Name), p.Meta, canon.Object{"ref": p.Ref, "argument": p.Argument, "context": p.Context}, result)
	},
}

// oldNotFound is the code for a missing resource before revision 2026-07-28.
const oldNotFound = -32002

// listed joins the lists of every server. One that fails leaves the others', unless it is the only one.
func listed[R any, P interface {
	*R
	sdk.Result
}](field string) relay {
	return func(ctx context.Context, d *Door, method string, _ sdk.Params) (sdk.Result, error) {
		all, actions := []json.RawMessage{}, d.offer.Load().methods[method]
		for _, action := range actions {
			var page map[string]json.RawMessage
			var items []json.RawMessage
			if err := d.ask(ctx, action.Name, nil, nil, &page); err != nil && len(actions) == 1 {
				return nil, err
			} else if json.Unmarshal(page[field], &items) == nil {
				all = append(all, items...)
			}
		}
		result := P(new(R))
		return result, json.Unmarshal(canon.Encode(canon.Object{field: all, "cacheScope": uncached.CacheScope}), result)
	}
}

// owner names the action that answers for a resource or a prompt. Of several
// servers, only the one that lists it hears of it.
func (d *Door) owner(ctx context.Context, method, uri, prompt string) string {
	methods := d.offer.Load().methods
	if len(methods[method]) == 1 {
		return methods[method][0].Name
	}
	lists := slices.Concat(methods[api.ListResources], methods[api.ListTemplates])
	if uri == "" {
		lists = methods[api.ListPrompts]
	}
	for _, list := range lists {
		var page struct{ Resources, ResourceTemplates, Prompts []entry }
		has := func(e entry) bool { return e.is(uri, prompt) }
		if d.ask(ctx, list.Name, nil, nil, &page) != nil || !slices.ContainsFunc(slices.Concat(page.Resources, page.ResourceTemplates, page.Prompts), has) {
			continue
		}
		for _, action := range methods[method] {
			if family(action.Name) == family(list.Name) {
				return action.Name
			}
		}
	}
	return ""
}

// family is the start of an action's name, which the actions of one server share.
func family(action string) string {
	start, _, _ := strings.Cut(action, ".")
	return start
}

type entry struct{ Name, URI, URITemplate string }

func (e entry) is(uri, prompt string) bool {
	if uri == "" {
		return e.Name == prompt
	}
	fixed, _, _ := strings.Cut(e.URITemplate, "{")
	return e.URI == uri || e.URITemplate != "" && strings.HasPrefix(uri, fixed)
}

// ask makes a governed read. These methods have no isError, so a refusal is an error of the protocol.
func (d *Door) ask(ctx context.Context, action string, meta map[string]any, args canon.Object, into any) error {
	if action == "" {
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "this grant is offered no such resource or prompt"}
	}
	p, err := proposal(meta)
	if err != nil {
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error()}
	}
	p.Action, p.Args = action, canon.Encode(args)
	decision, err := d.boundary.Propose(ctx, p, client.Options{})
	switch status := decision.Status(); {
	case err != nil:
		return err
	case status == http.StatusOK:
		return json.Unmarshal(decision.Result, into)
	case decision.Content != nil && decision.Content.Code != 0:
		return &jsonrpc.Error{Code: decision.Content.Code, Message: decision.Reasons[0].Message}
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: d.setback(decision), Data: canon.Encode(canon.Object{metaDecision: decision})}
}
