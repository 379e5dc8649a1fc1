package release

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Difference is one part of a release that was added, removed or changed.
type Difference struct {
	// Kind is the type of part, such as action, connector, rule or budget. Name is empty for a kind that a release has
	// only one of.
	Kind   string `json:"kind"`
	Name   string `json:"name,omitempty"`
	Change string `json:"change"`
	Edits  []Edit `json:"edits"`
	// Notes describe the consequences of the difference.
	Notes []string `json:"notes,omitempty"`
}

// Edit is one changed value in a part. Was or Is is nil if the value is absent or the default on that side.
type Edit struct {
	Field string `json:"field"`
	Was   any    `json:"was,omitempty"`
	Is    any    `json:"is,omitempty"`
}

// The values of [Difference.Change].
const (
	Added   = "added"
	Removed = "removed"
	Changed = "changed"
)

// parts returns what [Diff] compares, keyed by "kind name". That is the release's canonical form, plus things outside
// the digest that still matter: descriptions, the folders that relative paths start from, and rekey.
func (l *loader) parts(r *Release, canonical canon.Object, actions map[string]*yamlfile.Node) canon.Object {
	all := maps.Clone(canonical)
	addField := func(key, field string, value any) {
		if object, is := all[key].(canon.Object); is {
			object = maps.Clone(object)
			object[field] = value
			all[key] = object
		}
	}
	for name, n := range actions {
		all["action "+name] = n.Canonical()
		if n.Get("description").Exists() {
			addField("action "+name, "description", n.Get("description").Value())
		}
	}
	for _, f := range l.files {
		folder := path.Dir(l.relative(f.Path))
		if f.Pack != "" {
			all["pack "+f.Pack] = canon.Object{}
		} else if folder != "." {
			const field = "(paths start from)"
			for section, kind := range map[string]string{"connectors": "connector ", "notify": "notify "} {
				for _, n := range f.section(section).Fields() {
					addField(kind+n.Key, field, folder)
				}
			}
			if f.section("identity").Value() != nil {
				addField("identity", field, folder)
			}
		}
	}
	for _, name := range r.Rekey {
		all["rekey "+name] = canon.Object{}
	}
	return all
}

// partKinds is the order of a diff: the kinds whose changes have the most impact come first.
var partKinds = []string{
	"deployment", "identity", "passkeys", "connector", "notify", "pack",
	"action", "rekey", "policy", "budgets", "versions", "cases", "retention",
}

var kindWords = strings.NewReplacer("policy", "rule", "budgets", "budget")

// Diff lists the differences between two releases, ignoring formatting and how each is split into files.
func Diff(was, is *Release) (all []Difference) {
	keys := canon.Distinct(canon.Keys(was.parts), canon.Keys(is.parts))
	rank := func(key string) int {
		kind, _, _ := strings.Cut(key, " ")
		return slices.Index(partKinds, kind)
	}
	slices.SortStableFunc(keys, func(a, b string) int { return rank(a) - rank(b) })
	for _, key := range keys {
		before, after := was.parts[key], is.parts[key]
		if same(before, after) {
			continue
		}
		kind, name, _ := strings.Cut(key, " ")
		d := Difference{Kind: kindWords.Replace(kind), Name: name, Change: Changed, Edits: []Edit{}}
		if before == nil {
			d.Change = Added
		} else if after == nil {
			d.Change = Removed
		}
		if kind != "retention" { // A retention entry's name already has its whole content.
			d.Edits = append(d.Edits, edits("", before, after)...)
			d.Edits = slices.DeleteFunc(d.Edits, func(e Edit) bool { return e.Field == "name" })
		}
		d.annotate(was, is, after)
		all = append(all, d)
	}
	return all
}

func same(a, b any) bool { return string(canon.Bytes(a)) == string(canon.Bytes(b)) }

// edits returns the innermost values that differ. For a list of objects, those are the items that the other list lacks,
// or the whole list if only the order differs.
func edits(field string, was, is any) (all []Edit) {
	was, is = canon.Value(was), canon.Value(is)
	before, wasMap := was.(canon.Object)
	after, isMap := is.(canon.Object)
	oldItems, wasList := was.([]any)
	newItems, isList := is.([]any)
	isObject := func(v any) bool { _, ok := v.(canon.Object); return ok }
	switch {
	case same(was, is):
		return nil
	case (wasMap || was == nil) && (isMap || is == nil) && (len(before)+len(after) > 0 || field == ""):
		for _, key := range canon.Distinct(canon.Keys(before), canon.Keys(after)) {
			_, had := before[key]
			_, has := after[key]
			inner := strings.TrimPrefix(field+"."+key, ".")
			switch {
			case before[key] != nil || after[key] != nil:
				all = append(all, edits(inner, before[key], after[key])...)
			case had && !has:
				all = append(all, Edit{Field: inner, Was: "null"})
			case has && !had:
				all = append(all, Edit{Field: inner, Is: "null"})
			}
		}
		return all
	case wasList && isList && slices.ContainsFunc(slices.Concat(oldItems, newItems), isObject):
		for n := range max(len(oldItems), len(newItems)) {
			if n < len(oldItems) && !slices.ContainsFunc(newItems, func(v any) bool { return same(v, oldItems[n]) }) {
				all = append(all, edits(fmt.Sprintf("%s[%d]", field, n), oldItems[n], nil)...)
			}
			if n < len(newItems) && !slices.ContainsFunc(oldItems, func(v any) bool { return same(v, newItems[n]) }) {
				all = append(all, edits(fmt.Sprintf("%s[%d]", field, n), nil, newItems[n])...)
			}
		}
		if all != nil {
			return all
		}
	}
	return []Edit{{field, was, is}}
}

// readsEnvOrFile matches a template that uses an environment variable or a file.
var readsEnvOrFile = regexp.MustCompile(`\$\{\{.*\b(env|file)\b`)

// annotate adds the notes that warn a reviewer of what the difference allows or causes.
func (d *Difference) annotate(was, is *Release, form any) {
	note := func(holds bool, text string) {
		if holds {
			d.Notes = append(d.Notes, text)
		}
	}
	settings, _ := form.(canon.Object)
	switch before, after := was.Actions[d.Name], is.Actions[d.Name]; d.Kind {
	case "connector", "notify", "identity":
		mcp, _ := settings["mcp"].(canon.Object)
		note(mcp["command"] != nil, "it starts a program, with the permissions of the server or worker")
		note(settings["command"] != nil, "it runs programs in a sandbox")
		note(readsEnvOrFile.Match(canon.Bytes(form)),
			"it takes values from the server's environment or files, and may send them to its address")
	case "action":
		changes := before != nil && before.Effect != contract.Read
		note(changes && (after == nil || after.Digest != before.Digest), "its intents that have not been sent will be stopped")
		note(changes && after != nil && after.KeyDigest != before.KeyDigest,
			"it may change which proposals are the same; if it does so for stored intents, it needs rekey")
		if before == nil && after != nil {
			var rules []string
			for _, rule := range after.Policy.Rules {
				rules = append(rules, rule.Name+" ("+rule.Then+")")
			}
			note(rules != nil, "these rules govern it: "+strings.Join(rules, ", "))
			note(!after.Policy.CanAdmit(), "no rule allows it")
		}
	}
}
