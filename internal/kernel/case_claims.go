package kernel

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// Limits on the claims of one case. A decision that cites any claim loads all of them.
const (
	maxClaims     = 1000
	maxClaimBytes = 4 << 20
	// maxClaimsPerTopic limits the current claims that have the same kind and are about the same thing, because every
	// pair of them is compared.
	maxClaimsPerTopic = 20
)

// checkClaimUsable returns the reasons why a claim cannot be cited now for this purpose.
func checkClaimUsable(c *api.CaseClaim, purpose string, now time.Time) []api.Reason {
	why := checkClaimInEffect(c, now)
	if !slices.Contains(c.Purposes, purpose) && !slices.Contains(c.Purposes, "*") {
		why = append(why, reason(api.ClaimPurpose, "the claim %s may not be used for the purpose %q", c.ID, purpose))
	}
	return why
}

func checkClaimInEffect(c *api.CaseClaim, now time.Time) (why []api.Reason) {
	if now.Before(c.ValidFrom) {
		why = append(why, reason(api.ClaimPremature, "the claim %s is not in effect until %s", c.ID, formatTime(c.ValidFrom)))
	}
	if isDue(now, c.ValidUntil) {
		why = append(why, reason(api.ClaimExpired, "the claim %s expired at %s", c.ID, formatTime(c.ValidUntil)))
	}
	if isDue(now, c.SupersededAt) {
		why = append(why, reason(api.ClaimSuperseded, "the claim %s has been superseded by %s", c.ID, c.SupersededBy))
	}
	return why
}

func sameTopic(a, b *api.CaseClaim) bool {
	return a.ID != b.ID && a.Kind == b.Kind && a.About == b.About
}

// conflictingFields returns the fields to which two claims give different values, if both are in effect and on the same
// topic. A field that only one of them has is not a conflict.
func conflictingFields(a, b *api.CaseClaim, now time.Time) (fields []string) {
	if !sameTopic(a, b) || a.Digest == b.Digest || checkClaimInEffect(a, now) != nil || checkClaimInEffect(b, now) != nil {
		return nil
	}
	for _, d := range diffValues("content", canon.Value(a.Content), canon.Value(b.Content)) {
		if d.Before != nil && d.After != nil {
			fields = append(fields, d.Field)
		}
	}
	return fields
}

func conflictingClaims(c *api.CaseClaim, facts Facts) (ids []string) {
	for _, other := range facts.Claims {
		if conflictingFields(c, other, facts.Now) != nil {
			ids = append(ids, other.ID)
		}
	}
	return ids
}

// AddClaimResult is the result of [AddClaim]. It has no events if the case already has an identical claim.
type AddClaimResult struct {
	Claim, Superseded *api.CaseClaim
	Events            []Event
}

// AddClaim adds a claim to facts.Case. The caller must have checked that the person may update the case, and must have
// loaded all its claims.
func AddClaim(rules policy.Cases, facts Facts, p api.Person, asked api.NewClaim) (a AddClaimResult, err error) {
	find := func(id string) *api.CaseClaim {
		if n := slices.IndexFunc(facts.Claims, func(c *api.CaseClaim) bool { return c.ID == id }); n >= 0 {
			return facts.Claims[n]
		}
		return nil
	}
	existing, now := find(asked.ID), facts.Now
	if existing != nil {
		// A retry must get the same default times as the first request, so that the two compare equal.
		now = existing.RecordedAt
	}
	if asked, err = normalizeClaim(rules, asked, now); err != nil {
		return a, err
	}
	if existing != nil && bytes.Equal(canon.Encode(existing.NewClaim), canon.Encode(asked)) {
		return AddClaimResult{Claim: existing}, nil
	}
	a.Claim = &api.CaseClaim{
		NewClaim: asked, Digest: canon.Digest("claim", canon.Value(asked.Content)), RecordedBy: p.ID, RecordedAt: now,
	}
	switch old := find(asked.Supersedes); {
	case existing != nil:
		return a, Conflictf(
			"the case already has a different claim %s, and claims cannot be changed; use a new id, and set supersedes to the old one",
			asked.ID)
	case asked.Supersedes == "":
	case old == nil || !sameTopic(old, a.Claim):
		return a, Invalidf("the case has no claim %s to supersede that has this kind and is about the same thing",
			asked.Supersedes)
	case isDue(now, asked.ValidUntil):
		return a, Invalidf("an expired claim cannot supersede another")
	case old.SupersededBy != "":
		return a, Conflictf("%s has been superseded by %s already", old.ID, old.SupersededBy)
	default:
		a.Superseded = new(*old)
		Supersede(a.Superseded, a.Claim)
	}
	data := canon.Object{"by": p.ID, "kind": asked.Kind}
	if asked.From != "" {
		data["from"] = asked.From
	}
	a.Events = []Event{{
		Type: evidence.ClaimAdded, Subject: CaseSubject(facts.Case.ID), Data: data, Content: canon.Object{"claim": a.Claim},
	}}
	return a, checkClaimLimits(facts, a.Claim)
}

