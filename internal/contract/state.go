package contract

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/expr"
	"github.com/doorsill/doorsill/internal/source"
)

// stateRead is one read of the system of record, and the facts kept from it.
type stateRead struct {
	*fetch
	name      string
	types     expr.Fields
	keep      map[string]*expr.Expr // a nil expression keeps the field of that name
	bound     []string
	assumed   canon.Object
	dependent bool // it uses the facts of another
}

// compileState orders the reads by the facts that they use, since the order of
// a mapping means nothing. It returns the type of the bound facts.
func (c compiler) compileState(n *source.Node, scope *expr.Scope) *expr.Type {
	all, bound := expr.Fields{}, expr.Fields{}
	waiting := slices.SortedFunc(slices.Values(n.Fields()), func(a, b *source.Node) int { return strings.Compare(a.Key, b.Key) })
	for len(waiting) > 0 {
		next := slices.IndexFunc(waiting, func(read *source.Node) bool {
			return !slices.ContainsFunc(waiting, func(other *source.Node) bool { return other != read && mentions(read, "state."+other.Key) })
		})
		if next < 0 {
			waiting[0].Fault("this read and another wait for each other's facts; break the circle")
			next = 0
		}
		read := c.compileStateRead(waiting[next], scope.With(expr.Fields{"state": expr.Object(maps.Clone(all)), "now": expr.Time}))
		boundTypes := maps.Clone(read.types)
		maps.DeleteFunc(boundTypes, func(name string, _ *expr.Type) bool { return !slices.Contains(read.bound, name) })
		all[read.name], bound[read.name] = expr.Object(read.types), expr.Object(boundTypes)
		if len(read.types) == 0 { // a fault, which every use of the read would repeat
			all[read.name], bound[read.name] = expr.Any, expr.Any
		}
		c.reads, waiting = append(c.reads, read), slices.Delete(waiting, next, next+1)
	}
	c.stateType = expr.Object(all)
	return expr.Object(bound)
}

func (c compiler) compileStateRead(n *source.Node, scope *expr.Scope) *stateRead {
	r := &stateRead{
		fetch: c.compileFetch(n, scope, "keep", "bind", "on_unavailable"),
		name:  n.Key, types: expr.Fields{}, keep: map[string]*expr.Expr{}, dependent: mentions(n, "state"),
	}
	if keep := n.Need("keep", "list the fields of the answer that decisions rest on"); keep.IsMap() {
		answered := scope.With(r.vars())
		for _, fact := range keep.Fields() {
			r.keep[fact.Key] = answered.Expr(fact, expr.Any)
			r.types[fact.Key] = r.keep[fact.Key].Type()
		}
	} else {
		for _, fact := range keep.OneOrMore() {
			if strings.Contains(fact.Text(), ".") {
				fact.Fault("a list keeps whole fields; to reach deeper, map a name to an expression, as in {sha: result.body.head.sha}")
			}
			r.keep[fact.Text()], r.types[fact.Text()] = nil, expr.Any
		}
		keep.Means(canon.Keys(r.keep))
	}
	facts := canon.Keys(r.keep)
	switch bind := n.Get("bind"); {
	case !bind.Exists() || bind.Scalar() == true:
		r.bound = facts
	case bind.Scalar() != false:
		for _, fact := range bind.OneOrMore() {
			r.bound = append(r.bound, fact.Choice(facts...))
		}
	}
	r.assumed, _ = n.Get("on_unavailable").Only(facts...).Value().(canon.Object)
	return r
}

// State is what the reads of a contract gave.
type State struct {
	// Facts holds each read's kept facts, by the read's name.
	Facts canon.Object `json:"facts"`
	// Assumed names the reads that failed and whose facts are the contract's own.
	Assumed []string `json:"assumed,omitempty"`
}

// ErrArguments marks a read that these arguments can never make.
var ErrArguments = errors.New("the arguments do not fit")

// ReadState makes the contract's reads. After an error, it has the facts that
// came before it.
func (c *Contract) ReadState(vars expr.Vars, call Caller) (State, error) {
	state := State{Facts: canon.Object{}}
	for _, read := range c.reads {
		facts, err := read.facts(vars.With("state", c.stateType.Revive(state.Facts)), call)
		if _, unsent := errors.AsType[unrenderable](err); unsent && !read.dependent {
			return state, fmt.Errorf("%w the read of %s: %w", ErrArguments, read.name, err)
		}
		if _, unkept := errors.AsType[unkeepable](err); err != nil && (read.assumed == nil || unkept) {
			return state, fmt.Errorf("%s could not be read: %w", read.name, err)
		}
		if err != nil {
			facts, state.Assumed = read.assumed, append(state.Assumed, read.name)
		}
		state.Facts[read.name] = facts
	}
	return state, nil
}

// unkeepable is the failure of a read that was answered, so that the
// contract's rule for an outage does not apply.
type unkeepable struct{ error }

func (r *stateRead) facts(vars expr.Vars, call Caller) (canon.Object, error) {
	got, err := r.usableRun(vars, call)
	if err != nil {
		return nil, err
	}
	facts := canon.Object{}
	body, isObject := got.data.(canon.Object)
	for _, name := range canon.Keys(r.keep) {
		value, present := body[name]
		if r.keep[name] != nil {
			value, present, err = r.keep[name].Eval(got.vars)
		} else if !isObject && (r.find == nil || got.matches > 0) {
			err = errors.New("the answer is not a JSON object")
		}
		if err != nil {
			return nil, unkeepable{err}
		}
		if present {
			facts[name] = value
		}
	}
	return facts, nil
}

// bound is the facts that a state hash covers, each under read.fact.
func (c *Contract) bound(facts canon.Object) canon.Object {
	bound := canon.Object{}
	for _, read := range c.reads {
		kept, _ := facts[read.name].(canon.Object)
		for _, name := range read.bound {
			if value, present := kept[name]; present {
				bound[read.name+"."+name] = value
			}
		}
	}
	return bound
}

// StateHash is the digest that binds a proposal to these facts of these resources.
func (c *Contract) StateHash(resources []string, facts canon.Object) string {
	return canon.Digest("state", canon.Object{"resources": resources, "facts": c.bound(facts)})
}

// Changes says how the bound facts have moved, naming no sensitive value.
func (c *Contract) Changes(before, after canon.Object) (changes []string) {
	was, is := c.bound(before), c.bound(after)
	names := maps.Clone(was)
	maps.Copy(names, is)
	for _, name := range canon.Keys(names) {
		switch from, to := show(was, name), show(is, name); {
		case from == to:
		case c.isSensitive("state." + name), len(from)+len(to) > 200:
			changes = append(changes, name+" changed")
		default:
			changes = append(changes, fmt.Sprintf("%s moved from %s to %s", name, from, to))
		}
	}
	return changes
}

func show(facts canon.Object, name string) string {
	if value, present := facts[name]; present {
		return string(canon.Bytes(value))
	}
	return "nothing"
}
