package kernel

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// MaxCaseDataBytes is the most bytes in a case's data, a claim's content or an agent's output.
const MaxCaseDataBytes = 64 << 10

// CaseSubject returns the subject of a case's events. It is a hash, because the case id may be personal data and so may
// appear only in erasable content.
func CaseSubject(id string) string { return derivedID("case", id) }

// derivedID returns an id that is a hash of the value.
func derivedID(kind string, of any) string {
	return kind + "_" + canon.Digest(kind, of)[len("sha256:"):][:32]
}

// UpdateCase validates an update and returns the next version of the case. Before is nil for a new or erased case. Last
// is the previous version number, which is kept even when a case is erased.
func UpdateCase(
	rules policy.Cases, id string, before *api.Case, last int64, p api.Person, u api.CaseUpdate, now time.Time,
) (*api.Case, Event, error) {
	was := cmp.Or(before, &api.Case{Data: []byte("{}")})
	c := &api.Case{
		ID: id, Version: last + 1, Status: u.Status, Owner: cmp.Or(u.Owner, was.Owner), Data: was.Data, UpdatedBy: p.ID,
		UpdatedAt: now,
	}
	// If the release no longer defines the current status, any status may follow it.
	next, known := rules.Next[was.Status]
	err := Authorize(p, PermUpdateCase, OwnedBy(was.Owner))
	switch {
	case err != nil:
	case !identity.IsValidName(id):
		err = Invalidf("a case's id has up to 200 ASCII characters without spaces")
	case u.Version != nil && *u.Version != was.Version:
		err = Conflictf("the case is at version %d, not %d; read it again", was.Version, *u.Version)
	case rules.Next != nil && rules.Next[u.Status] == nil:
		err = Invalidf("there is no status %q; choose from %s", u.Status, strings.Join(canon.Keys(rules.Next), ", "))
	case known && u.Status != was.Status && !slices.Contains(next, u.Status):
		err = Conflictf("the case is %s, which may be followed by %v, and not by %s", was.Status, next, u.Status)
	case u.Data != nil:
		c.Data, err = canonicalJSON("data", u.Data)
		if err == nil && c.Data[0] != '{' {
			err = Invalidf("data must be an object")
		}
	}
	data := canon.Object{"by": p.ID, "version": canon.Int(c.Version)}
	return c, Event{Type: evidence.CaseUpdated, Subject: CaseSubject(id), Data: data, Content: canon.Object{"case": c}}, err
}

// canonicalJSON returns the canonical form of a JSON value, which must fit in [MaxCaseDataBytes]. Name is used in errors.
func canonicalJSON(name string, raw []byte) ([]byte, error) {
	v, err := canon.Parse(raw)
	if err != nil {
		return nil, Invalidf("%s cannot be read: %v", name, err)
	}
	raw = canon.Bytes(v)
	if len(raw) > MaxCaseDataBytes {
		return nil, Invalidf(
			"%s is larger than %d KiB; store the document elsewhere, and give its digest and the fields that matter",
			name, MaxCaseDataBytes>>10)
	}
	return raw, nil
}

// CompareCases returns the differences between two versions of a case.
func CompareCases(from, to *api.Case) api.Comparison {
	fields := func(c *api.Case) any {
		return canon.Value(canon.Object{"status": c.Status, "owner": c.Owner, "data": c.Data})
	}
	return api.Comparison{
		From: from.Version, To: to.Version, Changes: append([]api.Difference{}, diffValues("", fields(from), fields(to))...),
	}
}

