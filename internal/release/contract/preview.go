package contract

import (
	"maps"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
)

// SecretPreviews names the reads whose facts read-state must withhold: the previews of a resource that holds
// a secret. A preview takes other arguments beside those that name the resource, as a dry run of an edit does.
// An agent could choose them to cut the secret into short pieces, or to ask whether a guess matches.
func (c *Contract) SecretPreviews(args canon.Object, state State) (previews []string) {
	var naming, others []string
	for name := range args {
		if path := "args." + name; c.keys.resource.Reads(path) {
			naming = append(naming, path)
		} else {
			others = append(others, path)
		}
	}
	var ofResource []any
	for _, read := range c.reads {
		if read.takesAny(naming) {
			naming = append(naming, "state."+read.name)
			ofResource = append(ofResource, state.Facts[read.name])
			if read.takesAny(others) {
				others = append(others, "state."+read.name)
				previews = append(previews, read.name)
			}
		}
	}
	if len(previews) == 0 || len(redact.New(state.Secrets...).FindIn(ofResource)) == 0 {
		return nil
	}
	return previews
}

// takesAny reports whether its call or what it keeps depends on any of these dotted paths.
func (r *stateRead) takesAny(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		return slices.ContainsFunc(canon.Keys(r.fields), func(field string) bool { return r.fields[field].Reads(path) }) ||
			slices.ContainsFunc(canon.Keys(r.keep), func(fact string) bool { return r.keep[fact].Reads(path) })
	})
}

// WithholdReads is the facts with a mark in place of every fact of these reads.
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
