package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// relay answers a method for resources or prompts by the reads that the catalogue offers for it.
type relay func(ctx context.Context, d *Door, method string, params sdk.Params) (sdk.Result, error)

var relays = map[string]relay{
	api.ListResources: listed[sdk.ListResourcesResult]("resources"),
	api.ListTemplates: listed[sdk.ListResourceTemplatesResult]("resourceTemplates"),
	api.ListPrompts:   listed[sdk.ListPromptsResult]("prompts"),
	api.ReadResource: func(ctx context.Context, d *Door, method string, params sdk.Params) (sdk.Result, error) {
		uri, result := params.(*sdk.ReadResourceParams).URI, new(sdk.ReadResourceResult)
		var err error
		if d.offer.Load().Cases && strings.HasPrefix(uri, casePrefix) {
			result.Contents, err = d.caseResource(ctx, uri)
		} else {
			err = d.ask(ctx, d.owner(ctx, method, params, uri, ""), params.GetMeta(), canon.Object{"uri": uri}, result)
		}
		if failed, is := errors.AsType[*jsonrpc.Error](err); is && (failed.Code == jsonrpc.CodeInvalidParams || failed.Code == oldNotFound) {
			failed.Code, failed.Data = jsonrpc.CodeInvalidParams, canon.Bytes(canon.Object{"uri": uri})
		}
		result.Cacheable = uncached
		return result, err
	},
	api.GetPrompt: func(ctx context.Context, d *Door, method string, params sdk.Params) (sdk.Result, error) {
		p, result := params.(*sdk.GetPromptParams), new(sdk.GetPromptResult)
		return result, d.ask(ctx, d.owner(ctx, method, p, "", p.Name), p.Meta, canon.Object{"name": p.Name, "arguments": p.Arguments}, result)
	},
	api.Complete: func(ctx context.Context, d *Door, method string, params sdk.Params) (sdk.Result, error) {
		p, result := params.(*sdk.CompleteParams), new(sdk.CompleteResult)
		ref := cmp.Or(p.Ref, new(sdk.CompleteReference))
		return result, d.ask(ctx, d.owner(ctx, method, p, ref.URI, ref.Name), p.Meta, canon.Object{"ref": p.Ref, "argument": p.Argument, "context": p.Context}, result)
	},
}

const (
	// oldNotFound is the code for a missing resource before revision 2026-07-28.
	oldNotFound = -32002
	// listWithin keeps a server that hangs from holding up the resources and prompts of the others.
	listWithin = 5 * time.Second
)

// pages asks every server for a list, all at once. One that fails leaves the others'.
func pages[T any](ctx context.Context, d *Door, actions []api.Action, params sdk.Params) ([]T, error) {
	if len(actions) > 1 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, listWithin)
		defer cancel()
	}
	var meta map[string]any
	if !reflect.ValueOf(params).IsZero() { // a list needs no params
		meta = params.GetMeta()
	}
	all, failures := make([]T, len(actions)), make([]error, len(actions))
	var asking sync.WaitGroup
	for n, action := range actions {
		asking.Go(func() {
			defer d.survive(action.Name, &failures[n])
			failures[n] = d.ask(ctx, action.Name, meta, nil, &all[n])
		})
	}
	asking.Wait()
	if slices.Contains(failures, nil) {
		return all, nil
	}
	return all, cmp.Or(failures...)
}

// listed joins our own list and those of every server.
func listed[R any, P interface {
	*R
	sdk.Result
}](field string) relay {
	return func(ctx context.Context, d *Door, method string, params sdk.Params) (sdk.Result, error) {
		came, err := pages[map[string]json.RawMessage](ctx, d, d.offer.Load().Methods[method], params)
		all := d.offer.Load().caseEntries(method)
		if err != nil && len(all) == 0 {
			return nil, err
		}
		for _, page := range came {
			if items := []json.RawMessage{}; json.Unmarshal(page[field], &items) == nil {
				all = append(all, items...)
			}
		}
		result := P(new(R))
		return result, json.Unmarshal(canon.Encode(canon.Object{field: all, "cacheScope": uncached.CacheScope}), result)
	}
}

// owner names the action that answers for a resource or a prompt. Of several
// servers, only the one that lists it hears of it.
func (d *Door) owner(ctx context.Context, method string, params sdk.Params, uri, prompt string) string {
	methods, listing := d.offer.Load().Methods, []string{api.ListResources, api.ListTemplates}
	if uri == "" {
		listing = []string{api.ListPrompts}
	}
	if len(methods[method]) == 1 && len(methods[listing[0]]) <= 1 {
		return methods[method][0].Name
	}
	for _, list := range listing {
		came, _ := pages[struct{ Resources, ResourceTemplates, Prompts []entry }](ctx, d, methods[list], params) // then nobody lists it
		for n, page := range came {
			sibling := slices.IndexFunc(methods[method], func(a api.Action) bool { return family(a.Name) == family(methods[list][n].Name) })
			if sibling >= 0 && slices.ContainsFunc(slices.Concat(page.Resources, page.ResourceTemplates, page.Prompts), func(e entry) bool { return e.is(uri, prompt) }) {
				return methods[method][sibling].Name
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
	p, err := proposal(meta, nil)
	if err != nil {
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error()}
	}
	p.Action, p.Args = action, canon.Encode(args)
	decision, err := d.boundary.Propose(ctx, p, client.Options{})
	code := int64(jsonrpc.CodeInternalError)
	switch status := decision.Status(); {
	case err != nil:
		return internal(err)
	case status == http.StatusOK:
		return json.Unmarshal(decision.Result, into)
	case decision.Content != nil && decision.Content.Code != 0:
		return &jsonrpc.Error{Code: decision.Content.Code, Message: decision.Reasons[0].Message}
	case status == http.StatusUnprocessableEntity:
		code = jsonrpc.CodeInvalidParams
	}
	return &jsonrpc.Error{Code: code, Message: d.Voice().Setback(&d.offer.Load().Box, decision), Data: canon.Encode(canon.Object{metaDecision: decision})}
}

// internal gives an error a code, which the SDK would leave at zero.
func internal(err error) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
}