// diffValues compares objects field by field, recursively. Any other values, including lists, are compared whole.
func diffValues(path string, before, after any) (all []api.Difference) {
	a, isObject := before.(canon.Object)
	b, alsoObject := after.(canon.Object)
	if !isObject || !alsoObject {
		d := api.Difference{Field: path, Before: canon.Bytes(before), After: canon.Bytes(after)}
		if string(d.Before) != string(d.After) {
			return []api.Difference{d}
		}
		return nil
	}
	for _, key := range canon.Distinct(canon.Keys(a), canon.Keys(b)) {
		field := key
		if path != "" {
			field = path + "." + key
		}
		x, inBefore := a[key]
		y, inAfter := b[key]
		switch {
		case !inBefore:
			all = append(all, api.Difference{Field: field, After: canon.Bytes(y)})
		case !inAfter:
			all = append(all, api.Difference{Field: field, Before: canon.Bytes(x)})
		default:
			all = append(all, diffValues(field, x, y)...)
		}
	}
	return all
}

// CaseNotFound returns the error for a case that does not exist, or that the caller may not know about.
func CaseNotFound(id string) error { return NotFoundf("there is no case %.60q", id) }

// AuthorizeCaseAccess returns an error unless the grant may work on facts.Case for the purpose.
func AuthorizeCaseAccess(g *Grant, id, purpose string, facts Facts) error {
	if facts.Case == nil || g.checkCase(id) != nil {
		return CaseNotFound(id)
	}
	if !g.allowsPurpose(purpose) {
		return Forbiddenf("the grant is only for the purposes %q, not %q", g.Purposes, purpose)
	}
	return nil
}

// CaseFileForPerson returns facts.Case with all its claims, and with as much of each intent as the person may read.
func CaseFileForPerson(rules policy.Cases, scope ReadScope, facts Facts, intents []*Intent) api.CaseFile {
	return buildCaseFile(rules, facts, facts.Claims, intents, scope.Visibility)
}

func buildCaseFile(
	rules policy.Cases, facts Facts, claims []*api.CaseClaim, intents []*Intent, visibility func(*Intent) Visibility,
) api.CaseFile {
	f := api.CaseFile{Case: *facts.Case}
	f.Next = rules.Next[f.Status]
	for n, c := range claims {
		f.Claims = append(f.Claims, *c)
		for _, other := range claims[:n] {
			if fields := conflictingFields(other, c, facts.Now); fields != nil {
				f.Contradictions = append(f.Contradictions, api.Contradiction{
					Claims: []string{other.ID, c.ID}, Fields: fields[:min(len(fields), 10)],
				})
			}
		}
	}
	for _, i := range intents {
		list := &f.Open
		if i.State == api.AwaitingApproval {
			list = &f.Pending
		} else if i.State.Done() {
			list = &f.Effects
		}
		*list = append(*list, *View(i, visibility(i)))
	}
	return f
}

// CaseFileForGrant returns the case as an agent may see it for one purpose, and the event that records what it was
// shown. It lists every open intent of the case, at least by id and state, because an agent that takes over a case must
// know what is in progress.
func CaseFileForGrant(rules policy.Cases, g *Grant, purpose string, facts Facts, intents []*Intent) (api.CaseFile, Event) {
	eligible := slices.DeleteFunc(slices.Clone(facts.Claims), func(c *api.CaseClaim) bool {
		return checkClaimUsable(c, purpose, facts.Now) != nil
	})
	f := buildCaseFile(rules, facts, eligible, intents,
		func(i *Intent) Visibility { return max(VisibilityTo(g, i), StateOnly) })
	f.Purpose = purpose
	var shown []string
	for n, c := range f.Claims {
		if g.HasClearance(c.Confidentiality) {
			shown = append(shown, c.ID)
			continue
		}
		hidden := &f.Claims[n]
		hidden.Withheld = true
		hidden.Content, hidden.Digest, hidden.Source, hidden.About = nil, "", "", ""
	}
	for n, c := range f.Contradictions {
		if len(difference(c.Claims, shown)) > 0 {
			f.Contradictions[n].Fields = nil
		}
	}
	return f, Event{
		Type: evidence.ContextCompiled, Subject: CaseSubject(f.ID),
		Data:    g.withPrincipals(canon.Object{"version": canon.Int(f.Version)}),
		Content: canon.Object{"purpose": purpose, "claims": shown},
	}
}
