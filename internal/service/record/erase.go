package record

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// eraseBatchSize is how many stories one request or one look for expired ones takes on.
const eraseBatchSize = 500

// Erase erases the content of one story with its undo, or of some of those of a case or a person.
func (k *Service) Erase(ctx context.Context, by api.Person, asked api.Erasure) (done api.Erased, err error) {
	if err := k.store.RequirePermission(ctx, by, kernel.PermErase); err != nil {
		return done, err
	}
	ids, err := k.resolveErasure(ctx, asked, &done)
	done.Erased, done.Kept = []string{}, []string{}
	for _, id := range ids {
		switch erased, failure := k.erase(ctx, id, by.ID, "request"); {
		case asked.ID != id && errors.As(failure, new(*kernel.Denial)):
			done.Kept = append(done.Kept, id)
		case failure != nil:
			return done, failure
		default:
			done.Erased = append(done.Erased, erased...)
		}
	}
	if err == nil && asked.Case != "" && done.Next == "" {
		err = k.eraseCase(ctx, asked.Case, by.ID, &done)
	}
	if err == nil {
		k.needsScrub.Store(true)
		err = k.scrub(ctx)
	}
	done.Lingers = k.needsScrub.Load()
	return done, err
}

// eraseCase erases a case's versions and claims, unless an intent may still rest on them.
func (k *Service) eraseCase(ctx context.Context, id, by string, done *api.Erased) error {
	var events int
	var open bool
	err := k.store.Write(ctx, func(tx *store.WriteTx) (err error) {
		tx.LockLog()
		events, open = 0, false
		c, err := tx.Case(id)
		if err != nil || c == nil {
			return err
		}
		intents, err := tx.CaseIntents(id, 0)
		open = len(intents) > 0
		if err != nil || open {
			return err
		}
		events, err = tx.EraseCase(id)
		if err != nil {
			return err
		}
		tx.Record(erasureEvent(kernel.CaseSubject(id), by, "request", events))
		return nil
	})
	if open {
		done.Kept = append(done.Kept, id)
	} else if events > 0 {
		done.Erased = append(done.Erased, id)
	}
	return err
}

func erasureEvent(subject, by, why string, events int) kernel.Event {
	return kernel.Event{Type: evidence.ContentErased, Subject: subject, Data: canon.Object{"by": by, "why": why, "events": events}}
}

func (k *Service) scrub(ctx context.Context) error {
	k.scrubMu.Lock()
	defer k.scrubMu.Unlock()
	if !k.needsScrub.Swap(false) {
		return nil
	}
	done, err := k.store.Scrub(ctx)
	if !done {
		k.needsScrub.Store(true)
	}
	return err
}

func (k *Service) resolveErasure(ctx context.Context, asked api.Erasure, done *api.Erased) (ids []string, err error) {
	if given := slices.DeleteFunc([]string{asked.ID, asked.Case, asked.Person}, func(s string) bool { return s == "" }); len(given) != 1 {
		return nil, kernel.Invalidf("give one of id, case and person")
	}
	cursor, _ := strconv.ParseInt(asked.After, 10, 64)
	err = k.store.Read(ctx, func(tx *store.ReadTx) error {
		if asked.ID != "" {
			linked, err := tx.LinkedIntents(asked.ID)
			ids = append([]string{asked.ID}, linked...)
			return err
		}
		query := store.Query{Thorough: true, Search: api.Search{Case: asked.Case}, Requestor: asked.Person, Unlisted: true}
		some, _, err := tx.Search(query, 0, 1)
		if err != nil {
			return err
		}
		caseVersion, err := tx.CaseVersion(asked.Case)
		if err != nil {
			return err
		}
		if len(some) == 0 && caseVersion == 0 { // or a misspelling would look like a job done
			return kernel.NotFoundf("nothing on record was asked by or under %.200q", asked.Case+asked.Person)
		}
		query.Unerased = true
		stories, next, err := tx.Search(query, cursor, eraseBatchSize)
		if err != nil {
			return err
		}
		for _, s := range stories {
			ids = append(ids, s.ID)
		}
		if next != 0 {
			done.Next = strconv.FormatInt(next, 10)
		}
		return nil
	})
	return ids, err
}

// erase erases one story in one transaction with the event that says so. A request
// also reaches the reads of state that showed an intent's facts to its requestor.
func (k *Service) erase(ctx context.Context, id, by, why string) (erased []string, err error) {
	err = k.store.Write(ctx, func(tx *store.WriteTx) (err error) {
		tx.LockLog()
		erased = nil
		entry, err := tx.SearchEntry(id)
		if err != nil {
			return err
		}
		if entry == nil {
			return errNotOnRecord(id)
		}
		stories := map[string]*kernel.Intent{id: nil}
		advance, err := tx.PreApproval(id)
		if err != nil {
			return err
		}
		if advance != nil { // nobody could say any more what it approves
			_, _ = tx.WithdrawPreApproval(advance, by) // or it has ended already
		}
		i, err := tx.Intent(id)
		if err != nil {
			return err
		}
		if i != nil {
			if stories[id], err = kernel.Erase(i, tx.Now()); err != nil {
				return err
			}
			for _, approval := range i.Approvals {
				if approval.Advance != "" {
					stories[approval.Advance] = nil
				}
			}
			if why == "request" && i.Binding.StateHash != "" {
				reads, _, err := tx.Search(store.Query{Thorough: true, StateHash: i.Binding.StateHash, Requestor: i.Origin.Requestor, Unerased: true}, 0, 100*eraseBatchSize)
				if err != nil {
					return err
				}
				for _, read := range reads {
					stories[read.ID] = nil
				}
			}
		}
		for _, story := range canon.Keys(stories) {
			events, err := tx.Erase(story, stories[story])
			if err != nil {
				return err
			}
			if events > 0 {
				tx.Record(erasureEvent(story, by, why, events))
				erased = append(erased, story)
			}
		}
		return nil
	})
	return erased, err
}

// ApplyRetention erases whatever has outlived its action's retention.
func (k *Service) ApplyRetention(ctx context.Context) error {
	for {
		expired, err := k.findExpired(ctx)
		if err != nil || len(expired) == 0 {
			return err
		}
		for _, id := range expired {
			if _, err := k.erase(ctx, id, kernel.InProcess, "retention"); err != nil {
				return err // late news has reopened it, or the store has failed; the next sweep goes on
			}
			k.needsScrub.Store(true)
		}
	}
}

func (k *Service) findExpired(ctx context.Context) (ids []string, err error) {
	if err := k.releases.Sync(ctx); err != nil || k.releases.Active().Retention == nil {
		return nil, err
	}
	err = k.store.Read(ctx, func(tx *store.ReadTx) error {
		actions, err := tx.ActionsWithContent()
		if err != nil {
			return err
		}
		for _, action := range actions {
			if keep, limited := k.releases.Active().Retention.For(action); limited && len(ids) < eraseBatchSize {
				expired, err := tx.ExpiredEntries(action, tx.Now().Add(-keep), eraseBatchSize)
				if err != nil {
					return err
				}
				ids = append(ids, expired...)
			}
		}
		return nil
	})
	return ids, err
}
