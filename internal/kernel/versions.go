package kernel

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/glob"
	"github.com/doorsill/doorsill/internal/release"
)

// undeclared refuses each version that a proposal brings, if the release declares others of that kind.
func undeclared(rel *release.Release, v api.Versions) (why []api.Reason) {
	for _, brought := range [][2]string{{"model", v.Model}, {"prompt", v.Prompt}, {"adapter", v.Adapter}} {
		if kind, version := brought[0], brought[1]; version != "" && rel.Versions[kind] != nil && !glob.Any(rel.Versions[kind], version) {
			why = append(why, reason(api.VersionUndeclared, "the release does not declare the %s %s", kind, version))
		}
	}
	return why
}
