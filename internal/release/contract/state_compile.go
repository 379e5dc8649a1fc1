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
	types   expr.Fields
	keep    map[string]*expr.Expr // a nil expression keeps the field of that name
	bound   []string
	assumed *expr.Template
	// requestForm is the canonical form of the call, and keepForms has that of each fact's expression.
	// [Contract.ReuseState] compares them across contracts.
	requestForm string
	keepForms   canon.Object
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// namedReads validates the names of the reads under n, and returns the reads sorted by name.
func namedReads(n *yamlfile.Node) []*yamlfile.Node {
	for _, read := range n.OmitEmpty().Fields() {
		if !identifier.MatchString(read.Key) {
			read.Errorf("is not a valid name for a read; use letters, digits and _, so that expressions can refer to it")
		}
	}
	return slices.SortedFunc(slices.Values(n.Fields()), func(a, b *yamlfile.Node) int { return strings.Compare(a.Key, b.Key) })
}

// compileState compiles the state reads, and returns the type of the bound facts. The order of a YAML mapping has no
// meaning, so the reads are sorted topologically: each comes after those whose facts it uses.
func (c compiler) compileState(n *yamlfile.Node, scope *expr.Scope) *expr.Type {
	scope = scope.With(expr.Fields{"now": expr.Time})
	all, bound, waiting := expr.Fields{}, expr.Fields{}, namedReads(n)
	drafts := map[*yamlfile.Node]*stateRead{}
	// Compile a copy of each read, ignoring its errors, to learn which facts it uses.
	for _, read := range waiting {
		scratch := yamlfile.FromValue(read.File, read.Value(), &yamlfile.Diagnostics{})
		drafts[read] = c.compileStateRead(scratch, scope.With(expr.Fields{"state": expr.Any}))
	}
	for len(waiting) > 0 {
		next := slices.IndexFunc(waiting, func(read *yamlfile.Node) bool {
			return !slices.ContainsFunc(waiting, func(other *yamlfile.Node) bool {
				return drafts[read].dependsOn("state." + other.Key)
			})
		})
		known := expr.Object(maps.Clone(all))
		if next < 0 {
			waiting[0].Errorf("cannot run, because reads use each other's facts in a cycle; remove one reference")
			next, known = 0, expr.Any
		}
		read := c.compileStateRead(waiting[next], scope.With(expr.Fields{"state": known}))
		all[read.name], bound[read.name] = read.factTypes()
		c.reads = append(c.reads, read)
		waiting = slices.Delete(waiting, next, next+1)
	}
	c.stateType = expr.Object(all)
	if n.Exists() && !n.IsMap() { // This is already reported. Avoid another error at every use.
		c.stateType = expr.Any
		return expr.Any
	}
	return expr.Object(bound)
}

func (r *stateRead) dependsOn(variable string) bool {
	return r.fetch.dependsOn(variable) || r.assumed.Uses(variable) ||
		slices.ContainsFunc(canon.Keys(r.keep), func(fact string) bool { return r.keep[fact].Uses(variable) })
}

// factTypes returns the object type of all the read's facts, and that of its bound facts.
func (r *stateRead) factTypes() (all, bound *expr.Type) {
	if len(r.types) == 0 { // This is already reported. Avoid another error at every use.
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
	r := &stateRead{types: expr.Fields{}, keep: map[string]*expr.Expr{}}
	r.fetch = c.compileFetch(n, scope, "keep", "bind", "on_unavailable")
	r.name = n.Key
	keep := n.RequireNonEmpty("keep", "list the fields of the answer to keep as facts")
	if keep.IsMap() {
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
	form, _ := n.Canonical().(canon.Object)
	form = maps.Clone(form)
	r.keepForms, _ = form["keep"].(canon.Object)
	for _, field := range []string{"keep", "bind", "on_unavailable"} {
		delete(form, field)
	}
	r.requestForm = canon.Text(form)
	return r
}

// keepFields compiles the list form of keep, which names fields of the answer.
func (r *stateRead) keepFields(keep *yamlfile.Node) {
	if r.scans && !r.searches {
		keep.Errorf("cannot list fields when the read returns a list; " +
			"add find to select one item, or map names to expressions, as in {open: size(items)}")
	}
	for _, fact := range keep.Set() {
		if strings.Contains(fact.Literal(), ".") {
			fact.Errorf("must be a top-level field; for a nested one, " +
				"map a name to an expression, as in {sha: result.body.head.sha}")
		}
		r.keep[fact.Text()], r.types[fact.Text()] = nil, expr.Any
	}
}

// bind compiles the bind field, which selects the facts that must be unchanged at the gate.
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
	if slices.Contains(named, "") { // An unknown fact is already reported. Avoid another error in execute.
		named = facts
	}
	r.bound = canon.Distinct(named)
	n.SetCanonicalUnlessDefault(r.bound, len(r.bound) == len(facts))
}
