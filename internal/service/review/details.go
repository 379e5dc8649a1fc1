package review

import (
	"context"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/kernel/text"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/policy"
	"github.com/doorsill/doorsill/internal/store"
)

// MaxEvents limits the timeline in [Details].
const MaxEvents = 5000

// Details is everything on the page of one proposal. If it created no intent, only Entry, Steps and Truncated are
// set.
type Details struct {
	Entry api.Story
	Steps []text.Step
	// Truncated is true if the timeline has more than MaxEvents events.
	Truncated bool

	Item
	// Address is the target's address. It is empty if the connector has changed since the intent was created.
	Address string
	// UndoneBy is the contract's compensating action, if any.
	UndoneBy string
	Recovery contract.Recovery
	Sources  map[string]contract.Source
	// ReadAt is when the intent's facts were read.
	ReadAt time.Time
	// Staleness is the result of reading the facts again. It is nil unless the intent is waiting.
	Staleness *kernel.Staleness
	// Claims has the current state of the cited claims, and of those that contradict them.
	Claims         []api.CaseClaim
	Contradictions []api.Contradiction
	Budgets        []BudgetUsage
	// Rules has the message and condition of each rule that requires approval, by name.
	Rules map[string]string
	// Neighbours lists the intents that hold this intent's fences or wait for them.
	Neighbours []api.Intent
	Fencing    bool
	// SettlesAt is when no attempt can reach the target any more, or zero if that is not known. Unsettled is true
	// while one still can.
	SettlesAt time.Time
	Unsettled bool
	// AssumedAttempts has the numbers of the placeholder attempts that were added after the database lost history.
	AssumedAttempts []int
}

// BudgetUsage is how much of one budget meter has been used.
type BudgetUsage struct {
	policy.Charge
	Used int64
}

// FindEntry returns the search entry with this id as a list of one, or nil if the person may not read it.
func (s *Service) FindEntry(ctx context.Context, p api.Person, id string) (found []api.Story, err error) {
	err = s.store.Read(ctx, func(tx *store.ReadTx) error {
		if readable, err := tx.CanRead(s.releases.ReadScope(p), id); err != nil || !readable {
			return err
		}
		entry, err := tx.SearchEntry(id)
		if err != nil {
			return err
		}
		found = []api.Story{*entry}
		return nil
	})
	return found, err
}

// Details returns the details of an intent, a refusal or a read. The caller passes the result of
// [engine.Engine.CheckStale].
func (s *Service) Details(ctx context.Context, p api.Person, id string, staleness kernel.Staleness) (*Details, error) {
	scope := s.releases.ReadScope(p)
	x := &Details{}
	var i *kernel.Intent
	var facts kernel.Facts
	err := s.store.Read(ctx, func(tx *store.ReadTx) error {
		readable, err := tx.CanRead(scope, id)
		if err != nil {
			return err
		}
		if !readable {
			return kernel.NotFoundf("there is no intent or proposal %.60q that you may read", id)
		}
		events, next, err := tx.Timeline(id, 0, MaxEvents)
		if err != nil {
			return err
		}
		entry, err := tx.SearchEntry(id)
		if err != nil {
			return err
		}
		x.Entry = *entry
		x.Steps = text.Timeline(text.Map(events, func(e *api.Event) api.Event { return *e }))
		x.Truncated = next != 0
		i, err = tx.Intent(id)
		if err != nil || i == nil {
			return err
		}
		x.Item, err = s.newItem(tx, i, p)
		if err != nil {
			return err
		}
		facts, err = tx.Facts(kernel.FactQuery{Grant: i.Origin.Grant, Case: i.Origin.Case, Claims: len(i.Origin.Claims) > 0})
		if err != nil {
			return err
		}
		for _, charge := range i.BudgetCharges(s.releases.Snapshot().ForIntent(i).Actions[i.Terms.Action]) {
			used, err := tx.MeterUsage(charge)
			if err != nil {
				return err
			}
			x.Budgets = append(x.Budgets, BudgetUsage{charge, used})
		}
		neighbors, err := tx.FenceNeighbors(i)
		if err != nil {
			return err
		}
		for _, other := range neighbors {
			x.Neighbours = append(x.Neighbours, *kernel.View(other, scope.Visibility(other)))
		}
		return nil
	})
	if err != nil || i == nil {
		return x, err
	}
	x.addRecovery(i, facts.Now)
	x.addClaims(i, facts)
	s.addContract(ctx, x, i)
	if !x.ExpiresAt.IsZero() {
		x.Staleness = &staleness
	}
	return x, nil
}

func (x *Details) addRecovery(i *kernel.Intent, now time.Time) {
	settles, known := i.SettleTime()
	x.Unsettled = now.Before(settles)
	if known {
		x.SettlesAt = settles
	}
	x.Recovery = i.Terms.Recovery
	x.Fencing = i.HoldsFence
	x.ReadAt = i.CreatedAt
	if len(i.Attempts) > 0 && !i.Attempts[0].Forgotten {
		x.ReadAt = i.Attempts[0].GatedAt
	}
	for n, a := range i.Attempts {
		if a.Forgotten {
			x.AssumedAttempts = append(x.AssumedAttempts, n+1)
		}
	}
}

// Sent reports whether the record shows an attempt passing the gate.
func (x *Details) Sent() bool { return len(x.Attempts) > len(x.AssumedAttempts) }

func (x *Details) addClaims(i *kernel.Intent, facts kernel.Facts) {
	if facts.Case == nil {
		return
	}
	file := kernel.CaseFileForPerson(policy.Cases{}, kernel.ReadScope{}, facts, nil)
	shown := slices.Clone(i.Origin.Claims)
	for _, c := range file.Contradictions {
		if slices.ContainsFunc(c.Claims, func(id string) bool { return slices.Contains(i.Origin.Claims, id) }) {
			x.Contradictions = append(x.Contradictions, c)
			shown = append(shown, c.Claims...)
		}
	}
	x.Claims = slices.DeleteFunc(file.Claims, func(c api.CaseClaim) bool { return !slices.Contains(shown, c.ID) })
}

// addContract adds the details from the intent's contract. If its release cannot be loaded, the page is shown without
// them.
func (s *Service) addContract(ctx context.Context, x *Details, i *kernel.Intent) {
	action, err := s.releases.ActionFor(ctx, i)
	if err != nil {
		x.Undo = false
		return
	}
	x.Sources = action.Sources()
	x.Undo = x.Undo && action.Compensation != nil
	if action.Compensation != nil {
		x.UndoneBy = action.Compensation.Action
	}
	if c := s.releases.FindConnector(action, i.Terms.Connector, i.Terms.Destinations[i.Terms.Connector]); c != nil {
		x.Address = c.Address
	}
	x.Rules = map[string]string{}
	for _, rule := range action.Policy.Rules {
		if rule.Then == policy.Approve {
			x.Rules[rule.Name] = text.JoinNonEmpty(": ", rule.Message, rule.Condition())
		}
	}
}
