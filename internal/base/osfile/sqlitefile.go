package osfile

import (
	"net/url"
	"path/filepath"
	"strings"
)

// URI names the file at a path, with settings such as mode=rw. Its log and journal,
// which hold what it does, get its permissions, where the library would go by the umask.
func URI(path string, settings ...string) string {
	modeOf := "modeof=" + strings.ReplaceAll(url.QueryEscape(path), "+", "%20") // to SQLite a plus is no space
	return "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?" + strings.Join(append([]string{modeOf}, settings...), "&")
}
