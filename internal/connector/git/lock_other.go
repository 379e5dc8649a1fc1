//go:build !unix

package git

import "os"

// lock has nothing to do, since Windows lets nobody remove a file that is open.
func lock(*os.File) error { return nil }

func abandoned(path string) bool { return os.Remove(path) == nil }
