package contract

import (
	"errors"
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// State is the result of a contract's state reads.
type State struct {
	// Facts holds each read's kept facts, by the read's name.
	Facts canon.Object `json:"facts"`
	// Assumed lists the reads that failed, and whose facts came from on_unavailable instead.
	Assumed []string `json:"assumed,omitempty"`
	// Missing lists, as "read.field", the fields in a keep list that the answer lacked.
	Missing []string `json:"-"`
	// Secrets lists the credentials that the answers and the facts contain.
	Secrets []string `json:"-"`
}

// ErrArguments is wrapped by the error of a read that can never succeed with these arguments.
var ErrArguments = errors.New("the arguments do not fit")

// StateReader is the [Reader] for a contract's state.
type StateReader struct {
	contract *Contract
	vars     expr.Vars
	log      callLog

	todo    []*stateRead
	known   expr.Vars    // vars, with the facts that were read before todo[0]
	current *fetchReader // for todo[0]

	state State
	err   error
}

// ReadState returns the reader for the contract's state.
func (c *Contract) ReadState(vars expr.Vars) *StateReader {
	return &StateReader{contract: c, vars: vars, todo: c.reads, state: State{Facts: canon.Object{}}}
}

// Next implements [Reader]. Once it has returned nil, it keeps doing so.
func (r *StateReader) Next() *Call {
	for r.err == nil && len(r.todo) > 0 {
		read := r.todo[0]
		if r.current == nil {
			r.known = r.contract.withState(r.vars, r.state)
			r.current = read.start(r.known, &r.log)
		}
		if call := r.current.Next(); call != nil {
			return call
		}
		got, err := r.current.usableResult()
		facts, err := read.facts(got, err)
		if body, isObject := got.data.(canon.Object); isObject && err == nil {
			r.state.Missing = append(r.state.Missing, read.missingFields(body)...)
		}
		r.err = r.state.add(read, r.known, facts, err)
		r.todo = r.todo[1:]
		r.current = nil
	}
	return nil
}

// Result returns the state. With an error, it has the facts that were read before the failure.
func (r *StateReader) Result() (State, error) {
	state := r.state
	state.Secrets = redact.WithFragments(slices.Concat(r.log.secrets, r.contract.credentials(state.Facts)), state.Facts)
	return state, r.err
}

func (c *Contract) withState(vars expr.Vars, state State) expr.Vars {
	return vars.With("state", c.stateType.Revive(state.Facts))
}

// add stores the result of one read, which is either facts or err. It returns an error if no
// further read should be made.
func (s *State) add(read *stateRead, vars expr.Vars, facts canon.Object, err error) error {
	rejection, rejected := errors.AsType[rejectedError](err)
	_, unsent := errors.AsType[renderError](err)
	if rejected && rejection.notFound {
		return fmt.Errorf("the read of %s was not found (%w); either the object does not exist, "+
			"or the connector or contract has the wrong address", read.name, err)
	}
	if rejected || unsent && !read.uses("state") {
		return fmt.Errorf("%w the read of %s: %w", ErrArguments, read.name, err)
	}
	// Only an outage of the target allows assumed facts. Bad arguments and real answers do not.
	if _, down := errors.AsType[outageError](err); down && read.assumed != nil {
		var assumed any
		assumed, err = read.assumed.Render(vars)
		facts, _ = assumed.(canon.Object)
		s.Assumed = append(s.Assumed, read.name)
	}
	if err != nil {
		return fmt.Errorf("%s could not be read: %w", read.name, err)
	}
	s.Facts[read.name] = facts
	return nil
}

// facts extracts the facts that the read keeps from its answer.
func (r *stateRead) facts(got fetched, err error) (canon.Object, error) {
	if m, is := errors.AsType[fixtureResult](err); is {
		if facts, given := m.State[r.name].(canon.Object); given {
			return facts, nil
		}
		err = outageError{err}
	}
	if err != nil {
		return nil, err
	}
	facts := canon.Object{}
	body, isObject := got.data.(canon.Object)
	for _, name := range canon.Keys(r.keep) {
		value, present := body[name]
		if r.keep[name] != nil {
			value, present, err = r.keep[name].Eval(got.vars)
		} else if !isObject && (!r.searches || got.matches > 0) {
			err = errors.New("the answer is not a JSON object")
		}
		if err != nil {
			return nil, err
		}
		if present {
			facts[name] = value
		}
	}
	return facts, nil
}

// missingFields returns, as "read.field", the fields in the read's keep list that body lacks.
func (r *stateRead) missingFields(body canon.Object) (missing []string) {
	for _, name := range canon.Keys(r.keep) {
		if _, present := body[name]; !present && r.keep[name] == nil {
			missing = append(missing, r.name+"."+name)
		}
	}
	return missing
}

// boundFacts returns the facts that a state hash covers, each under the key "read.fact".
func (c *Contract) boundFacts(facts canon.Object) canon.Object {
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

// Fingerprints returns the digest of each bound fact, under the key "read.fact".
func (c *Contract) Fingerprints(facts canon.Object) map[string]string {
	digests := map[string]string{}
	for _, read := range c.reads {
		kept, _ := facts[read.name].(canon.Object)
		for _, name := range read.bound {
			digests[read.name+"."+name] = canon.Digest("fact", kept[name])
		}
	}
	return digests
}

// StateHash is the digest that binds a proposal to these facts of these resources.
func (c *Contract) StateHash(resources []string, facts canon.Object) string {
	return canon.Digest("state", canon.Object{"resources": resources, "facts": c.boundFacts(facts)})
}

// Changes describes each bound fact that differs between two states. It omits sensitive and long values.
func (c *Contract) Changes(before, after canon.Object) (changes []string) {
	before, after = c.boundFacts(before), c.boundFacts(after)
	for _, name := range canon.Distinct(canon.Keys(before), canon.Keys(after)) {
		switch from, to := formatFact(before, name), formatFact(after, name); {
		case from == to:
		case c.isSensitive("state." + name), len(from)+len(to) > 200:
			changes = append(changes, name+" changed")
		default:
			changes = append(changes, fmt.Sprintf("%s moved from %s to %s", name, from, to))
		}
	}
	return changes
}

// formatFact formats one fact for a message.
func formatFact(facts canon.Object, name string) string {
	if object, is := facts[name].(canon.Object); is {
		if amount, err := money.From(object); err == nil && canon.Text(amount.Object()) == canon.Text(object) {
			return amount.String()
		}
	}
	if value, present := facts[name]; present {
		return string(canon.Bytes(value))
	}
	return "nothing"
}

// Source describes where the facts of one state read come from.
type Source struct {
	Connector string
	// Bound lists the facts that stop an intent if they change.
	Bound []string
}

// Sources returns the source of each state read, by name.
func (c *Contract) Sources() map[string]Source {
	all := map[string]Source{}
	for _, read := range c.reads {
		all[read.name] = Source{read.connector, read.bound}
	}
	return all
}
