package contract

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// Limits on the scan of a listing.
const (
	MaxPages = 1000
	MaxItems = 100_000
)

// fetch is a call that changes nothing, and that may scan a listing.
type fetch struct {
	call
	scans, searches bool // it has pages, and find

	items  *expr.Expr
	link   string
	cursor *expr.Expr
	pages  int
	find   *expr.Expr
}

func (c compiler) compileFetch(n *yamlfile.Node, scope *expr.Scope, more ...string) *fetch {
	c.callFields(n, append([]string{"pages", "find"}, more...)...)
	pages := n.Get("pages").AllowKeys("items", "link", "cursor", "max")
	if pages.Get("cursor").Exists() {
		scope = scope.With(expr.Fields{"cursor": expr.Optional(expr.Any)})
	}
	f := &fetch{call: c.compileCall(n, scope, true)}
	answered := scope.With(expr.Fields{"result": f.resultType})
	f.items = answered.Expr(pages.Require("items", "give the list in each page, as in result.body"), expr.Any)
	f.link, f.cursor = pages.Get("link").NotEmpty("name the relation, as in next").Literal(), answered.Expr(pages.Get("cursor"), expr.Any)
	f.pages = pages.Get("max").Int(1, MaxPages, 10)
	f.find = answered.With(expr.Fields{"item": expr.Any}).Expr(n.Get("find"), expr.Bool)
	f.scans, f.searches = pages.Exists(), n.Get("find").Exists()
	if f.searches {
		n.Require("pages", "say where the listing is, as in {items: result.body}")
	}
	switch {
	case f.link != "" && f.cursor != nil:
		pages.Errorf("has both link and cursor; keep one")
	case f.link != "" && f.kind != nil && f.kind.NextPage == nil:
		pages.Get("link").Errorf("a connector of kind %s has no links; use cursor", f.kind.Name)
	case f.cursor != nil && f.kind != nil && !f.uses("cursor"):
		pages.Get("cursor").Errorf(`is never sent; use it in the call, as in query: {after: "${{ cursor }}"}`)
	}
	return f
}

// compileNamedReads also gives the type of the variable reads.
func (c compiler) compileNamedReads(n *yamlfile.Node, scope *expr.Scope) (map[string]*fetch, *expr.Type) {
	reads, named := map[string]*fetch{}, expr.Fields{}
	for _, read := range namedReads(n) {
		f := c.compileFetch(read, scope)
		fields := f.vars()
		delete(fields, "result")
		reads[read.Key], named[read.Key] = f, f.resultType.With(fields)
	}
	return reads, expr.Object(named)
}

// awaits reports whether the request, or what is made of its answer, rests on this variable.
func (f *fetch) awaits(variable string) bool {
	return f.uses(variable) || f.ok.Uses(variable) || f.items.Uses(variable) || f.cursor.Uses(variable) || f.find.Uses(variable)
}

// vars is what the fetch gives to the expressions after it.
func (f *fetch) vars() expr.Fields {
	vars := expr.Fields{"result": f.resultType}
	if f.scans {
		vars["items"] = expr.List(expr.Any)
	}
	if f.searches {
		vars["found"] = expr.Any
	}
	return vars
}

// fetched is the answer to a fetch, or to the last page of its scan.
type fetched struct {
	vars expr.Vars
	ok   bool
	// definite says that the answer is not ok, and would be the same later.
	definite bool
	detail   string
	cutOff   string
	matches  int
	data     any // the match, the items or the body
	// failures is the errors among the answers to a readback.
	failures []errorAnswer
}

// asNamedRead is the answer as expressions see it under reads.
func (got fetched) asNamedRead() canon.Object {
	result := maps.Clone(got.vars["result"].(canon.Object))
	result["found"], result["items"] = got.vars["found"], got.vars["items"]
	return result
}

// unrenderable is the failure of a call that was never made.
type unrenderable struct{ error }

// outage is the failure of a target to give a usable answer, or a whole listing.
type outage struct{ error }

// unfit is a target's word that the call itself is at fault, so that waiting will not help.
type unfit struct{ error }

func (unfit) Is(target error) bool { return target == ErrArguments }

// meant ends a call whose answer need not be looked at.
type meant struct{ *connector.Meaning }

func (meant) Error() string { return "the fixture does not say what this call means" }

// fetchReader is the [Reader] for one fetch, with every page of its listing.
type fetchReader struct {
	fetch *fetch
	vars  expr.Vars
	log   *callLog

	request canon.Object // the next one to make, or nil at the end
	call    *Call        // the last one that Next returned

	page           int
	items, matches []any

	got fetched
	err error
}

func (f *fetch) start(vars expr.Vars, log *callLog) *fetchReader {
	r := &fetchReader{fetch: f, vars: vars.With("cursor", expr.None), log: log, items: []any{}}
	request, err := f.Request(r.vars)
	if err != nil {
		r.err = unrenderable{err}
		return r
	}
	r.request = request
	return r
}

