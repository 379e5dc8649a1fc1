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

// relay answers a resource, prompt or completion method by proposing the read actions that the catalogue offers for
// that method.
type relay func(ctx context.Context, d *Door, method string, params sdk.Params) (sdk.Result, error)

var relays = map[string]relay{
	api.ListResources: mergedList[sdk.ListResourcesResult]("resources"),
	api.ListTemplates: mergedList[sdk.ListResourceTemplatesResult]("resourceTemplates"),
	api.ListPrompts:   mergedList[sdk.ListPromptsResult]("prompts"),
	api.ReadResource: func(ctx context.Context, d *Door, method string, params sdk.Params) (sdk.Result, error) {
		uri, result := params.(*sdk.ReadResourceParams).URI, new(sdk.ReadResourceResult)
		var err error
		if d.offer.Load().Cases && strings.HasPrefix(uri, casePrefix) {
			result.Contents, err = d.caseResource(ctx, uri)
		} else {
			err = d.read(ctx, d.owner(ctx, method, params, uri, ""), params.GetMeta(), canon.Object{"uri": uri}, result)
		}
		if failed, is := errors.AsType[*jsonrpc.Error](err); is && (failed.Code == jsonrpc.CodeInvalidParams || failed.Code == oldNotFound) {
			failed.Code, failed.Data = jsonrpc.CodeInvalidParams, canon.Bytes(canon.Object{"uri": uri})
		}
		result.Cacheable = uncached
		return result, err
	},
	api.GetPrompt: func(ctx context.Context, d *Door, method string, params sdk.Params) (sdk.Result, error) {
		p, result := params.(*sdk.GetPromptParams), new(sdk.GetPromptResult)
		return result, d.read(ctx, d.owner(ctx, method, p, "", p.Name), p.Meta, canon.Object{"name": p.Name, "arguments": p.Arguments}, result)
	},
	api.Complete: func(ctx context.Context, d *Door, method string, params sdk.Params) (sdk.Result, error) {
		p, result := params.(*sdk.CompleteParams), new(sdk.CompleteResult)
		ref := cmp.Or(p.Ref, new(sdk.CompleteReference))
		args := canon.Object{"ref": p.Ref, "argument": p.Argument, "context": p.Context}
		return result, d.read(ctx, d.owner(ctx, method, p, ref.URI, ref.Name), p.Meta, args, result)
	},
}

const (
	// oldNotFound is the error code for a missing resource before protocol revision 2026-07-28.
	oldNotFound = -32002
	// listTimeout prevents one unresponsive server from blocking the resources and prompts of the others.
	listTimeout = 5 * time.Second
)

// listAll runs every server's list action concurrently. It returns an error only if all of them fail.
func listAll[T any](ctx context.Context, d *Door, actions []api.Action, params sdk.Params) ([]T, error) {
	if len(actions) > 1 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, listTimeout)
		defer cancel()
	}
	var meta map[string]any
	if !reflect.ValueOf(params).IsZero() { // a list request may have no params
		meta = params.GetMeta()
	}
	all, failures := make([]T, len(actions)), make([]error, len(actions))
	var wg sync.WaitGroup
	for n, action := range actions {
		wg.Go(func() {
			defer d.recoverPanic(action.Name, &failures[n])
			failures[n] = d.read(ctx, action.Name, meta, nil, &all[n])
		})
	}
	wg.Wait()
	if slices.Contains(failures, nil) {
		return all, nil
	}
	return all, cmp.Or(failures...)
}

// mergedList returns a relay that concatenates the door's own entries and the lists of every server.
func mergedList[R any, P interface {
	*R
	sdk.Result
}](field string) relay {
	return func(ctx context.Context, d *Door, method string, params sdk.Params) (sdk.Result, error) {
		received, err := listAll[map[string]json.RawMessage](ctx, d, d.offer.Load().Methods[method], params)
		all := d.offer.Load().caseEntries(method)
		if err != nil && len(all) == 0 {
			return nil, err
		}
		for _, page := range received {
			var items []json.RawMessage
			if err := json.Unmarshal(page[field], &items); err == nil {
				all = append(all, items...)
			}
		}
		result := P(new(R))
		return result, json.Unmarshal(canon.Encode(canon.Object{field: all, "cacheScope": uncached.CacheScope}), result)
	}
}

// owner returns the action that serves a resource or a prompt, or "" if there is none. With several servers, the
// request goes only to the one that lists it, so the others never see it.
func (d *Door) owner(ctx context.Context, method string, params sdk.Params, uri, prompt string) string {
	methods, listing := d.offer.Load().Methods, []string{api.ListResources, api.ListTemplates}
	if uri == "" {
		listing = []string{api.ListPrompts}
	}
	if len(methods[method]) == 1 && len(methods[listing[0]]) <= 1 {
		return methods[method][0].Name
	}
	for _, list := range listing {
		// On failure, no server is found.
		received, _ := listAll[struct{ Resources, ResourceTemplates, Prompts []entry }](ctx, d, methods[list], params)
		for n, page := range received {
			sibling := slices.IndexFunc(methods[method], func(a api.Action) bool { return serverOf(a.Name) == serverOf(methods[list][n].Name) })
			entries := slices.Concat(page.Resources, page.ResourceTemplates, page.Prompts)
			if sibling >= 0 && slices.ContainsFunc(entries, func(e entry) bool { return e.matches(uri, prompt) }) {
				return methods[method][sibling].Name
			}
		}
	}
	return ""
}

// serverOf returns the first part of an action's name, which all the actions of one server share.
func serverOf(action string) string {
	start, _, _ := strings.Cut(action, ".")
	return start
}

type entry struct{ Name, URI, URITemplate string }

func (e entry) matches(uri, prompt string) bool {
	if uri == "" {
		return e.Name == prompt
	}
	fixed, _, _ := strings.Cut(e.URITemplate, "{")
	return e.URI == uri || e.URITemplate != "" && strings.HasPrefix(uri, fixed)
}

// read proposes a read action and decodes its result. These methods have no isError field, so a refusal becomes a
// JSON-RPC error.
func (d *Door) read(ctx context.Context, action string, meta map[string]any, args canon.Object, into any) error {
	if action == "" {
		return invalidParams("this grant is offered no such resource or prompt")
	}
	p, err := proposalFromMeta(meta, nil)
	if err != nil {
		return invalidParams(err.Error())
	}
	p.Action, p.Args = action, canon.Encode(args)
	decision, err := d.backend.Propose(ctx, p, client.Options{})
	code := int64(jsonrpc.CodeInternalError)
	switch status := decision.Status(); {
	case err != nil:
		return internalError(err)
	case status == http.StatusOK:
		return json.Unmarshal(decision.Result, into)
	case decision.Content != nil && decision.Content.Code != 0:
		return &jsonrpc.Error{Code: decision.Content.Code, Message: decision.Reasons[0].Message}
	case status == http.StatusUnprocessableEntity:
		code = jsonrpc.CodeInvalidParams
	}
	message := d.Formatter().ExplainNoResult(&d.offer.Load().Set, decision)
	return &jsonrpc.Error{Code: code, Message: message, Data: canon.Encode(canon.Object{metaDecision: decision})}
}

// internalError gives an error a JSON-RPC code, which the SDK would leave at zero.
func internalError(err error) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
}

func invalidParams(message string) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: message}
}
