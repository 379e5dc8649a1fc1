package release

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/version"
	"github.com/doorsill/doorsill/internal/release/identity"
)

var versionPattern = regexp.MustCompile(`^[!-~]{1,200}$`)

// versions compiles the allowed model, prompt and adapter versions, and adds them to canonical.
func (l *loader) versions(canonical canon.Object) map[string][]string {
	all := map[string][]string{}
	for kind, n := range l.fixedSection("versions", "model", "prompt", "adapter") {
		for _, item := range n.NotEmpty("list the versions that are allowed, or remove this to allow any").Set() {
			all[kind] = append(all[kind], item.Literal())
			if !versionPattern.MatchString(item.Text()) {
				item.Errorf("must be up to 200 ASCII characters without spaces")
			}
		}
		all[kind] = canon.Distinct(all[kind])
		canonical["versions "+kind] = n.Canonical()
	}
	return all
}

// requirements compiles the deployment section, which says what the next release must satisfy, and adds it to
// canonical. A stolen token must not be able to replace passkeys, so a release that lists any accepts pushes only if it
// says so explicitly.
func (l *loader) requirements(passkeys bool, canonical canon.Object) api.Requirements {
	required := api.Requirements{Closed: passkeys}
	for key, n := range l.fixedSection("deployment", "push", "scenarios", "approver") {
		switch key {
		case "push":
			required.Closed = !n.Bool()
		case "scenarios":
			required.Scenarios = n.Bool()
		case "approver":
			required.Approver = n.Literal()
			if !identity.IsValidName(required.Approver) {
				n.Errorf("must be a role, such as reviewer")
			}
		}
	}
	if required != (api.Requirements{Closed: passkeys}) {
		canonical["deployment"] = canon.Object{
			"push": !required.Closed, "scenarios": required.Scenarios, "approver": required.Approver,
		}
	}
	return required
}

// manifest fills in the release's Manifest and Files. Each file's Document must already be set.
func (l *loader) manifest(r *Release, canonical canon.Object) {
	m := api.Manifest{
		Release: r.Digest, Contracts: map[string]string{}, Connectors: map[string]string{}, Packs: map[string]string{},
		Versions: r.Versions, Requires: r.Manifest.Requires, Doorsill: version.String(),
	}
	policy, packs := canon.Object{}, map[string][]any{}
	for key, form := range canonical {
		switch kind, name, _ := strings.Cut(key, " "); kind {
		case "connector":
			m.Connectors[name] = canon.Digest("connector", form)
		case "policy", "budgets":
			policy[key] = form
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

// relative returns a path relative to the folder of the main file.
func (l *loader) relative(path string) string {
	if from, err := filepath.Rel(filepath.Dir(l.files[0].Path), path); err == nil {
		path = from
	}
	return filepath.ToSlash(path)
}
