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

// Dossier is all that a person needs in order to judge one story. One that made no intent has only its Story and Steps.
type Dossier struct {
	Story api.Story
	Steps []text.Step
	// Cut says that the timeline has more than MaxEvents.
	Cut bool

	Item
	// Address is the system that it goes to, unless that has changed.
	Address string
	// UndoneBy is the action that undoes it.
	UndoneBy string
	Recovery contract.Recovery
	Sources  map[string]contract.Source
	// ReadAt is when the facts that it shows were read.
	ReadAt time.Time
	// Look is what a read made just now shows. It is nil unless the intent waits.
	Look *kernel.Staleness
	// Claims is those that it cites and those that contradict them, as they are now.
	Claims         []api.CaseClaim
	Contradictions []api.Contradiction
	Budgets        []Allowance
	// Rules has the condition of each rule that asks for approval, by name.
	Rules map[string]string
	// Neighbours hold its fences, or queue for them.
	Neighbours []api.Intent
	Fencing    bool
	// Settles is when no attempt can arrive any more. Unsettled says that one still may.
	Settles, NextLook time.Time
	Unsettled         bool
	// Forgotten has the numbers of the attempts that stand for what a restored backup cannot know of.
	Forgotten []int
}

// Allowance is one meter of a budget.
type Allowance struct {
	policy.Charge
	Used int64
}

// Story is the one with this id, if there is one that the person may read.
func (d Desk) Story(ctx context.Context, p api.Person, id string) (found []api.Story, err error) {
	err = d.Store.View(ctx, func(tx *store.Tx) error {
		if tx.Within(d.Purview(p), id) {
			found = []api.Story{*tx.Story(id)}
		}
		return nil
	})
	return found, err
}

// Dossier gives that of an intent, a refusal or a read. Look is what a read of its state has just shown.
func (d Desk) Dossier(ctx context.Context, p api.Person, id string, look kernel.Staleness) (*Dossier, error) {
	v, x := d.Purview(p), &Dossier{}
	var i *kernel.Intent
	var facts kernel.Facts
	err := d.Store.View(ctx, func(tx *store.Tx) error {
		if !tx.Within(v, id) {
			return kernel.Deny(kernel.NotFound, "there is nothing under %.60q that you may read", id)
		}
		events, next := tx.Timeline(id, 0, MaxEvents)
		x.Story, x.Steps, x.Cut = *tx.Story(id), text.Tell(text.Each(events, func(e *api.Event) api.Event { return *e })), next != 0
		if i = tx.Intent(id); i == nil {
			return nil
		}
		x.Item, facts = d.item(tx, i, p), tx.Facts(kernel.Wants{Grant: i.Origin.Grant, Case: i.Origin.Case, Claims: len(i.Origin.Claims) > 0})
		for _, charge := range i.Allowances(d.Governing().Over(i).Actions[i.Terms.Action]) {
			x.Budgets = append(x.Budgets, Allowance{charge, tx.Used(charge)})
		}
		for _, other := range tx.Neighbours(i) {
			x.Neighbours = append(x.Neighbours, *kernel.View(other, v.Sight(other)))
		}
		return nil
	})
	if err != nil || i == nil {
		return x, err
	}
	x.recovery(i, facts.Now)
	x.claims(i, facts)
	d.terms(ctx, x, i)
	if !x.ExpiresAt.IsZero() {
		x.Look = &look
	}
	return x, nil
}

func (x *Dossier) recovery(i *kernel.Intent, now time.Time) {
	settles, known := i.Settles()
	if x.Unsettled = now.Before(settles); known {
		x.Settles = settles
	}
	x.Recovery, x.Fencing, x.NextLook, x.ReadAt = i.Terms.Recovery, i.Fencing, i.Watch.At, i.CreatedAt
	if len(i.Attempts) > 0 && !i.Attempts[0].Forgotten {
		x.ReadAt = i.Attempts[0].GatedAt
	}
	for n, a := range i.Attempts {
		if a.Forgotten {
			x.Forgotten = append(x.Forgotten, n+1)
		}
	}
}

// Sent reports whether the record shows an attempt passing the gate.
func (x *Dossier) Sent() bool { return len(x.Attempts) > len(x.Forgotten) }

func (x *Dossier) claims(i *kernel.Intent, facts kernel.Facts) {
	if facts.Case == nil {
		return
	}
	file, shown := kernel.File(policy.Cases{}, kernel.Purview{}, facts, nil), slices.Clone(i.Origin.Claims)
	for _, c := range file.Contradictions {
		if slices.ContainsFunc(c.Claims, func(id string) bool { return slices.Contains(i.Origin.Claims, id) }) {
			x.Contradictions, shown = append(x.Contradictions, c), append(shown, c.Claims...)
		}
	}
	x.Claims = slices.DeleteFunc(file.Claims, func(c api.CaseClaim) bool { return !slices.Contains(shown, c.ID) })
}

// terms adds what its own contract says. Without the release that it was made under, the rest is still worth showing.
func (d Desk) terms(ctx context.Context, x *Dossier, i *kernel.Intent) {
	action, err := d.Under(ctx, i)
	if err != nil {
		x.Undo = false
		return
	}
	if x.Sources, x.Undo = action.Sources(), x.Undo && action.Compensation != nil; action.Compensation != nil {
		x.UndoneBy = action.Compensation.Action
	}
	if c := d.Connector(action, i.Terms.Connector, i.Terms.Destinations[i.Terms.Connector]); c != nil {
		x.Address = c.Address
	}
	x.Rules = map[string]string{}
	for _, rule := range action.Policy.Rules {
		if rule.Then == policy.Approve {
			x.Rules[rule.Name] = text.Joined(": ", rule.Message, rule.Condition())
		}
	}
}
