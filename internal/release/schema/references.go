package schema

import (
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// maxParts limits the number of schemas and fields in an input once its references are expanded. A few dozen
// definitions that each refer twice to the next would expand to billions.
const maxParts = 100_000

func reportTooLarge(root *yamlfile.Node) {
	root.Errorf("has more than %d parts once its references are expanded; "+
		"use fewer references, or leave the deepest values untyped", maxParts)
}

var anchorName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

func isPointer(ref string) bool { return strings.HasPrefix(ref+"/", "#/") }

// references maps each schema that has a $ref to its target.
type references map[*yamlfile.Node]*yamlfile.Node

// checkReferences reports whether every $ref points to a schema, the expansion is within maxParts, and no schema refers
// to itself except through a property or an item.
func (c *checker) checkReferences() bool {
	targets, ok := c.references()
	if !ok {
		return false
	}
	sizes, total := map[*yamlfile.Node]int{}, 0
	for _, n := range c.schemas {
		total += targets.size(n, sizes)
		if total > maxParts {
			reportTooLarge(c.root)
			return false
		}
	}
	for _, n := range c.schemas {
		if targets[n] != nil && targets.reaches(targets[n], n, map[*yamlfile.Node]bool{}) {
			n.Get("$ref").Errorf("refers to itself; a recursive reference must be inside a property or an item")
			return false
		}
	}
	return true
}

func (c *checker) references() (_ references, ok bool) {
	anchored, ok := c.anchors()
	targets, isSchema := references{}, map[*yamlfile.Node]bool{}
	for _, n := range c.schemas {
		isSchema[n] = true
	}
	for _, n := range c.schemas {
		ref := n.Get("$ref")
		if !ref.Exists() {
			continue
		}
		target, found := anchored[ref.Text()]
		if isPointer(ref.Text()) {
			target, found = descend(c.root, splitPointer(ref.Text()))
		}
		targets[n] = target
		if !found || !isSchema[target] {
			ref.Errorf("must point to a schema inside this input, as #/$defs/name does")
			ok = false
		}
	}
	return targets, ok
}

// anchors maps each reference of the form #name to the schema with that $anchor.
func (c *checker) anchors() (anchored map[string]*yamlfile.Node, ok bool) {
	anchored, ok = map[string]*yamlfile.Node{}, true
	for _, n := range c.schemas {
		if anchor := n.Get("$anchor"); anchor.Exists() {
			name, _ := anchor.Scalar().(string)
			if !anchorName.MatchString(name) || anchored["#"+name] != nil {
				anchor.Errorf("must be a name, such as address, that no other schema in this input has")
				ok = false
			}
			anchored["#"+name] = n
		}
	}
	return anchored, ok
}

// inPlaceSchemas returns the schemas that apply to the same value as n.
func (r references) inPlaceSchemas(n *yamlfile.Node) (all []*yamlfile.Node) {
	if r[n] != nil {
		all = append(all, r[n])
	}
	for _, key := range inPlace {
		if keyword := n.Get(key); keyword.Exists() {
			all = append(all, subschemaNodes(keyword)...)
		}
	}
	return all
}

// size counts a schema and its fields, plus the size of each in-place schema every time that it is used. It stops
// counting above maxParts.
func (r references) size(n *yamlfile.Node, sizes map[*yamlfile.Node]int) int {
	if sizes[n] == 0 {
		sizes[n] = 1 + len(n.Get("properties").Fields()) // Set before recursing, to stop at a cycle.
		for _, other := range r.inPlaceSchemas(n) {
			size := r.size(other, sizes)
			sizes[n] = min(sizes[n]+size, maxParts+1)
		}
	}
	return sizes[n]
}

func (r references) reaches(from, to *yamlfile.Node, seen map[*yamlfile.Node]bool) bool {
	if from == to || seen[from] {
		return from == to
	}
	seen[from] = true
	return slices.ContainsFunc(r.inPlaceSchemas(from), func(n *yamlfile.Node) bool { return r.reaches(n, to, seen) })
}
