package osfile

import (
	"net/url"
	"path/filepath"
	"strings"
)

// SQLiteURI returns the SQLite URI of the database at path, with settings such as mode=rw. It makes SQLite give the
// write-ahead log and the journal the same permissions as the database, since they hold the same data. By default the
// library would use the umask.
func SQLiteURI(path string, settings ...string) string {
	modeOf := "modeof=" + strings.ReplaceAll(url.QueryEscape(path), "+", "%20") // SQLite does not decode + as a space
	file := url.URL{Path: filepath.ToSlash(path)}
	return "file:" + file.EscapedPath() + "?" + strings.Join(append([]string{modeOf}, settings...), "&")
}
