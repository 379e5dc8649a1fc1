package release

import (
	"os"
	"path/filepath"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Modified is when the files of a release that [Load] has read were last changed. The folder of an
// included file counts too, since deleting a file that a pattern matched changes nothing else.
func (r *Release) Modified() (latest time.Time, err error) {
	var files []*file
	if err := canon.Decode(r.Source, &files); err != nil {
		return latest, err
	}
	paths := []string{files[0].Path}
	for _, f := range files {
		if f.Path != files[0].Path {
			paths = append(paths, f.Path, filepath.Dir(f.Path))
		}
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return latest, err
		}
		if info.ModTime().After(latest) {
			latest = info.ModTime().UTC()
		}
	}
	return latest, nil
}
