package kernel

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Reader is the [contract.Reader] that produces a [Reading]. It returns the calls that it needs,
// and the engine makes them. They come in stages, and a stage that fails is the last:
//
//  1. the definitions of pinned tools
//  2. the state
//  3. for an undo, the guard of the original intent's contract
//  4. the policy services
//  5. after lost history, the readback that looks for an effect before the first send
type Reader struct {
	action  *release.Action
	subject contract.Subject
	facts   Facts
	undo    *Undo
	// origin and normal are what policy services are asked about. None is asked if origin is nil.
	origin *Origin
	normal contract.Normalized
	// mayRepeat is the intent whose effect may exist already, if there is one.
	mayRepeat *Intent

	stage   contract.Reader // nil at the end
	reading *Reading
}

// Undo is the intent that a compensation undoes, with the contract that it was made under.
type Undo struct {
	Original *Intent
	Contract *contract.Contract
}

func newReader(action *release.Action, subject contract.Subject, facts Facts, undo *Undo) *Reader {
	subject.Now = facts.Now
	return &Reader{
		action: action, subject: subject, facts: facts, undo: undo,
		stage: contract.ReadDefinitions(action.Pins, action.Effect != contract.Read),
		reading: &Reading{
			State: contract.State{Facts: canon.Object{}}, FenceVersions: facts.FenceVersions, Began: facts.Now,
			key: facts.Key, undoes: undo != nil,
		},
	}
}

// Read returns the reader for the reading that [Decide] needs. The facts must have been loaded
// before its first call is made. Undo is nil unless the candidate is a compensation.
func (c *Candidate) Read(facts Facts, undo *Undo) *Reader {
	r := newReader(c.Action, c.origin.subject(c.Normal.Args, nil), facts, undo)
	if !c.stateOnly {
		r.origin, r.normal = new(c.resolveOrigin(facts)), c.Normal
	}
	return r
}

// Read returns the reader for the reading that [Gate] needs. The facts must have been loaded
// before its first call is made. Undo is nil unless the intent is a compensation.
func (i *Intent) Read(action *release.Action, facts Facts, undo *Undo) *Reader {
	r := newReader(action, i.subject(facts.Now), facts, undo)
	r.origin, r.normal = &i.Origin, i.Normal
	if i.mayRepeatLostEffect() {
		r.mayRepeat = i
	}
	return r
}

// Reread returns the reader for the reading that [StopIfStale] needs, which has only the state.
// It makes no calls, and its result is nil, if the intent is not waiting or its contract has
// changed. The action is the active release's, or nil. The facts are those of [Intent.GateQuery].
func (i *Intent) Reread(action *release.Action, facts Facts, undo *Undo) *Reader {
	if !i.isWaiting() || !i.MatchesContract(action) {
		return &Reader{}
	}
	return newReader(action, i.subject(facts.Now), facts, undo)
}

// Next implements [contract.Reader].
func (r *Reader) Next() *contract.Call {
	for r.stage != nil {
		if call := r.stage.Next(); call != nil {
			_, call.ForUndo = r.stage.(*contract.UndoReader)
			return call
		}
		r.stage = r.nextStage()
	}
	return nil
}

// Result returns the reading.
func (r *Reader) Result() *Reading { return r.reading }

// nextStage adds the result of the finished stage to the reading, and starts the next, if any.
func (r *Reader) nextStage() contract.Reader {
	reading := r.reading
	switch stage := r.stage.(type) {
	case *contract.DefinitionsReader:
		definitions, err := stage.Result()
		reading.Reasons = CheckPins(r.action, definitions)
		if reading.Reasons != nil {
			return nil
		}
		if err != nil {
			return r.afterState(reading.State, err)
		}
		return r.action.ReadState(r.action.Vars(r.subject))
	case *contract.StateReader:
		return r.afterState(stage.Result())
	case *contract.UndoReader:
		obstacle, err := stage.Result()
		reading.Secrets = canon.Distinct(reading.Secrets, stage.Secrets())
		if obstacle != "" {
			reading.addReason(api.PreconditionFailed, "%s cannot be undone as things stand: %s", r.undo.Original.ID, obstacle)
		}
		reading.finish(err)
		return r.askServices()
	case *serviceReader:
		reading.Secrets = canon.Distinct(reading.Secrets, stage.secrets)
		reading.applyServiceAnswers(r.action, *r.origin, stage.answers)
		return r.findLostEffect()
	case *contract.ReadbackReader:
		reading.addLostEffect(r.action, stage.Result())
	}
	return nil
}

func (r *Reader) afterState(state contract.State, err error) contract.Reader {
	reading, undo := r.reading, r.undo
	reading.State = state
	reading.keyed = reading.key != nil && hidesBoundFact(r.action, state)
	reading.Reasons = checkPlaceholders(r.action, r.subject.Args, state, undo)
	if undo != nil {
		reading.Secrets = canon.Distinct(reading.Secrets, undo.Original.Binding.Secrets)
	}
	if err == nil && undo != nil {
		// The guard is checked after the state is read, so any later change also changes that state.
		return undo.Contract.CheckUndo(undo.Original.Vars(undo.Contract, r.facts.Now), undo.Original.Result)
	}
	reading.finish(err)
	return r.askServices()
}

func (r *Reader) askServices() contract.Reader {
	if !r.reading.Complete || r.origin == nil || r.action.Policy.Services == nil {
		return r.findLostEffect()
	}
	question := policyQuestion(r.action, *r.origin, r.normal, r.facts, r.reading)
	return &serviceReader{
		question: r.reading.redactQuestion(question, r.normal),
		todo:     r.action.Policy.Services,
		answers:  map[string]ServiceAnswer{},
	}
}

func (r *Reader) findLostEffect() contract.Reader {
	i := r.mayRepeat
	if !r.reading.Complete || i == nil {
		return nil
	}
	subject := i.subject(r.reading.Began)
	subject.Facts = r.reading.Facts
	subject.CreatedAt = earliest(i.CreatedAt, i.Loss.From)
	return r.action.ReadBack(r.action.Vars(subject), nil)
}
