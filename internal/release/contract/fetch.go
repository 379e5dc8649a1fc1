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

// Limits on reading a paginated listing.
const (
	MaxPages = 1000
	MaxItems = 100_000
)

// fetch is a call that changes nothing. It may read every page of a listing, and search it for one item.
type fetch struct {
	call
	name     string // its key under state or reads, or "" for any other fetch
	scans    bool   // it has pages
	searches bool   // it has find

	items  *expr.Expr
	link   string
	cursor *expr.Expr
	pages  int
	find   *expr.Expr
}

func (c compiler) compileFetch(n *yamlfile.Node, scope *expr.Scope, more ...string) *fetch {
	c.checkCallFields(n, append([]string{"pages", "find"}, more...)...)
	pages := n.Get("pages").AllowKeys("items", "link", "cursor", "max")
	if pages.Get("cursor").Exists() {
		scope = scope.With(expr.Fields{"cursor": expr.Optional(expr.Any)})
	}
	f := &fetch{call: c.compileCall(n, scope, true)}
	answered := scope.With(expr.Fields{"result": f.resultType})
	f.items = answered.Expr(pages.Require("items", "give the list in each page, as in result.body"), expr.Any)
	f.link = pages.Get("link").NotEmpty("name the relation in the Link header, as in next").Literal()
	f.cursor = answered.Expr(pages.Get("cursor"), expr.Any)
	f.pages = pages.Get("max").Int(1, MaxPages, 10)
	f.find = answered.With(expr.Fields{"item": expr.Any}).Expr(n.Get("find"), expr.Bool)
	f.scans, f.searches = pages.Exists(), n.Get("find").Exists()
	if f.searches {
		n.Require("pages", "find needs a list to search, as in pages: {items: result.body}")
	}
	switch {
	case f.link != "" && f.cursor != nil:
		pages.Errorf("has both link and cursor; keep one")
	case f.link != "" && f.kind != nil && f.kind.NextPage == nil:
		pages.Get("link").Errorf("a connector of kind %s cannot follow links; use cursor", f.kind.Name)
	case f.cursor != nil && f.kind != nil && !f.uses("cursor"):
		pages.Get("cursor").Errorf(`is never sent; use it in the call, as in query: {after: "${{ cursor }}"}`)
	}
	return f
}

// compileNamedReads compiles the reads under n, sorted by name. It also returns the type of the variable reads.
func (c compiler) compileNamedReads(n *yamlfile.Node, scope *expr.Scope) (reads []*fetch, _ *expr.Type) {
	named := expr.Fields{}
	for _, read := range namedReads(n) {
		f := c.compileFetch(read, scope)
		f.name = read.Key
		fields := f.vars()
		delete(fields, "result")
		reads, named[f.name] = append(reads, f), f.resultType.With(fields)
	}
	return reads, expr.Object(named)
}

// dependsOn reports whether the request, or any expression over its answer, refers to a variable or field.
func (f *fetch) dependsOn(variable string) bool {
	return f.uses(variable) || f.ok.Uses(variable) || f.items.Uses(variable) || f.cursor.Uses(variable) || f.find.Uses(variable)
}

// vars returns the variables that the fetch adds for later expressions.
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

// fetched is the answer to a fetch. For a listing, its result is the last page.
type fetched struct {
	vars expr.Vars
	ok   bool
	// definite is true if the target rejected the request itself, so that a retry would fail too.
	definite bool
	detail   string
	cutOff   string
	matches  int
	data     any // the match, the items or the body
	// failures lists the error answers among the calls of a readback.
	failures []errorAnswer
}

// asNamedRead returns the answer as expressions see it under reads.
func (got fetched) asNamedRead() canon.Object {
	result := maps.Clone(got.vars["result"].(canon.Object))
	result["found"], result["items"] = got.vars["found"], got.vars["items"]
	return result
}

// renderError means that a request could not be rendered, so the call was never made.
type renderError struct{ error }

// outageError means that the target gave no usable answer, or an incomplete listing.
type outageError struct{ error }

// rejectedError means that the target rejected the request itself, so a retry will not help.
type rejectedError struct {
	error
	notFound bool // the target says that the requested thing does not exist
}

func (rejectedError) Is(target error) bool { return target == ErrArguments }

// fixtureResult is returned as an error when a fixture gives the meaning of a call in place of an answer.
type fixtureResult struct{ *connector.Interpretation }

func (fixtureResult) Error() string { return "the fixture does not say what this call means" }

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
		r.err = renderError{err}
		return r
	}
	r.request = request
	return r
}

