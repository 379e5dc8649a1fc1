package release

import (
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/packs"
)

// warnOfOutdatedCopies reports contracts that were copied from a pack before a safety fix, once for each pack.
func warnOfOutdatedCopies(actions map[string]*yamlfile.Node, contracts map[string]*contract.Contract) {
	warned := map[string]bool{}
	for _, name := range canon.Keys(contracts) {
		id := packs.Fixed(contracts[name].Digest)
		if id == "" || warned[id] {
			continue
		}
		warned[id] = true
		actions[name].Warnf("is from an earlier %s, and is withheld, because it can report a wrong outcome or repeat an effect; "+
			"write use: [%[1]s] in place of the copy, or run `doorsill packs copy %[1]s` and make your edits again", id)
	}
}

// OutdatedPacks names the packs that a stored release uses, and that have changed since it was stored.
func (r *Release) OutdatedPacks(options Options) (ids []string, err error) {
	today, err := Receive(r.Files, options)
	if err != nil {
		return nil, err
	}
	defer today.Close()
	for _, id := range canon.Keys(r.Manifest.Packs) {
		if r.Manifest.Packs[id] != today.Manifest.Packs[id] {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// LacksSafetyFix reports whether a contract is a released pack's, from before a safety fix to it.
func LacksSafetyFix(c *contract.Contract) bool { return packs.Fixed(c.Digest) != "" }
