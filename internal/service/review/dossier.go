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

// MaxEvents is how much of a timeline a dossier has.
const MaxEvents = 5000

// Details is all that a person needs in order to judge one story. One that made no intent has only its Story and Steps.
type Details struct {
	Story api.Story
	Steps []text.Step
	// Truncated says that the timeline has more than MaxEvents.
	Truncated bool

	Item
	// Address is the system that it goes to, unless that has changed.
	Address string
	// UndoneBy is the action that undoes it.
	UndoneBy string
	Recovery contract.Recovery
	Sources  map[string]contract.Source
	// ReadAt is when the facts that it shows were read.
	ReadAt time.Time
	// Staleness is what a read made just now shows. It is nil unless the intent waits.
	Staleness *kernel.Staleness
	// Claims is those that it cites and those that contradict them, as they are now.
	Claims         []api.CaseClaim
	Contradictions []api.Contradiction
	Budgets        []BudgetUsage
	// Rules has the condition of each rule that asks for approval, by name.
	Rules map[string]string
	// Neighbours hold its fences, or queue for them.
	Neighbours []api.Intent
	Fencing    bool
	// SettlesAt is when no attempt can arrive any more. Unsettled says that one still may.
	SettlesAt, NextReadback time.Time
	Unsettled               bool
	// AssumedAttempts has the numbers of the attempts that stand for what a restored backup cannot know of.
	AssumedAttempts []int
}

// BudgetUsage is one meter of a budget.
type BudgetUsage struct {
	policy.Charge
	Used int64
}

// FindEntry is the one with this id, if there is one that the person may read.
func (d *Service) FindEntry(ctx context.Context, p api.Person, id string) (found []api.Story, err error) {
	err = d.store.Read(ctx, func(tx *store.ReadTx) error {
		if readable, err := tx.CanRead(d.releases.ReadScope(p), id); err != nil || !readable {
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

// Details gives that of an intent, a refusal or a read. Look is what a read of its state has just shown.
func (d *Service) Details(ctx context.Context, p api.Person, id string, look kernel.Staleness) (*Details, error) {
	v, x := d.releases.ReadScope(p), &Details{}
	var i *kernel.Intent
	var facts kernel.Facts
	err := d.store.Read(ctx, func(tx *store.ReadTx) error {
		readable, err := tx.CanRead(v, id)
		if err != nil {
			return err
		}
		if !readable {
			return kernel.NotFoundf("there is nothing under %.60q that you may read", id)
		}
		events, next, err := tx.Timeline(id, 0, MaxEvents)
		if err != nil {
			return err
		}
		entry, err := tx.SearchEntry(id)
		if err != nil {
			return err
		}
		x.Story, x.Steps, x.Truncated = *entry, text.Timeline(text.Map(events, func(e *api.Event) api.Event { return *e })), next != 0
		i, err = tx.Intent(id)
		if err != nil || i == nil {
			return err
		}
		x.Item, err = d.newItem(tx, i, p)
		if err != nil {
			return err
		}
		facts, err = tx.Facts(kernel.FactQuery{Grant: i.Origin.Grant, Case: i.Origin.Case, Claims: len(i.Origin.Claims) > 0})
		if err != nil {
			return err
		}
		for _, charge := range i.BudgetCharges(d.releases.Snapshot().ForIntent(i).Actions[i.Terms.Action]) {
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
			x.Neighbours = append(x.Neighbours, *kernel.View(other, v.Visibility(other)))
		}
		return nil
	})
	if err != nil || i == nil {
		return x, err
	}
	x.addRecovery(i, facts.Now)
	x.addClaims(i, facts)
	d.addContract(ctx, x, i)
	if !x.ExpiresAt.IsZero() {
		x.Staleness = &look
	}
	return x, nil
}

func (x *Details) addRecovery(i *kernel.Intent, now time.Time) {
	settles, known := i.SettleTime()
	x.Unsettled = now.Before(settles)
	if known {
		x.SettlesAt = settles
	}
	x.Recovery, x.Fencing, x.NextReadback, x.ReadAt = i.Terms.Recovery, i.Fencing, i.Watch.At, i.CreatedAt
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
	file, shown := kernel.CaseFileForPerson(policy.Cases{}, kernel.ReadScope{}, facts, nil), slices.Clone(i.Origin.Claims)
	for _, c := range file.Contradictions {
		if slices.ContainsFunc(c.Claims, func(id string) bool { return slices.Contains(i.Origin.Claims, id) }) {
			x.Contradictions, shown = append(x.Contradictions, c), append(shown, c.Claims...)
		}
	}
	x.Claims = slices.DeleteFunc(file.Claims, func(c api.CaseClaim) bool { return !slices.Contains(shown, c.ID) })
}

// addContract adds what its own contract says. Without the release that it was made under, the rest is still worth showing.
func (d *Service) addContract(ctx context.Context, x *Details, i *kernel.Intent) {
	action, err := d.releases.ActionFor(ctx, i)
	if err != nil {
		x.Undo = false
		return
	}
	x.Sources, x.Undo = action.Sources(), x.Undo && action.Compensation != nil
	if action.Compensation != nil {
		x.UndoneBy = action.Compensation.Action
	}
	if c := d.releases.FindConnector(action, i.Terms.Connector, i.Terms.Destinations[i.Terms.Connector]); c != nil {
		x.Address = c.Address
	}
	x.Rules = map[string]string{}
	for _, rule := range action.Policy.Rules {
		if rule.Then == policy.Approve {
			x.Rules[rule.Name] = text.JoinNonEmpty(": ", rule.Message, rule.Condition())
		}
	}
}
