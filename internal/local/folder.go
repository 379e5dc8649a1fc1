// Package local puts Doorsill between an MCP client and a server on one person's
// machine. Each wrap keeps its own upstream process and speaks to its client. One
// background server per data folder decides for them all, and calls each upstream
// through a line that its wrap holds open. This package holds no rule.
package local

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/doorsill/doorsill/internal/server"
)

// Folder is a data folder that wraps share. Its path is absolute.
type Folder string

// UserFolder is the data folder of the user whose variables env gives, or empty if they have no home.
// It heeds no XDG variable: clients pass only some variables on, and all must find the same folder.
func UserFolder(env func(string) string) Folder {
	home := cmp.Or(env("HOME"), env("USERPROFILE"))
	if home == "" {
		return ""
	}
	under := cmp.Or(map[string]string{"darwin": "Library/Application Support", "windows": "AppData/Local"}[runtime.GOOS], ".local/share")
	return Folder(filepath.Join(home, under, "doorsill"))
}

func (f Folder) path(names ...string) string {
	return filepath.Join(append([]string{string(f)}, names...)...)
}

const wrappedDir = "wrapped"

// File is where the contracts of a wrapped server are.
func (f Folder) File(name string) string { return f.path(wrappedDir, name+".yaml") }

// HasWrappedServers reports whether anything has been wrapped with this folder.
func (f Folder) HasWrappedServers() bool {
	_, err := os.Stat(f.path(wrappedDir))
	return f != "" && err == nil
}

// fileVersion changes whenever the file of a name is written.
func (f Folder) fileVersion(name string) string {
	info, err := os.Stat(f.File(name))
	if err != nil {
		return "missing"
	}
	return fmt.Sprint(info.ModTime().UnixNano(), info.Size())
}

// wrappedNames lists the wrapped servers.
func (f Folder) wrappedNames() (names []string) {
	entries, _ := os.ReadDir(f.path(wrappedDir))
	for _, entry := range entries {
		if name, is := strings.CutSuffix(entry.Name(), ".yaml"); is && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	return names
}

// consoleURL is the URL of a page of the console, or empty while no server runs. Each start takes another port.
func (f Folder) consoleURL(path string) string {
	if at, _ := server.ReadAddress(string(f)); at.Console != "" {
		return at.Console + path
	}
	return ""
}

func (f Folder) addressPath() string { return f.path("background.json") }
func (f Folder) logPath() string     { return f.path("background.log") }