// Next implements [Reader].
func (r *fetchReader) Next() *Call {
	if r.call != nil {
		r.request = r.accept(r.call.Outcome)
		r.call = nil
	}
	if r.request != nil {
		r.call = &Call{Connector: r.fetch.connector, Request: r.request}
	}
	return r.call
}

// accept takes the outcome of the current request, and returns the request for the next page, or
// nil. A scan reads every page, because only a whole scan can show that an item is absent or unique.
func (r *fetchReader) accept(outcome connector.Outcome) canon.Object {
	f := r.fetch
	r.log.add(outcome)
	got, result, err := f.interpret(r.vars, outcome)
	if !f.scans {
		got.data = result["body"]
		r.got, r.err = got, err
		return nil
	}
	if err != nil || !got.ok {
		got.definite = got.definite && r.page == 0 // the target itself named any later page
		r.got, r.err = got, cmp.Or[error](err, outage{errors.New(got.detail)})
		return nil
	}
	r.page++
	page, found, err := f.search(got.vars)
	r.items = append(r.items, page...)
	r.matches = append(r.matches, found...)
	var next canon.Object
	if err == nil {
		next, r.vars["cursor"], err = f.next(r.vars, r.request, result)
	}
	if err == nil && len(r.items) > MaxItems {
		err = fmt.Errorf("the listing has more than %d items", MaxItems)
	}
	if err == nil && next != nil {
		if r.page < f.pages {
			return next
		}
		r.err = outage{fmt.Errorf("the listing has more than %d pages, which is pages.max", f.pages)}
		return nil
	}
	got.vars["items"], got.data = r.items, r.items
	if f.searches {
		got.matches, got.data = len(r.matches), append(r.matches, nil)[0]
		got.vars["found"] = got.data
	}
	r.got, r.err = got, err
	return nil
}

// usableResult returns the answer, with an error unless it is ok and has at most one match.
func (r *fetchReader) usableResult() (fetched, error) {
	got, err := r.got, r.err
	switch {
	case got.definite:
		err = unfit{errors.New(got.detail)}
	case err == nil && !got.ok:
		err = outage{errors.New(got.detail)}
	case err == nil && got.matches > 1:
		err = fmt.Errorf("%d items match, where at most one may", got.matches)
	}
	return got, err
}

// interpret evaluates the outcome of one call. It also returns the raw result, if there is one.
func (f *fetch) interpret(vars expr.Vars, outcome connector.Outcome) (fetched, canon.Object, error) {
	if outcome.Means != nil {
		return fetched{}, nil, meant{outcome.Means}
	}
	if f.partial && outcome.Partial {
		return fetched{vars: vars.With("result", outcome.Result), ok: true, cutOff: outcome.Detail}, outcome.Result, nil
	}
	if outcome.LocalFailure {
		return fetched{}, nil, errors.New(outcome.Detail)
	}
	if outcome.Delivery != connector.Answered {
		return fetched{}, nil, outage{errors.New(outcome.Detail)}
	}
	if wait := outcome.RateLimit(); wait > 0 { // it says nothing of what was asked, so no condition may see it
		return fetched{}, nil, outage{fmt.Errorf("%s, with a request to retry after %s", outcome.Message(), wait.Round(time.Second))}
	}
	got := fetched{vars: vars.With("result", outcome.Result), detail: outcome.Detail}
	var err error
	if got.ok, err = f.usable(got.vars, outcome.Result); err != nil {
		err = outage{fmt.Errorf("%s: %w", outcome.Message(), err)}
	} else if !got.ok {
		got.detail = outcome.Message()
	}
	if err == nil && !got.ok && f.kind.Inconclusive != nil && f.kind.Inconclusive(outcome.Result) {
		err = outage{errors.New(got.detail)}
	}
	failed := !got.ok && (err == nil || outcome.Result["ok"] != true)
	got.definite = failed && f.kind.RejectsArguments != nil && f.kind.RejectsArguments(outcome.Result)
	return got, outcome.Result, err
}

func (f *fetch) search(vars expr.Vars) (page, found []any, err error) {
	listed, _, err := f.items.Eval(vars)
	page, isList := listed.([]any)
	if err != nil || !isList {
		return nil, nil, cmp.Or(err, fmt.Errorf("%s is not a list", f.items))
	}
	for _, item := range page {
		vars["item"] = item
		if matches, err := f.find.Test(vars); err != nil {
			return nil, nil, err
		} else if matches {
			found = append(found, item)
		}
	}
	return page, found, nil
}

// next is the request for the next page, or nil after the last, and the cursor that it sends.
func (f *fetch) next(vars expr.Vars, request, result canon.Object) (_ canon.Object, sent any, err error) {
	if f.link != "" {
		request, err = f.kind.NextPage(request, result, f.link)
		return request, expr.None, err
	}
	if f.cursor == nil {
		return nil, expr.None, nil
	}
	cursor, _, err := f.cursor.Eval(vars.With("result", result))
	if err != nil || cursor == nil || cursor == "" || cursor == false {
		return nil, expr.None, err
	}
	sent = expr.Some(cursor)
	request, err = f.Request(vars.With("cursor", sent))
	return request, sent, err
}
