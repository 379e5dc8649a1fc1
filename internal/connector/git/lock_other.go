//go:build !unix

package git

import "os"

// lock does nothing, since Windows does not allow an open file to be removed.
func lock(*os.File) error { return nil }

func abandoned(path string) bool { return os.Remove(path) == nil }
