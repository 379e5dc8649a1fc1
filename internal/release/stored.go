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

// Restore reads the Source of an earlier release. A value that is missing here closes only its own connector.
func Restore(stored []byte, options Options) (*Release, error) {
	options.Lenient = true
	return Resolve(stored, options)
}

// Resolve is [Restore] for a release that is about to govern, so a missing value is a fault.
func Resolve(stored []byte, options Options) (*Release, error) {
	l := loader{Options: options, faults: &yamlfile.Diagnostics{}, stored: true}
	if err := canon.Decode(stored, &l.files); err != nil {
		return nil, err
	} else if len(l.files) == 0 || slices.Contains(l.files, nil) {
		return nil, errors.New("it has no files")
	}
	for _, f := range l.files {
		path := filepath.FromSlash(f.Path)
		if !filepath.IsAbs(path) {
			path = filepath.Join(l.Home, path)
		}
		f.root = yamlfile.FromValue(path, f.Document, l.faults)
	}
	return l.compile()
}

// Receive reads the Files of a release that was loaded elsewhere, and trusts none of
// it: it is inert, and its packs are this program's own.
func Receive(files []byte, options Options) (*Release, error) {
	options.Offline = true
	l := loader{Options: options, faults: &yamlfile.Diagnostics{}, seen: map[string]bool{}}
	parsed, err := canon.Parse(files)
	list, _ := parsed.([]any)
	if err != nil || len(list) == 0 || len(list) > MaxFiles {
		return nil, fmt.Errorf("files must be a list of 1 to %d files", MaxFiles)
	}
	for n, item := range list {
		given, _ := item.(canon.Object)
		text, _ := given["path"].(string)
		path := filepath.Clean(filepath.FromSlash(text))
		if text == "" || len(given) != 2 || given["document"] == nil || filepath.IsAbs(path) || l.seen[path] || n == 0 && !filepath.IsLocal(path) || n == 0 && filepath.Dir(path) != "." {
			return nil, fmt.Errorf("files[%d] must have a document, and a path of its own from the folder of the first", n)
		}
		l.seen[path] = true
		l.useAll(l.take(filepath.ToSlash(path), yamlfile.FromValue(path, given["document"], l.faults), n == 0))
	}
	return l.compile()
}

// ErrorLine is an error of a stored release, on one line. Its faults have fields, but no lines.
func ErrorLine(err error) string {
	const most = 20
	faults, is := errors.AsType[yamlfile.Diagnostics](err)
	if !is {
		return err.Error()
	}
	var all []string
	for _, f := range faults {
		if (!f.Warning || !faults.HasErrors()) && len(all) < most {
			all = append(all, fmt.Sprintf("%s: %.200s: %.500s", filepath.Base(f.File), f.Field, f.Message))
		}
	}
	return strings.Join(all, "; ")
}
