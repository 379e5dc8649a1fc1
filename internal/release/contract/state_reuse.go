package contract

import (
	"errors"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// MissingFactError means that a contract needs a fact that the recorded state does not have.
type MissingFactError struct{ Fact string }

func (e MissingFactError) Error() string { return "the record lacks " + e.Fact }

// RecordedState is the state that was read for an earlier proposal, possibly under a different contract.
type RecordedState struct {
	State
	Contract *Contract
	Args     canon.Object
	// InvalidArguments is true if a read failed because the target rejected the arguments.
	InvalidArguments bool
}

// ReuseState is like [Contract.ReadState], but takes the facts from a recorded state and makes no calls. A fact is
// reused only from a read that made the same request and kept it with the same expression. If there is no such read,
// the error wraps a [MissingFactError].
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

// reuseRead finds a recorded read with the same request, and returns its facts or reproduces its failure.
func (c *Contract) reuseRead(read *stateRead, known expr.Vars, e RecordedState) (canon.Object, error) {
	missing := MissingFactError{"state." + read.name}
	for n, recorded := range e.Contract.reads {
		if recorded.requestForm != read.requestForm || !read.sameRequest(known, c.Input.Type.Revive(e.Args)) {
			continue
		}
		kept, made := e.Facts[recorded.name].(canon.Object)
		switch failure := errors.New("the read failed when it was recorded"); {
		case !made && n > len(e.Facts): // An earlier read failed, so this one was never made.
		case !made && e.InvalidArguments:
			return nil, rejectedError{error: failure}
		case !made && recorded.assumed != nil:
			return nil, failure
		case !made || slices.Contains(e.Assumed, recorded.name):
			return nil, outageError{failure}
		default:
			facts, fact := read.copyFacts(recorded, kept)
			if fact == "" {
				return facts, nil
			}
			missing.Fact = "state." + read.name + "." + fact
		}
	}
	return nil, missing
}

// Reads returns the names of the state reads, in the order in which they are made.
func (c *Contract) Reads() (names []string) {
	for _, read := range c.reads {
		names = append(names, read.name)
	}
	return names
}

// sameRequest reports whether the read renders the same request with args as with the arguments in vars.
func (r *stateRead) sameRequest(vars expr.Vars, args any) bool {
	vars = vars.With("cursor", expr.None)
	mine, _ := r.Request(vars) // Two requests that both fail to render count as the same.
	theirs, _ := r.Request(vars.With("args", args))
	return canon.Text(mine) == canon.Text(theirs)
}

// copyFacts takes the read's facts from those that a recorded read kept. If one cannot be reused, it returns that
// fact's name.
func (r *stateRead) copyFacts(recorded *stateRead, kept canon.Object) (facts canon.Object, missing string) {
	facts = canon.Object{}
	for _, name := range canon.Keys(r.keep) {
		if _, keeps := recorded.keep[name]; !keeps || canon.Text(recorded.keepForms[name]) != canon.Text(r.keepForms[name]) {
			return nil, name
		} else if value, present := kept[name]; present {
			facts[name] = value
		}
	}
	return facts, ""
}
