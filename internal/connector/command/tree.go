package command

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
)

const (
	maxEntries = 200_000
	maxDepth   = 64
	maxPath    = 1024
)

// The modes that git knows.
const (
	folder     = "040000"
	plain      = "100644"
	executable = "100755"
	link       = "120000"
)

// workspace is the folder that commands run on a copy of.
type workspace struct {
	dir      string // with none, the copy starts empty
	writable bool
	exclude  []string
	include  []string // of what is excluded by default
	most     int64
}

// tree is what a folder held when it was scanned. Content stays in the folder, and is checked when it is read again.
type tree struct {
	root    *os.Root
	entries map[string]entry
	names   []string // sorted, so a folder comes before what is in it
	size    int64
	skipped string // one of the paths that are excluded
}

type entry struct {
	mode     string
	sum      [sha256.Size]byte
	size     int64
	modified time.Time
}

func (e entry) same(other entry) bool { return e.mode == other.mode && e.sum == other.sum }
func (e entry) isFile() bool          { return e.mode != "" && e.mode != folder }

func (w workspace) read(ctx context.Context) (*tree, error) {
	if w.dir == "" {
		return &tree{}, nil
	}
	root, err := os.OpenRoot(w.dir)
	if err != nil {
		return nil, errors.Unwrap(err) // without the path
	}
	var t *tree
	unlock, err := lock(ctx, root, false)
	if err == nil {
		defer unlock()
		t, err = w.scan(ctx, root)
	}
	if err == nil {
		err = t.checkNoDataFolder()
	}
	if err != nil {
		_ = root.Close()
	}
	return t, err
}

// scan trusts nothing in the folder. It follows no link, and passes over pipes, sockets and devices.
func (w workspace) scan(ctx context.Context, root *os.Root) (*tree, error) {
	t := &tree{root: root, entries: map[string]entry{}}
	if err := w.walk(ctx, t, "."); err != nil {
		return nil, tidy(err)
	}
	t.names = canon.Keys(t.entries)
	return t, nil
}

func (w workspace) walk(ctx context.Context, t *tree, dir string) error {
	f, err := t.open(dir)
	if err != nil {
		return err
	}
	names, err := f.Readdirnames(maxEntries + 1)
	_ = f.Close()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for _, name := range names {
		name = path.Join(dir, name)
		if len(names) > maxEntries || len(t.entries) >= maxEntries {
			return fmt.Errorf("it has more than %d files and folders", maxEntries)
		} else if w.excluded(name) {
			t.skipped = name
		} else if err := cmp.Or(ctx.Err(), w.add(ctx, t, name)); err != nil {
			return err
		}
	}
	return nil
}

func (w workspace) add(ctx context.Context, t *tree, name string) error {
	if len(name) > maxPath || strings.Count(name, "/") >= maxDepth {
		return fmt.Errorf("%.80q… is more than %d bytes long or %d folders deep", name, maxPath, maxDepth)
	}
	info, err := t.root.Lstat(name)
	if err != nil {
		return err
	}
	e := entry{mode: plain, size: info.Size(), modified: info.ModTime()}
	switch mode := info.Mode(); {
	case mode.IsDir():
		t.entries[name] = entry{mode: folder}
		return w.walk(ctx, t, name)
	case mode&fs.ModeSymlink != 0:
		e.mode = link
	case !mode.IsRegular():
		return nil
	case mode&0o100 != 0:
		e.mode = executable
	}
	// By length, so that neither holes nor hard links make much out of little.
	if e.size > w.most-t.size {
		return fmt.Errorf("its files are larger than scratch, %s", sizeText(w.most))
	}
	e.sum, err = t.pour(io.Discard, name, e)
	t.entries[name], t.size = e, t.size+e.size
	return err
}

// open does not wait on a pipe that has taken a file's place.
func (t *tree) open(name string) (*os.File, error) {
	return t.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// pour writes out a file's content or a link's target, and gives its digest.
func (t *tree) pour(to io.Writer, name string, e entry) (sum [sha256.Size]byte, err error) {
	if e.mode == link {
		target, err := t.root.Readlink(name)
		_, failed := io.WriteString(to, target)
		return sha256.Sum256([]byte(target)), cmp.Or(err, failed)
	}
	f, err := t.open(name)
	if err != nil {
		return sum, err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.CopyN(io.MultiWriter(hash, to), f, e.size)
	return [sha256.Size]byte(hash.Sum(nil)), err
}

// content writes out what was scanned, or fails.
func (t *tree) content(to io.Writer, name string) error {
	sum, err := t.pour(to, name, t.entries[name])
	if errors.Is(err, io.EOF) || err == nil && sum != t.entries[name].sum {
		return fmt.Errorf("%q changed while it was read", name)
	}
	return err
}

// put makes one entry again in another folder. It keeps the time, by which build tools go.
func (t *tree) put(name string, into *os.Root, as string, making func(func() error) error) (err error) {
	e := t.entries[name]
	switch e.mode {
	case folder:
		return tidy(making(func() error { return into.Mkdir(as, 0o777) }))
	case link:
		var target strings.Builder
		if err := t.content(&target, name); err != nil {
			return tidy(err)
		}
		return tidy(making(func() error { return into.Symlink(target.String(), as) }))
	}
	var f *os.File
	err = making(func() (err error) {
		f, err = into.OpenFile(as, os.O_WRONLY|os.O_CREATE|os.O_EXCL, map[string]fs.FileMode{plain: 0o666, executable: 0o777}[e.mode])
		return err
	})
	if err != nil {
		return tidy(err)
	}
	return tidy(cmp.Or(t.content(f, name), f.Close(), into.Chtimes(as, e.modified, e.modified)))
}

// tidy leaves the host's folders out of an error, which agents read.
func tidy(err error) error {
	if failed, is := errors.AsType[*fs.PathError](err); is {
		return fmt.Errorf("%q: %w", path.Base(failed.Path), failed.Err)
	}
	return err
}

// revision is the digest of every file's path, mode and content.
func (t *tree) revision() string {
	hash := sha256.New()
	for _, name := range t.names {
		if e := t.entries[name]; e.isFile() {
			fmt.Fprintf(hash, "%s %x %s\x00", e.mode, e.sum, name)
		}
	}
	return canon.Digest("workspace", fmt.Sprintf("%x", hash.Sum(nil)))
}

func (t *tree) close() {
	if t.root != nil {
		_ = t.root.Close()
	}
}

// differing lists the paths at which two trees differ, in order.
func differing(before, after *tree) []string {
	names := canon.Distinct(before.names, after.names)
	return slices.DeleteFunc(names, func(name string) bool { return before.entries[name].same(after.entries[name]) })
}
