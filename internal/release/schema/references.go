package schema

import (
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// MaxParts is how many schemas and fields an input may have, with its references written
// out. A few dozen definitions that each refer twice to the next stand for billions.
const MaxParts = 100_000

func refuseSize(root *yamlfile.Node) {
	root.Errorf("has more than %d parts with its references written out; refer to fewer definitions, or leave the deepest untyped", MaxParts)
}

var anchorName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

func isPointer(ref string) bool { return strings.HasPrefix(ref+"/", "#/") }

// references has the schema that each schema with a $ref names.
type references map[*yamlfile.Node]*yamlfile.Node

// checkReferences reports whether each $ref names a schema, they can all be
// written out, and none comes back to itself without a step into the value.
func (c *checker) checkReferences() bool {
	targets, sound := c.references()
	if !sound {
		return false
	}
	sizes, total := map[*yamlfile.Node]int{}, 0
	for _, n := range c.schemas {
		total += targets.size(n, sizes)
		if total > MaxParts {
			refuseSize(c.root)
			return false
		}
	}
	for _, n := range c.schemas {
		if targets[n] != nil && targets.reaches(targets[n], n, map[*yamlfile.Node]bool{}) {
			n.Get("$ref").Errorf("comes back to itself; refer to it from a property or an item")
			return false
		}
	}
	return true
}

func (c *checker) references() (_ references, sound bool) {
	anchored, sound := c.anchors()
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
			target, found = descend(c.root, steps(ref.Text()))
		}
		targets[n] = target
		if !found || !isSchema[target] {
			ref.Errorf("must point to a schema inside this input, as #/$defs/name does")
			sound = false
		}
	}
	return targets, sound
}

// anchors has each schema with an $anchor, under the reference that names it.
func (c *checker) anchors() (anchored map[string]*yamlfile.Node, sound bool) {
	anchored, sound = map[string]*yamlfile.Node{}, true
	for _, n := range c.schemas {
		if anchor := n.Get("$anchor"); anchor.Exists() {
			name, _ := anchor.Scalar().(string)
			if !anchorName.MatchString(name) || anchored["#"+name] != nil {
				anchor.Errorf("must be a name, such as address, that no other schema in this input has")
				sound = false
			}
			anchored["#"+name] = n
		}
	}
	return anchored, sound
}

// alongside lists the schemas that apply to the same value as n.
func (r references) alongside(n *yamlfile.Node) (all []*yamlfile.Node) {
	if r[n] != nil {
		all = append(all, r[n])
	}
	for _, key := range inPlace {
		if keyword := n.Get(key); keyword.Exists() {
			all = append(all, inner(keyword)...)
		}
	}
	return all
}

// size counts a schema, its fields, and the same of those alongside it, as often as each is named. It stops past [MaxParts].
func (r references) size(n *yamlfile.Node, sizes map[*yamlfile.Node]int) int {
	if sizes[n] == 0 {
		sizes[n] = 1 + len(n.Get("properties").Fields()) // at once, since the way may lead back here
		for _, other := range r.alongside(n) {
			size := r.size(other, sizes)
			sizes[n] = min(sizes[n]+size, MaxParts+1)
		}
	}
	return sizes[n]
}

func (r references) reaches(from, to *yamlfile.Node, seen map[*yamlfile.Node]bool) bool {
	if from == to || seen[from] {
		return from == to
	}
	seen[from] = true
	return slices.ContainsFunc(r.alongside(from), func(n *yamlfile.Node) bool { return r.reaches(n, to, seen) })
}
