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
	// Kind is such as action, connector, rule or budget. The kinds of which a release has one have no Name.
	Kind   string `json:"kind"`
	Name   string `json:"name,omitempty"`
	Change string `json:"change"`
	Edits  []Edit `json:"edits"`
	// Notes say what follows from it.
	Notes []string `json:"notes,omitempty"`
}

// Edit is one value of a part. A side on which it is absent, or is the default, is nil.
type Edit struct {
	Field string `json:"field"`
	Was   any    `json:"was,omitempty"`
	Is    any    `json:"is,omitempty"`
}

// The changes to a part.
const (
	Added   = "added"
	Removed = "removed"
	Changed = "changed"
)

// parts is what a release means, and all else of it that can matter: what agents are told, where paths start from, and rekey.
func (l *loader) parts(r *Release, meaning canon.Object, actions map[string]*yamlfile.Node) canon.Object {
	all := maps.Clone(meaning)
	beside := func(key, field string, value any) {
		if object, is := all[key].(canon.Object); is {
			object = maps.Clone(object)
			object[field], all[key] = value, object
		}
	}
	for name, n := range actions {
		all["action "+name] = n.Canonical()
		if n.Get("description").Exists() {
			beside("action "+name, "description", n.Get("description").Value())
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
					beside(kind+n.Key, field, folder)
				}
			}
			if f.section("identity").Value() != nil {
				beside("identity", field, folder)
			}
		}
	}
	for _, name := range r.Rekey {
		all["rekey "+name] = canon.Object{}
	}
	return all
}

// kindsOfPart go from what can do most to what can do least.
var kindsOfPart = []string{"deployment", "identity", "passkeys", "connector", "notify", "pack", "action", "rekey", "policy", "budgets", "versions", "cases", "retention"}

var kindWords = strings.NewReplacer("policy", "rule", "budgets", "budget")

// Diff lists what differs between two releases, however each is spelled or split into files.
func Diff(was, is *Release) (all []Difference) {
	both := maps.Clone(was.parts)
	maps.Copy(both, is.parts)
	keys := canon.Keys(both)
	rank := func(key string) int { kind, _, _ := strings.Cut(key, " "); return slices.Index(kindsOfPart, kind) }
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
		if kind != "retention" { // whose name is all of it
			d.Edits = slices.DeleteFunc(append(d.Edits, edits("", before, after)...), func(e Edit) bool { return e.Field == "name" })
		}
		d.annotate(was, is, after)
		all = append(all, d)
	}
	return all
}

func same(a, b any) bool { return string(canon.Bytes(a)) == string(canon.Bytes(b)) }

// edits goes down to the values that differ. In a list, those are the items that the other lacks, unless only their order differs.
func edits(field string, was, is any) (all []Edit) {
	was, is = canon.Value(was), canon.Value(is)
	before, wasMap := was.(canon.Object)
	after, isMap := is.(canon.Object)
	gone, wasList := was.([]any)
	come, isList := is.([]any)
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
	case wasList && isList && slices.ContainsFunc(slices.Concat(gone, come), func(v any) bool { _, is := v.(canon.Object); return is }):
		for n := range max(len(gone), len(come)) {
			if n < len(gone) && !slices.ContainsFunc(come, func(v any) bool { return same(v, gone[n]) }) {
				all = append(all, edits(fmt.Sprintf("%s[%d]", field, n), gone[n], nil)...)
			}
			if n < len(come) && !slices.ContainsFunc(gone, func(v any) bool { return same(v, come[n]) }) {
				all = append(all, edits(fmt.Sprintf("%s[%d]", field, n), nil, come[n])...)
			}
		}
		if all != nil {
			return all
		}
	}
	return []Edit{{field, was, is}}
}

var reaching = regexp.MustCompile(`\$\{\{.*\b(env|file)\b`)

func (d *Difference) annotate(was, is *Release, meant any) {
	note := func(holds bool, text string) {
		if holds {
			d.Notes = append(d.Notes, text)
		}
	}
	settings, _ := meant.(canon.Object)
	switch before, after := was.Actions[d.Name], is.Actions[d.Name]; d.Kind {
	case "connector", "notify", "identity":
		mcp, _ := settings["mcp"].(canon.Object)
		note(mcp["command"] != nil, "it starts a program, with the rights of the process that carries it")
		note(settings["command"] != nil, "it runs programs in a sandbox")
		note(reaching.Match(canon.Bytes(meant)), "it takes values from the server's environment or files, and may send them where it points")
	case "action":
		changes := before != nil && before.Effect != contract.Read
		note(changes && (after == nil || after.Digest != before.Digest), "its intents that have not been sent will be stopped")
		note(changes && after != nil && after.KeyDigest != before.KeyDigest, "it may change which proposals are the same; if it does so for stored intents, it needs rekey")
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
