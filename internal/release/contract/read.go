package contract

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// stateRead is one read of the system of record, and the facts kept from it.
type stateRead struct {
	*fetch
	name    string
	types   expr.Fields
	keep    map[string]*expr.Expr // a nil expression keeps the field of that name
	bound   []string
	assumed *expr.Template
	// asks is what its call means, and keeps what each fact does.
	asks  string
	keeps canon.Object
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// namedReads lists the reads under n, by name.
func namedReads(n *yamlfile.Node) []*yamlfile.Node {
	for _, read := range n.OmitEmpty().Fields() {
		if !identifier.MatchString(read.Key) {
			read.Errorf("expressions cannot name this read; use letters, digits and _")
		}
	}
	return slices.SortedFunc(slices.Values(n.Fields()), func(a, b *yamlfile.Node) int { return strings.Compare(a.Key, b.Key) })
}

// compileState orders the reads by the facts that they use, since the order of
// a mapping means nothing. It returns the type of the bound facts.
func (c compiler) compileState(n *yamlfile.Node, scope *expr.Scope) *expr.Type {
	scope = scope.With(expr.Fields{"now": expr.Time})
	all, bound, waiting := expr.Fields{}, expr.Fields{}, namedReads(n)
	drafts := map[*yamlfile.Node]*stateRead{}
	for _, read := range waiting { // on a copy whose faults are dropped, to learn what it uses
		drafts[read] = c.compileStateRead(yamlfile.FromValue(read.File, read.Value(), &yamlfile.Diagnostics{}), scope.With(expr.Fields{"state": expr.Any}))
	}
	for len(waiting) > 0 {
		next := slices.IndexFunc(waiting, func(read *yamlfile.Node) bool {
			return !slices.ContainsFunc(waiting, func(other *yamlfile.Node) bool { return drafts[read].awaits("state." + other.Key) })
		})
		known := expr.Object(maps.Clone(all))
		if next < 0 {
			waiting[0].Errorf("waits for facts that in turn wait for this read; break the circle")
			next, known = 0, expr.Any
		}
		read := c.compileStateRead(waiting[next], scope.With(expr.Fields{"state": known}))
		all[read.name], bound[read.name] = read.factTypes()
		c.reads, waiting = append(c.reads, read), slices.Delete(waiting, next, next+1)
	}
	c.stateType = expr.Object(all)
	if n.Exists() && !n.IsMap() { // a fault, which every use would repeat
		c.stateType = expr.Any
		return expr.Any
	}
	return expr.Object(bound)
}

func (r *stateRead) awaits(variable string) bool {
	return r.fetch.awaits(variable) || r.assumed.Uses(variable) ||
		slices.ContainsFunc(canon.Keys(r.keep), func(fact string) bool { return r.keep[fact].Uses(variable) })
}

func (r *stateRead) factTypes() (all, bound *expr.Type) {
	if len(r.types) == 0 { // a fault, which every use of the read would repeat
		return expr.Any, expr.Any
	}
	all, bound = expr.Object(r.types), expr.Object(r.types)
	for fact := range r.types {
		if !slices.Contains(r.bound, fact) {
			bound = bound.Without(fact, "only bound facts may appear in execute, so add it to bind")
		}
	}
	return all, bound
}

func (c compiler) compileStateRead(n *yamlfile.Node, scope *expr.Scope) *stateRead {
	r := &stateRead{fetch: c.compileFetch(n, scope, "keep", "bind", "on_unavailable"), name: n.Key, types: expr.Fields{}, keep: map[string]*expr.Expr{}}
	if keep := n.RequireNonEmpty("keep", "list the fields of the answer that decisions rest on"); keep.IsMap() {
		answered := scope.With(r.vars())
		for _, fact := range keep.Fields() {
			r.keep[fact.Key] = answered.Expr(fact, expr.Any)
			r.types[fact.Key] = r.keep[fact.Key].Type()
		}
	} else if !keep.Muted() {
		r.keepFields(keep)
	}
	if len(r.keep) == 0 {
		return r
	}
	facts := canon.Keys(r.keep)
	r.bind(n.Get("bind"), facts)
	r.assumed = scope.Template(n.Get("on_unavailable").AllowKeys(facts...), nil)
	meaning, _ := n.Canonical().(canon.Object)
	meaning = maps.Clone(meaning)
	r.keeps, _ = meaning["keep"].(canon.Object)
	maps.DeleteFunc(meaning, func(field string, _ any) bool { return field == "keep" || field == "bind" || field == "on_unavailable" })
	r.asks = canon.Text(meaning)
	return r
}

func (r *stateRead) keepFields(keep *yamlfile.Node) {
	if r.scans && !r.searches {
		keep.Errorf("a listing has no fields; add find, or map names to expressions, as in {open: size(items)}")
	}
	for _, fact := range keep.Set() {
		if strings.Contains(fact.Literal(), ".") {
			fact.Errorf("a list keeps whole fields; to reach deeper, map a name to an expression, as in {sha: result.body.head.sha}")
		}
		r.keep[fact.Text()], r.types[fact.Text()] = nil, expr.Any
	}
}

func (r *stateRead) bind(n *yamlfile.Node, facts []string) {
	var named []string
	switch {
	case !n.Exists() || n.Scalar() == true:
		named = facts
	case n.Scalar() != false:
		for _, fact := range n.OneOrMore() {
			named = append(named, fact.Choice(facts...))
		}
	}
	if slices.Contains(named, "") { // a fault, which execute would repeat
		named = facts
	}
	r.bound = canon.Distinct(named)
	n.SetCanonical(r.bound)
	if len(r.bound) == len(facts) {
		n.OmitFromCanonical()
	}
}
