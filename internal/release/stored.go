package release

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Restore loads a release from its Source. A missing environment variable or file is not an error: the connector that
// needs it stays closed.
func Restore(stored []byte, options Options) (*Release, error) {
	options.Lenient = true
	return Resolve(stored, options)
}

// Resolve is like [Restore], but for a release that is about to govern, so a missing value is an error.
func Resolve(stored []byte, options Options) (*Release, error) {
	l := loader{Options: options, diagnostics: &yamlfile.Diagnostics{}, stored: true}
	if err := canon.Decode(stored, &l.files); err != nil {
		return nil, err
	}
	if len(l.files) == 0 || slices.Contains(l.files, nil) {
		return nil, errors.New("it has no files")
	}
	for _, f := range l.files {
		path := filepath.FromSlash(f.Path)
		if !filepath.IsAbs(path) {
			path = filepath.Join(l.Home, path)
		}
		f.root = yamlfile.FromValue(path, f.Document, l.diagnostics)
	}
	return l.compile()
}

// Receive loads a pushed release from its Files, which are not trusted. It loads offline, so it reads no environment
// variable or file and opens no connector. Packs come from this program, not from the sender.
func Receive(files []byte, options Options) (*Release, error) {
	options.Offline = true
	l := loader{Options: options, diagnostics: &yamlfile.Diagnostics{}, seen: map[string]bool{}}
	parsed, err := canon.Parse(files)
	list, _ := parsed.([]any)
	if err != nil || len(list) == 0 || len(list) > MaxFiles {
		return nil, fmt.Errorf("files must be a list of 1 to %d files", MaxFiles)
	}
	for n, item := range list {
		given, _ := item.(canon.Object)
		text, _ := given["path"].(string)
		path := filepath.Clean(filepath.FromSlash(text))
		hasFields := text != "" && len(given) == 2 && given["document"] != nil
		isBareName := filepath.IsLocal(path) && filepath.Dir(path) == "."
		if !hasFields || filepath.IsAbs(path) || l.seen[path] || n == 0 && !isBareName {
			return nil, fmt.Errorf("files[%d] must have a document, and a unique path relative to the folder of the first file", n)
		}
		l.seen[path] = true
		f := l.addFile(filepath.ToSlash(path), yamlfile.FromValue(path, given["document"], l.diagnostics))
		l.useAll(f)
	}
	return l.compile()
}

// ErrorLine formats an error from loading a stored release on one line. Such errors have no line numbers.
func ErrorLine(err error) string {
	const maxErrors = 20
	diagnostics, is := errors.AsType[yamlfile.Diagnostics](err)
	if !is {
		return err.Error()
	}
	var all []string
	for _, f := range diagnostics {
		if (!f.Warning || !diagnostics.HasErrors()) && len(all) < maxErrors {
			all = append(all, fmt.Sprintf("%s: %.200s: %.500s", filepath.Base(f.File), f.Field, f.Message))
		}
	}
	return strings.Join(all, "; ")
}
