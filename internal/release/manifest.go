package release

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/base/version"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/identity"
)

var versionNames = regexp.MustCompile(`^[!-~]{1,200}$`)

// versions reads those that the release declares, and adds them to what it means.
func (l *loader) versions(meaning canon.Object) map[string][]string {
	all := map[string][]string{}
	for kind, n := range l.fields("versions", "model", "prompt", "adapter") {
		for _, item := range n.NotEmpty("list those that may propose, or remove this to take any").Set() {
			all[kind] = append(all[kind], item.Literal())
			if !versionNames.MatchString(item.Text()) {
				item.Errorf("must be up to 200 ASCII characters without spaces, as a proposal gives it")
			}
		}
		all[kind], meaning["versions "+kind] = canon.Distinct(all[kind]), n.Canonical()
	}
	return all
}

// requirements reads what the release asks of the next one, and adds that to what it means.
// A passkey promises what no token can undo, so a release that lists one takes pushes only if it says so.
func (l *loader) requirements(passkeys bool, meaning canon.Object) api.Requirements {
	asks := api.Requirements{Closed: passkeys}
	for key, n := range l.fields("deployment", "push", "scenarios", "approver") {
		switch key {
		case "push":
			asks.Closed = !n.Bool()
		case "scenarios":
			asks.Scenarios = n.Bool()
		case "approver":
			asks.Approver = n.Literal()
			if !identity.IsValidName(asks.Approver) {
				n.Errorf("must be a role, such as reviewer")
			}
		}
	}
	if asks != (api.Requirements{Closed: passkeys}) {
		meaning["deployment"] = canon.Object{"push": !asks.Closed, "scenarios": asks.Scenarios, "approver": asks.Approver}
	}
	return asks
}

// fields gathers a section that has only these fields from every file.
func (l *loader) fields(key string, known ...string) map[string]*yamlfile.Node {
	for _, f := range l.files {
		f.section(key).AllowKeys(known...)
	}
	return l.section(key)
}

// manifest binds the parts of a release, once its files have their documents.
func (l *loader) manifest(r *Release, meaning canon.Object) {
	m := api.Manifest{
		Release: r.Digest, Contracts: map[string]string{}, Connectors: map[string]string{}, Packs: map[string]string{},
		Versions: r.Versions, Requires: r.Manifest.Requires, Doorsill: version.String(),
	}
	policy, packs := canon.Object{}, map[string][]any{}
	for key, meant := range meaning {
		switch kind, name, _ := strings.Cut(key, " "); kind {
		case "connector":
			m.Connectors[name] = canon.Digest("connector", meant)
		case "policy", "budgets":
			policy[key] = meant
		}
	}
	for name, action := range r.Actions {
		m.Contracts[name] = action.Digest
	}
	var portable []file
	for _, f := range l.files {
		if f.Pack == "" {
			portable = append(portable, file{Path: l.relative(f.Path), Document: f.Document})
		} else {
			packs[f.Pack] = append(packs[f.Pack], f.Document)
		}
	}
	for id, documents := range packs {
		m.Packs[id] = canon.Digest("pack", canon.Set(documents))
	}
	r.Files = canon.Encode(portable)
	m.Policy, m.Files = canon.Digest("policy", policy), canon.Digest("files", portable)
	r.Manifest = m
}

// relative is a path from the folder of the main file.
func (l *loader) relative(path string) string {
	if from, err := filepath.Rel(filepath.Dir(l.files[0].Path), path); err == nil {
		path = from
	}
	return filepath.ToSlash(path)
}

// withheld finds the credentials that are spelled out under n.
func withheld(n *yamlfile.Node) (all yamlfile.Diagnostics) {
	if text, _ := n.Original().(string); strings.Contains(text, redact.Mark) {
		return yamlfile.Diagnostics{{File: n.File, Line: n.Line, Field: n.Path, Message: "spells out a credential, which is never stored with a release; " +
			`write ${{ env.NAME }} or ${{ file("NAME") }}, and give the value to every server`}}
	}
	for _, child := range children(n) {
		all = append(all, withheld(child)...)
	}
	return all
}

func children(n *yamlfile.Node) []*yamlfile.Node {
	switch {
	case n.IsMap():
		return n.Fields()
	case n.IsList():
		return n.Items()
	}
	return nil
}
