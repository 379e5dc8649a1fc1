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

// eraseBatchSize is how many entries one request, or one search for expired entries, handles.
const eraseBatchSize = 500

// Erase erases the content of one entry with its undo, or of one batch of the entries of a case or a person. If the
// result has a Next, the caller must repeat the request with it. An entry that cannot be erased yet is listed in Kept,
// unless it was named by its id, which is an error.
func (s *Service) Erase(ctx context.Context, by api.Person, request api.Erasure) (done api.Erased, err error) {
	if err := s.store.RequirePermission(ctx, by, kernel.PermErase); err != nil {
		return done, err
	}
	ids, err := s.resolveErasure(ctx, request, &done)
	if err != nil {
		return done, err
	}
	done.Erased, done.Kept = []string{}, []string{}
	for _, id := range ids {
		erased, err := s.erase(ctx, id, by.ID, "request")
		switch {
		case request.ID != id && errors.As(err, new(*kernel.Denial)):
			done.Kept = append(done.Kept, id)
		case err != nil:
			return done, err
		default:
			done.Erased = append(done.Erased, erased...)
		}
	}
	if request.Case != "" && done.Next == "" {
		err = s.eraseCase(ctx, request.Case, by.ID, &done)
	}
	if err == nil {
		s.needsScrub.Store(true)
		err = s.scrub(ctx)
	}
	done.Lingers = s.needsScrub.Load()
	return done, err
}

// eraseCase erases a case's versions and claims, unless it has an open intent, which may depend on them.
func (s *Service) eraseCase(ctx context.Context, id, by string, done *api.Erased) error {
	var events int
	var open bool
	err := s.store.Write(ctx, func(tx *store.WriteTx) (err error) {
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

func (s *Service) scrub(ctx context.Context) error {
	s.scrubMu.Lock()
	defer s.scrubMu.Unlock()
	needed := s.needsScrub.Swap(false)
	if !needed {
		return nil
	}
	done, err := s.store.Scrub(ctx)
	if !done {
		s.needsScrub.Store(true)
	}
	return err
}

// resolveErasure returns the ids of the entries that a request covers, and sets done.Next if there are more.
func (s *Service) resolveErasure(ctx context.Context, request api.Erasure, done *api.Erased) (ids []string, err error) {
	given := slices.DeleteFunc([]string{request.ID, request.Case, request.Person}, func(field string) bool { return field == "" })
	if len(given) != 1 {
		return nil, kernel.Invalidf("give one of id, case and person")
	}
	cursor, _ := strconv.ParseInt(request.After, 10, 64)
	err = s.store.Read(ctx, func(tx *store.ReadTx) error {
		if request.ID != "" {
			linked, err := tx.LinkedIntents(request.ID)
			ids = append([]string{request.ID}, linked...)
			return err
		}
		query := store.Query{Thorough: true, Search: api.Search{Case: request.Case}, Requestor: request.Person, Unlisted: true}
		some, _, err := tx.Search(query, 0, 1)
		if err != nil {
			return err
		}
		caseVersion, err := tx.CaseVersion(request.Case)
		if err != nil {
			return err
		}
		if len(some) == 0 && caseVersion == 0 { // otherwise a misspelling would look like a success
			return kernel.NotFoundf("nothing on record was asked by or under %.200q", request.Case+request.Person)
		}
		query.Unerased = true
		entries, next, err := tx.Search(query, cursor, eraseBatchSize)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			ids = append(ids, entry.ID)
		}
		if next != 0 {
			done.Next = strconv.FormatInt(next, 10)
		}
		return nil
	})
	return ids, err
}

// erase erases one entry and the pre-approvals that it used, in one transaction with the events that record it. An
// erasure on request also covers the reads of state that showed the intent's facts to its requestor.
func (s *Service) erase(ctx context.Context, id, by, why string) (erased []string, err error) {
	err = s.store.Write(ctx, func(tx *store.WriteTx) (err error) {
		tx.LockLog()
		erased = nil
		entry, err := tx.SearchEntry(id)
		if err != nil {
			return err
		}
		if entry == nil {
			return errNotOnRecord(id)
		}
		entries := map[string]*kernel.Intent{id: nil} // by id, with the erased form of an intent
		preApproval, err := tx.PreApproval(id)
		if err != nil {
			return err
		}
		if preApproval != nil { // once erased, nobody could tell what it approves
			_, _ = tx.WithdrawPreApproval(preApproval, by) // refused only if it has already ended
		}
		i, err := tx.Intent(id)
		if err != nil {
			return err
		}
		if i != nil {
			entries[id], err = kernel.Erase(i, tx.Now())
			if err != nil {
				return err
			}
			for _, approval := range i.Approvals {
				if approval.Advance != "" {
					entries[approval.Advance] = nil
				}
			}
			if why == "request" && i.Binding.StateHash != "" {
				query := store.Query{Thorough: true, StateHash: i.Binding.StateHash, Requestor: i.Origin.Requestor, Unerased: true}
				reads, _, err := tx.Search(query, 0, 100*eraseBatchSize)
				if err != nil {
					return err
				}
				for _, read := range reads {
					entries[read.ID] = nil
				}
			}
		}
		for _, subject := range canon.Keys(entries) {
			events, err := tx.Erase(subject, entries[subject])
			if err != nil {
				return err
			}
			if events > 0 {
				tx.Record(erasureEvent(subject, by, why, events))
				erased = append(erased, subject)
			}
		}
		return nil
	})
	return erased, err
}

// ApplyRetention erases every entry that is older than its action's retention period.
func (s *Service) ApplyRetention(ctx context.Context) error {
	for {
		expired, err := s.findExpired(ctx)
		if err != nil || len(expired) == 0 {
			return err
		}
		for _, id := range expired {
			if _, err := s.erase(ctx, id, kernel.InProcess, "retention"); err != nil {
				return err // a late report has reopened it, or the store has failed; the next run continues
			}
			s.needsScrub.Store(true)
		}
	}
}

func (s *Service) findExpired(ctx context.Context) (ids []string, err error) {
	if err := s.releases.Sync(ctx); err != nil || s.releases.Active().Retention == nil {
		return nil, err
	}
	err = s.store.Read(ctx, func(tx *store.ReadTx) error {
		actions, err := tx.ActionsWithContent()
		if err != nil {
			return err
		}
		for _, action := range actions {
			if keep, limited := s.releases.Active().Retention.For(action); limited && len(ids) < eraseBatchSize {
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
