package kernel

import (
	"cmp"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// MaxCaseData is the size of a case's data, of a claim's content and of an output.
const MaxCaseData = 64 << 10

// CaseSubject is what a case's events are under. Its id may be personal, so that is content.
func CaseSubject(id string) string { return derivedID("case", id) }

// derivedID is an id that follows from what it stands for.
func derivedID(kind string, of any) string {
	return kind + "_" + canon.Digest(kind, of)[len("sha256:"):][:32]
}

// UpdateCase gives a case's next version. Last is the number of the one before, which an erased case still has.
func UpdateCase(rules policy.Cases, id string, before *api.Case, last int64, p api.Person, u api.CaseUpdate, now time.Time) (*api.Case, Event, error) {
	was := cmp.Or(before, &api.Case{Data: []byte("{}")})
	c := &api.Case{ID: id, Version: last + 1, Status: u.Status, Owner: cmp.Or(u.Owner, was.Owner), Data: was.Data, UpdatedBy: p.ID, UpdatedAt: now}
	next, known := rules.Next[was.Status] // a status that the release has dropped may be followed by any
	err := Authorize(p, PermUpdateCase, OwnedBy(was.Owner))
	switch {
	case err != nil:
	case !identity.IsValidName(id):
		err = Invalidf("a case's id has up to 200 ASCII characters without spaces")
	case u.Version != nil && *u.Version != was.Version:
		err = Conflictf("the case is at version %d, not %d; read it again", was.Version, *u.Version)
	case rules.Next != nil && rules.Next[u.Status] == nil:
		err = Invalidf("there is no status %q; choose from %v", u.Status, canon.Keys(rules.Next))
	case known && u.Status != was.Status && !slices.Contains(next, u.Status):
		err = Conflictf("the case is %s, which may be followed by %v, and not by %s", was.Status, next, u.Status)
	case u.Data != nil:
		c.Data, err = canonicalJSON("data", u.Data)
		if err == nil && c.Data[0] != '{' {
			err = Invalidf("data must be an object")
		}
	}
	return c, Event{Type: evidence.CaseUpdated, Subject: CaseSubject(id), Data: canon.Object{"by": p.ID, "version": canon.Int(c.Version)}, Content: canon.Object{"case": c}}, err
}

// canonicalJSON is some JSON in its canonical form.
func canonicalJSON(name string, raw []byte) ([]byte, error) {
	v, err := canon.Parse(raw)
	if err != nil {
		return nil, Invalidf("%s cannot be read: %v", name, err)
	}
	raw = canon.Bytes(v)
	if len(raw) > MaxCaseData {
		return nil, Invalidf("%s is larger than %d KiB; keep the document elsewhere, and give its digest and what matters of it", name, MaxCaseData>>10)
	}
	return raw, nil
}

// CompareCases says how two versions of a case differ.
func CompareCases(from, to *api.Case) api.Comparison {
	fields := func(c *api.Case) any {
		return canon.Value(canon.Object{"status": c.Status, "owner": c.Owner, "data": c.Data})
	}
	return api.Comparison{From: from.Version, To: to.Version, Changes: append([]api.Difference{}, diffValues("", fields(from), fields(to))...)}
}

// diffValues goes into objects, and takes any other value whole.
func diffValues(path string, before, after any) (all []api.Difference) {
	a, isObject := before.(canon.Object)
	b, alsoObject := after.(canon.Object)
	if !isObject || !alsoObject {
		if d := (api.Difference{Field: path, Before: canon.Bytes(before), After: canon.Bytes(after)}); string(d.Before) != string(d.After) {
			return []api.Difference{d}
		}
		return nil
	}
	for _, key := range canon.Distinct(canon.Keys(a), canon.Keys(b)) {
		field := key
		if path != "" {
			field = path + "." + key
		}
		x, was := a[key]
		switch y, is := b[key]; {
		case !was:
			all = append(all, api.Difference{Field: field, After: canon.Bytes(y)})
		case !is:
			all = append(all, api.Difference{Field: field, Before: canon.Bytes(x)})
		default:
			all = append(all, diffValues(field, x, y)...)
		}
	}
	return all
}
