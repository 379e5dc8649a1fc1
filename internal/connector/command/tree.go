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

// These are git's file modes.
const (
	folder     = "040000"
	plain      = "100644"
	executable = "100755"
	link       = "120000"
)

// workspace is the folder that is copied for each command.
type workspace struct {
	dir      string // if empty, the copy starts empty
	writable bool
	exclude  []string
	include  []string // overrides of the default exclusions
	maxSize  int64
}

// tree is a snapshot of a folder's names, modes and hashes. Contents stay in the folder, and are checked against the
// hash when they are read.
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

// scan builds the tree of an untrusted folder. It follows no link, and skips pipes, sockets and devices.
func (w workspace) scan(ctx context.Context, root *os.Root) (*tree, error) {
	t := &tree{root: root, entries: map[string]entry{}}
	if err := w.walk(ctx, t, "."); err != nil {
		return nil, withoutHostPath(err)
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
		}
		if w.excluded(name) {
			t.skipped = name
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := w.add(ctx, t, name); err != nil {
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
	// Count lengths, not disk usage, so that sparse files and hard links cannot get past the limit.
	if e.size > w.maxSize-t.size {
		return fmt.Errorf("its files are larger than scratch, %s", sizeText(w.maxSize))
	}
	e.sum, err = t.copyAndHash(io.Discard, name, e)
	t.entries[name] = e
	t.size += e.size
	return err
}

// open opens a file without blocking, in case a FIFO has replaced it.
func (t *tree) open(name string) (*os.File, error) {
	return t.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// copyAndHash writes out a file's content or a link's target, and returns its hash.
func (t *tree) copyAndHash(to io.Writer, name string, e entry) (sum [sha256.Size]byte, err error) {
	if e.mode == link {
		target, err := t.root.Readlink(name)
		_, writeErr := io.WriteString(to, target)
		return sha256.Sum256([]byte(target)), cmp.Or(err, writeErr)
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

// content writes out an entry's content, and fails if that has changed since the scan.
func (t *tree) content(to io.Writer, name string) error {
	sum, err := t.copyAndHash(to, name, t.entries[name])
	if errors.Is(err, io.EOF) || err == nil && sum != t.entries[name].sum {
		return fmt.Errorf("%q changed while it was read", name)
	}
	return err
}

// copyEntry recreates one entry in another folder, under the name as. It wraps each creation in a call of create. It
// keeps the modification time, which build tools depend on.
func (t *tree) copyEntry(name string, into *os.Root, as string, create func(func() error) error) (err error) {
	defer func() { err = withoutHostPath(err) }()
	e := t.entries[name]
	switch e.mode {
	case folder:
		return create(func() error { return into.Mkdir(as, 0o777) })
	case link:
		var target strings.Builder
		if err := t.content(&target, name); err != nil {
			return err
		}
		return create(func() error { return into.Symlink(target.String(), as) })
	}
	var f *os.File
	err = create(func() (err error) {
		perm := map[string]fs.FileMode{plain: 0o666, executable: 0o777}[e.mode]
		f, err = into.OpenFile(as, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
		return err
	})
	if err != nil {
		return err
	}
	copyErr := t.content(f, name)
	closeErr := f.Close()
	if err := cmp.Or(copyErr, closeErr); err != nil {
		return err
	}
	return into.Chtimes(as, e.modified, e.modified)
}

// withoutHostPath removes the host's folders from an error, since agents read it.
func withoutHostPath(err error) error {
	if failed, is := errors.AsType[*fs.PathError](err); is {
		return fmt.Errorf("%q: %w", path.Base(failed.Path), failed.Err)
	}
	return err
}

// revision returns the digest of every file's path, mode and content.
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

// differing returns the sorted paths at which two trees differ.
func differing(before, after *tree) []string {
	names := canon.Distinct(before.names, after.names)
	return slices.DeleteFunc(names, func(name string) bool { return before.entries[name].same(after.entries[name]) })
}
