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

// Folder is the absolute path of a data folder that wraps share.
type Folder string

// UserFolder returns the user's default data folder, or "" if there is no home directory. It ignores
// the XDG variables, because clients pass on only some variables and all must find the same folder.
func UserFolder(env func(string) string) Folder {
	home := cmp.Or(env("HOME"), env("USERPROFILE"))
	if home == "" {
		return ""
	}
	appData := ".local/share"
	switch runtime.GOOS {
	case "darwin":
		appData = "Library/Application Support"
	case "windows":
		appData = "AppData/Local"
	}
	return Folder(filepath.Join(home, appData, "doorsill"))
}

func (f Folder) path(names ...string) string {
	return filepath.Join(append([]string{string(f)}, names...)...)
}

const wrappedDir = "wrapped"

// File returns the path of the file with the contracts of a wrapped server.
func (f Folder) File(name string) string { return f.path(wrappedDir, name+".yaml") }

// HasWrappedServers reports whether anything has been wrapped with this folder.
func (f Folder) HasWrappedServers() bool {
	_, err := os.Stat(f.path(wrappedDir))
	return f != "" && err == nil
}

// fileVersion returns a string that changes whenever a wrapped server's file is written.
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
		if name, ok := strings.CutSuffix(entry.Name(), ".yaml"); ok && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	return names
}

// consoleURL returns the URL of a console page, or "" if no server is running. The port changes
// with each start.
func (f Folder) consoleURL(path string) string {
	if addr, _ := server.ReadAddress(string(f)); addr.Console != "" {
		return addr.Console + path
	}
	return ""
}

func (f Folder) addressPath() string { return f.path("background.json") }
func (f Folder) logPath() string     { return f.path("background.log") }
