package contract

import (
	"maps"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
)

// SecretPreviews returns the names of the state reads that must be hidden from an agent that asks for the state: the
// previews of a resource that contains a secret.
//
// A preview is a read that uses other arguments besides those that name the resource, such as a dry run of an edit. An
// agent could choose those arguments to cut the secret into pieces too short to redact, or to test a guess at it.
func (c *Contract) SecretPreviews(args canon.Object, state State) (previews []string) {
	var resourcePaths, otherPaths []string
	for name := range args {
		if path := "args." + name; c.keys.resource.Reads(path) {
			resourcePaths = append(resourcePaths, path)
		} else {
			otherPaths = append(otherPaths, path)
		}
	}
	var resourceFacts []any
	for _, read := range c.reads {
		if read.readsAny(resourcePaths) {
			resourcePaths = append(resourcePaths, "state."+read.name)
			resourceFacts = append(resourceFacts, state.Facts[read.name])
			if read.readsAny(otherPaths) {
				otherPaths = append(otherPaths, "state."+read.name)
				previews = append(previews, read.name)
			}
		}
	}
	if len(previews) == 0 || len(redact.New(state.Secrets...).FindIn(resourceFacts)) == 0 {
		return nil
	}
	return previews
}

// readsAny reports whether the request or a kept fact depends on any of these dotted paths.
func (r *stateRead) readsAny(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		return slices.ContainsFunc(canon.Keys(r.fields), func(field string) bool { return r.fields[field].Reads(path) }) ||
			slices.ContainsFunc(canon.Keys(r.keep), func(fact string) bool { return r.keep[fact].Reads(path) })
	})
}

// WithholdReads returns a copy of facts in which every fact of the named reads is replaced with mark.
func (c *Contract) WithholdReads(facts canon.Object, names []string, mark string) canon.Object {
	facts = maps.Clone(facts)
	for _, read := range c.reads {
		if slices.Contains(names, read.name) {
			marks := canon.Object{}
			for fact := range read.keep {
				marks[fact] = mark
			}
			facts[read.name] = marks
		}
	}
	return facts
}
