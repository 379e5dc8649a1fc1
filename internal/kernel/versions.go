package kernel

import (
	"iter"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/release"
)

// declaredVersions gives each version that is set, after its kind.
func declaredVersions(v api.Versions) iter.Seq2[string, string] {
	return func(yield func(kind, version string) bool) {
		for _, pair := range [][2]string{{"model", v.Model}, {"prompt", v.Prompt}, {"adapter", v.Adapter}} {
			if pair[1] != "" && !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

func addVersions(data canon.Object, v api.Versions) {
	for kind, version := range declaredVersions(v) {
		data[kind] = version
	}
}

// checkVersions refuses each version that a proposal brings, if the release declares others of that kind.
func checkVersions(rel *release.Release, v api.Versions) (why []api.Reason) {
	for kind, version := range declaredVersions(v) {
		if rel.Versions[kind] != nil && !glob.Any(rel.Versions[kind], version) {
			why = append(why, reason(api.VersionUndeclared, "the release does not declare the %s %s", kind, version))
		}
	}
	return why
}