// Supersede marks a claim as ending when its replacement takes effect.
func Supersede(old, by *api.CaseClaim) {
	old.SupersededBy, old.SupersededAt = by.ID, latest(by.RecordedAt, by.ValidFrom)
}

func checkClaimLimits(facts Facts, added *api.CaseClaim) error {
	size, current := len(added.Content), 0
	for _, c := range facts.Claims {
		size += len(c.Content)
		if sameTopic(c, added) && c.ID != added.Supersedes && c.SupersededBy == "" && facts.Now.Before(c.ValidUntil) {
			current++
		}
	}
	if len(facts.Claims) >= maxClaims || size > maxClaimBytes {
		return Conflictf("a case may have %d claims, with %d MiB of content; open another", maxClaims, maxClaimBytes>>20)
	}
	if current >= maxClaimsPerTopic {
		return Conflictf(
			"%d claims of this kind about the same thing are already current; supersede one, or give this one a different value for about",
			current)
	}
	return nil
}

// normalizeClaim fills in a claim's defaults and validates it.
func normalizeClaim(rules policy.Cases, c api.NewClaim, now time.Time) (_ api.NewClaim, err error) {
	orNow := func(t time.Time) time.Time {
		if t.IsZero() {
			return now
		}
		return t.UTC()
	}
	c.RetrievedAt, c.ValidFrom, c.ValidUntil = orNow(c.RetrievedAt), orNow(c.ValidFrom), c.ValidUntil.UTC()
	c.Confidentiality = cmp.Or(c.Confidentiality, api.Internal)
	if err := validateClass("confidentiality", c.Confidentiality); err != nil {
		return c, err
	}
	switch {
	case c.Source == "" || c.Content == nil:
		return c, Invalidf("a claim needs source and content, or from to promote a read or an output")
	case !c.ValidUntil.After(c.ValidFrom):
		return c, Invalidf(
			"valid_until must be after valid_from, which is %s; give valid_from too for a claim that has ended",
			formatTime(c.ValidFrom))
	case c.RetrievedAt.After(now.Add(time.Minute)):
		return c, Invalidf("retrieved_at is in the future")
	case !all(c.Purposes, func(purpose string) bool { return len(purpose) <= 200 }):
		return c, Invalidf("a purpose has up to 200 characters")
	}
	c.Content, err = validateClaimContent(rules, c.Kind, c.Content)
	return c, err
}

// validateClaimContent validates content against the schema of its kind, if there is one, and returns its canonical
// form.
func validateClaimContent(rules policy.Cases, kind string, content []byte) ([]byte, error) {
	content, err := canonicalJSON("content", content)
	schema := rules.Kinds[kind].Schema
	if err != nil || schema == nil {
		return content, err
	}
	parsed, _ := canon.Parse(content)
	faults := []string{"args must be a JSON object"}
	if object, ok := parsed.(canon.Object); ok {
		faults = schema.Validate(schema.Convert(object), false)
	}
	for n, fault := range faults {
		faults[n] = strings.Replace(fault, "args", "content", 1)
	}
	if faults != nil {
		return nil, Invalidf("it does not fit the schema of %s: %s", kind, strings.Join(faults, "; "))
	}
	return content, nil
}
