// Package version reports the version of the running Doorsill binary.
package version

import "runtime/debug"

// String is the version of this binary. Go derives it from the tag or the commit.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "" {
		return "unknown"
	}
	return info.Main.Version
}