// startAll returns a reader for each of several fetches that do not depend on each other.
func startAll(fetches []*fetch, vars expr.Vars, log *callLog) (readers []*fetchReader) {
	for _, f := range fetches {
		readers = append(readers, f.start(vars, log))
	}
	return readers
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

// accept takes the outcome of the current request, and returns the request for the next page, or nil. Every page is
// read, because only the full listing can show that an item is absent or unique.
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
		got.definite = got.definite && r.page == 0 // A later page's request came from the target, not the arguments.
		r.got, r.err = got, cmp.Or[error](err, outageError{errors.New(got.detail)})
		return nil
	}
	r.page++
	page, found, err := f.search(got.vars)
	r.items = append(r.items, page...)
	r.matches = append(r.matches, found...)
	var next canon.Object
	if err == nil {
		next, r.vars["cursor"], err = f.nextPage(r.vars, r.request, result)
	}
	if err == nil && len(r.items) > MaxItems {
		err = fmt.Errorf("the listing has more than %d items", MaxItems)
	}
	if err == nil && next != nil {
		if r.page < f.pages {
			return next
		}
		r.err = outageError{fmt.Errorf("the listing has more than %d pages, which is pages.max", f.pages)}
		return nil
	}
	got.vars["items"] = r.items
	got.data = r.items
	if f.searches {
		got.matches = len(r.matches)
		got.data = append(r.matches, nil)[0] // the first match, or nil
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
		err = rejectedError{errors.New(got.detail), r.fetch.isNotFound(got)}
	case err == nil && !got.ok:
		err = outageError{errors.New(got.detail)}
	case err == nil && got.matches > 1:
		err = fmt.Errorf("%d items match, where at most one may", got.matches)
	}
	return got, err
}

// isNotFound reports whether an answer that is not ok says that the requested thing does not exist.
func (f *fetch) isNotFound(got fetched) bool {
	result, _ := got.vars["result"].(canon.Object)
	return f.kind.NotFound != nil && f.kind.NotFound(result)
}

// interpret evaluates the outcome of one call. It also returns the raw result, if there is one.
func (f *fetch) interpret(vars expr.Vars, outcome connector.Outcome) (fetched, canon.Object, error) {
	if outcome.Interpreted != nil {
		return fetched{}, nil, fixtureResult{outcome.Interpreted}
	}
	if f.partial && outcome.Partial {
		return fetched{vars: vars.With("result", outcome.Result), ok: true, cutOff: outcome.Detail}, outcome.Result, nil
	}
	if outcome.LocalFailure {
		return fetched{}, nil, errors.New(outcome.Detail)
	}
	if outcome.Delivery != connector.Answered {
		return fetched{}, nil, outageError{errors.New(outcome.Detail)}
	}
	if wait := outcome.RateLimit(); wait > 0 { // It says nothing about the data, so no condition may see it.
		return fetched{}, nil, outageError{
			fmt.Errorf("%s, with a request to retry after %s", outcome.Message(), wait.Round(time.Second)),
		}
	}
	got := fetched{vars: vars.With("result", outcome.Result), detail: outcome.Detail}
	ok, err := f.isOK(got.vars, outcome.Result)
	got.ok = ok
	if err != nil {
		err = outageError{fmt.Errorf("%s: %w", outcome.Message(), err)}
	} else if !ok {
		got.detail = outcome.Message()
		if f.kind.Inconclusive != nil && f.kind.Inconclusive(outcome.Result) {
			err = outageError{errors.New(got.detail)}
		}
	}
	failed := !got.ok && (err == nil || outcome.Result["ok"] != true)
	got.definite = failed && f.kind.RejectsArguments != nil && f.kind.RejectsArguments(outcome.Result)
	return got, outcome.Result, err
}

// search returns the items of the page in vars, and those of them that match find.
func (f *fetch) search(vars expr.Vars) (page, found []any, err error) {
	listed, _, err := f.items.Eval(vars)
	page, isList := listed.([]any)
	if err != nil || !isList {
		return nil, nil, cmp.Or(err, fmt.Errorf("%s is not a list", f.items))
	}
	for _, item := range page {
		vars["item"] = item
		matches, err := f.find.Test(vars)
		if err != nil {
			return nil, nil, err
		}
		if matches {
			found = append(found, item)
		}
	}
	return page, found, nil
}

// nextPage returns the request for the next page and the cursor that it sends. The request is nil after the last page.
func (f *fetch) nextPage(vars expr.Vars, request, result canon.Object) (_ canon.Object, sent any, err error) {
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
