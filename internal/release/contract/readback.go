package contract

import (
	"errors"
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// Finding is the conclusion of a readback about one intent.
type Finding string

// The findings.
const (
	Absent      Finding = "absent"      // the change is not at the target, but may still arrive
	Pending     Finding = "pending"     // the target accepted it, and has not finished
	Rejected    Finding = "rejected"    // the target received it, and rejected it
	Applied     Finding = "applied"     // the change took effect
	Diverged    Finding = "diverged"    // the target holds something that the contract does not expect
	Unavailable Finding = "unavailable" // the readback failed, so nothing is known
)

type readback struct {
	own        *fetch // nil if it has only named reads
	reads      []*fetch
	conditions []condition[Finding]
}

// findings lists the conditions of a readback, in the order in which they are evaluated.
var findings = []string{string(Absent), string(Pending), string(Rejected), string(Applied)}

// condition returns the expression for a finding, or nil if the contract gives none.
func (r *readback) condition(finding Finding) *expr.Expr {
	return r.conditions[slices.Index(findings, string(finding))].expr
}

// compileReadback compiles the readback at n. It returns the scope for the expressions that run after the readback.
func (c compiler) compileReadback(n *yamlfile.Node, scope *expr.Scope) *expr.Scope {
	if n.Exists() && !n.IsMap() {
		n.Rejectf("must be a call that checks whether the change took effect, or the word none")
	}
	more := slices.Concat(findings, []string{"reads"})
	c.checkCallFields(n, slices.Concat([]string{"pages", "find"}, more)...)
	reads, named := c.compileNamedReads(n.Get("reads"), scope)
	r := &readback{reads: reads}
	seen := scope.With(expr.Fields{"reads": named})
	if len(reads) == 0 || n.Get("connector").Exists() {
		r.own = c.compileFetch(n, seen, more...)
		seen = seen.With(r.own.vars())
	} else {
		n.AllowKeys(more...)
	}
	for _, name := range findings {
		r.conditions = append(r.conditions, condition[Finding]{Finding(name), seen.Expr(n.Get(name), expr.Bool)})
	}
	if !n.Get("find").Exists() {
		n.Require("applied", "give the condition that is true once the change has taken effect")
	}
	c.readback = r
	return seen
}

// ReadbackConnectors returns the connectors that the readback calls.
func (c *Contract) ReadbackConnectors() (names []string) {
	for _, f := range c.readback.fetches() {
		names = append(names, f.connector)
	}
	return names
}

// fetches returns every call of the readback, in the order in which they are made. r may be nil.
func (r *readback) fetches() []*fetch {
	switch {
	case r == nil:
		return nil
	case r.own == nil:
		return r.reads
	}
	return append(slices.Clip(r.reads), r.own)
}

// Request renders the request that an intent sends. It fails if a readback request cannot be rendered, because the
// intent could then never be verified.
func (c *Contract) Request(vars expr.Vars) (canon.Object, error) {
	vars = vars.With("cursor", expr.None)
	for _, f := range c.readback.fetches() {
		if f.uses("answer") || f.uses("reads") {
			continue
		}
		if _, err := f.Request(vars); err != nil {
			return nil, fmt.Errorf("readback: %w", err)
		}
	}
	return c.Execute.Request(vars)
}

// ReadbackResult is the result of one readback.
type ReadbackResult struct {
	Finding Finding `json:"finding"`
	Detail  string  `json:"detail,omitempty"`
	// Saw is the data that the finding is based on.
	Saw any `json:"saw,omitempty"`

	// Result is what the agent gets if the effect is applied, unless ResultError is set.
	Result      any   `json:"-"`
	ResultError error `json:"-"`
	// Resume is the request that continues a pending change, if the contract has one.
	Resume canon.Object `json:"-"`
	// Secrets lists the credentials that the answers contained.
	Secrets []string `json:"-"`
	// TargetFailed is true if a call was unanswered or rate limited, or met an unhealthy target.
	TargetFailed bool `json:"-"`
}

// ReadbackReader is the [Reader] for a readback. It makes the named reads in the order of their
// names, and then the readback's own call, and combines them into one answer.
type ReadbackReader struct {
	contract *Contract
	answer   canon.Object
	log      callLog

	todo        []*fetchReader // the named reads that are left
	reads, data canon.Object
	own         *fetchReader

	got fetched
	err error
}

// ReadBack returns the reader that asks the system of record what became of an intent. The answer
// is the result of the intent's send, or nil if the target never accepted it.
func (c *Contract) ReadBack(vars expr.Vars, answer canon.Object) *ReadbackReader {
	r := &ReadbackReader{contract: c, answer: answer, reads: canon.Object{}, data: canon.Object{}}
	vars = withAnswer(vars, answer)
	r.todo = startAll(c.readback.reads, vars, &r.log)
	r.got = fetched{vars: vars.With("reads", r.reads), ok: true, data: r.data}
	return r
}

// Next implements [Reader].
func (r *ReadbackReader) Next() *Call {
	for ; len(r.todo) > 0; r.todo = r.todo[1:] {
		read := r.todo[0]
		if call := read.Next(); call != nil {
			return call
		}
		if read.err != nil {
			r.got, r.err = fetched{}, fmt.Errorf("%s: %w", read.fetch.name, read.err)
			return nil
		}
		r.addNamedRead(read.fetch, read.got)
	}
	own := r.contract.readback.own
	if own == nil {
		return nil
	}
	if r.own == nil {
		r.own = own.start(r.got.vars, &r.log)
	}
	if call := r.own.Next(); call != nil {
		return call
	}
	r.addOwnRead(own, r.own.got)
	r.err = r.own.err
	return nil
}

func (r *ReadbackReader) addNamedRead(f *fetch, got fetched) {
	all := &r.got
	r.reads[f.name], r.data[f.name] = got.asNamedRead(), got.data
	if all.detail != "" {
		all.detail += "; "
	}
	all.detail += f.name + ": " + got.detail // Any of the reads may decide the finding, so each is named.
	all.failures = append(all.failures, r.contract.errorAnswers(f, got)...)
	all.ok = all.ok && got.ok
	all.matches = max(all.matches, got.matches)
}

func (r *ReadbackReader) addOwnRead(f *fetch, got fetched) {
	named := r.got
	got.failures = slices.Concat(named.failures, r.contract.errorAnswers(f, got))
	if named.detail != "" && got.detail != "" {
		got.detail = named.detail + "; main call: " + got.detail
	}
	got.ok = got.ok && named.ok
	if named.matches > 1 {
		got.matches = named.matches
	}
	r.got = got
}

// Result returns what the readback found.
func (r *ReadbackReader) Result() ReadbackResult {
	result := r.contract.readbackResult(r.got, r.err, r.answer)
	result.Secrets, result.TargetFailed = r.log.secrets, r.log.targetFailed
	return result
}

func (c *Contract) readbackResult(got fetched, err error, answer canon.Object) ReadbackResult {
	if m, is := errors.AsType[fixtureResult](err); is && m.Finding != "" {
		return ReadbackResult{Finding: Finding(m.Finding), Detail: "the fixture says so", Result: m.Returns}
	}
	finding := Unavailable
	if err == nil {
		finding, err = c.readback.evaluate(got)
	}
	s := ReadbackResult{Finding: finding, Detail: got.detail, Saw: got.data}
	switch {
	case err != nil && (got.ok || got.detail == ""):
		s.Detail = err.Error()
	case finding == Applied:
		s.Result, s.ResultError = c.renderReturns(got.vars, answer["body"])
	case finding == Pending && c.Resume != nil:
		s.Resume, err = c.Resume.Request(got.vars)
		if err != nil {
			s.Resume, s.Detail = nil, "resume cannot be rendered: "+err.Error()
		}
	}
	return s
}

// evaluate applies the readback's conditions to its combined answer.
func (r *readback) evaluate(got fetched) (Finding, error) {
	searched := r.own != nil && r.own.searches
	tests, absent, applied := r.conditions, r.condition(Absent), r.condition(Applied)
	switch {
	case got.matches > 1:
		return Diverged, fmt.Errorf("%d items match, where at most one may", got.matches)
	case searched && got.matches == 0 && absent == nil && got.ok:
		return Absent, nil
	case searched && got.matches == 0:
		tests = tests[:1] // Only absent applies. The other conditions need a match.
	}
	finding, err := firstTrue(got.vars, tests...)
	isFalse := func(e errorAnswer) bool { return e.isFalseFinding(finding, got.vars, tests) }
	switch {
	case finding != "" && slices.ContainsFunc(got.failures, isFalse):
		return Unavailable, fmt.Errorf("%s: the answer is an error, and %s would hold for any error", got.detail, finding)
	case finding != "":
		return finding, nil
	case err != nil || !got.ok:
		return Unavailable, err
	case searched && got.matches == 1 && applied == nil:
		return Applied, nil
	}
	return Diverged, nil
}
