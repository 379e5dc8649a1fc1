package contract

import (
	"errors"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// MissingFactError is a fact that a contract keeps, and that an earlier reading does not have.
type MissingFactError struct{ Fact string }

func (u MissingFactError) Error() string { return "the record lacks " + u.Fact }

// RecordedState is a reading under another contract.
type RecordedState struct {
	State
	Contract *Contract
	Args     canon.Object
	// InvalidArguments says that the read which failed, if one did, found fault with the arguments.
	InvalidArguments bool
}

// ReuseState is [Contract.ReadState] with an earlier reading in place of any call. A fact is taken only
// from a read that made the same call, and kept it in the same way. Otherwise the error has an [MissingFactError].
func (c *Contract) ReuseState(vars expr.Vars, e RecordedState) (State, error) {
	state := State{Facts: canon.Object{}}
	for _, read := range c.reads {
		known := c.withState(vars, state)
		facts, err := c.reuseRead(read, known, e)
		if err := state.add(read, known, facts, err); err != nil {
			return state, err
		}
	}
	return state, nil
}

func (c *Contract) reuseRead(read *stateRead, known expr.Vars, e RecordedState) (canon.Object, error) {
	lacking := MissingFactError{"state." + read.name}
	for n, twin := range e.Contract.reads {
		if twin.asks != read.asks || !read.alike(known, c.Input.Type.Revive(e.Args)) {
			continue
		}
		kept, made := e.Facts[twin.name].(canon.Object)
		switch failure := errors.New("it could not be at the time"); {
		case !made && n > len(e.Facts): // one before it failed
		case !made && e.InvalidArguments:
			return nil, unfit{failure}
		case !made && twin.assumed != nil:
			return nil, failure
		case !made || slices.Contains(e.Assumed, twin.name):
			return nil, outage{failure}
		default:
			facts, fact := read.from(twin, kept)
			if fact == "" {
				return facts, nil
			}
			lacking.Fact = "state." + read.name + "." + fact
		}
	}
	return nil, lacking
}

// Reads names those of the state, in the order in which they are made.
func (c *Contract) Reads() (names []string) {
	for _, read := range c.reads {
		names = append(names, read.name)
	}
	return names
}

// alike reports whether the read makes the same request of other arguments.
func (r *stateRead) alike(vars expr.Vars, args any) bool {
	vars = vars.With("cursor", expr.None)
	mine, _ := r.Request(vars) // two that cannot be rendered fail alike
	theirs, _ := r.Request(vars.With("args", args))
	return canon.Text(mine) == canon.Text(theirs)
}

// from takes the read's facts from those that a twin kept, or names one that it did not.
func (r *stateRead) from(twin *stateRead, kept canon.Object) (facts canon.Object, lacking string) {
	facts = canon.Object{}
	for _, name := range canon.Keys(r.keep) {
		if _, keeps := twin.keep[name]; !keeps || canon.Text(twin.keeps[name]) != canon.Text(r.keeps[name]) {
			return nil, name
		} else if value, present := kept[name]; present {
			facts[name] = value
		}
	}
	return facts, ""
}
