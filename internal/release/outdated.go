package release

import (
	"slices"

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

// OutdatedPacks returns the packs under "use" that have had a safety fix since the release was
// stored. A stored release keeps the contracts that its packs had at that time.
func (r *Release) OutdatedPacks() []string {
	outdated := map[string]bool{}
	for _, action := range r.Actions {
		outdated[action.OutdatedPack] = true
	}
	return slices.DeleteFunc(canon.Keys(r.Manifest.Packs), func(id string) bool { return !outdated[id] })
}

// LacksSafetyFix reports whether a contract is from a released pack, and predates a safety fix to that pack.
func LacksSafetyFix(c *contract.Contract) bool { return packs.Fixed(c.Digest) != "" }
