package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/deadline"
)

// staging is a folder in the workspace that holds new files until all of them are ready. Its name is always excluded.
const staging = ".doorsill-write"

// write changes the workspace from before to after, unless it no longer matches before. It calls begin when every check
// has passed, and from then on ignores ctx.
func (w workspace) write(ctx context.Context, before, after *tree, begin func()) error {
	root, names := before.root, differing(before, after)
	unlock, err := lock(ctx, root, true)
	if err == nil {
		defer unlock()
		defer func() { _ = root.RemoveAll(staging) }()
		err = w.prepare(ctx, before, after, names)
	}
	if ended := deadline.Err(ctx); ended != nil {
		return ended
	}
	if err != nil {
		return refusal("nothing was written: " + withoutHostPath(err).Error())
	}
	begin()
	if err := swap(before, after, names); err != nil {
		return fmt.Errorf("the change was written only in part: %w", withoutHostPath(err))
	}
	return nil
}

// prepare stages the changed entries, and then checks that the workspace has not changed.
func (w workspace) prepare(ctx context.Context, before, after *tree, names []string) error {
	root := before.root
	if err := root.RemoveAll(staging); err != nil {
		return err
	}
	if err := root.Mkdir(staging, 0o700); err != nil {
		return err
	}
	for i, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		if after.entries[name].mode != "" {
			if err := w.stage(before, after, name, staged(i)); err != nil {
				return err
			}
		}
	}
	// Reopen the workspace by its path, since the folder may have been replaced.
	current, err := os.OpenRoot(w.dir)
	if err != nil {
		return err
	}
	defer current.Close()
	now, err := w.scan(ctx, current)
	if err != nil {
		return err
	}
	if _, err := current.Lstat(staging); err != nil || now.revision() != before.revision() {
		return errors.New("the workspace changed while the command ran")
	}
	return nil
}

func staged(i int) string { return fmt.Sprint(staging, "/", i) }

// stage prepares an entry to be moved into place. If it replaces a file, it gets that file's owner and permissions.
func (w workspace) stage(before, after *tree, name, as string) error {
	root, old, now := before.root, before.entries[name], after.entries[name]
	if err := after.copyEntry(name, root, as, func(do func() error) error { return do() }); err != nil {
		return err
	}
	if now.mode == link {
		if target, err := root.Readlink(as); err != nil || !w.linkStaysInside(name, target) {
			return fmt.Errorf("the link %q leads out of the workspace, or to what it excludes", name)
		}
	}
	replaces := old.isFile() && now.isFile() && old.mode != link && now.mode != link
	model := "."
	if replaces {
		model = name
	}
	like, err := root.Lstat(model)
	if err != nil {
		return err
	}
	err = chownLike(root, as, like)
	if err != nil || !replaces {
		return err
	}
	mode := like.Mode().Perm()
	if old.mode != now.mode {
		mode &^= 0o111
		if now.mode == executable {
			mode |= mode&0o444>>2 | 0o100
		}
	}
	return root.Chmod(as, mode)
}

// linkStaysInside reports whether a link points at a file of the workspace that is not excluded. The target may have
// ".." only at its start, since where ".." leads after another link cannot be determined from the text.
func (w workspace) linkStaysInside(name, target string) bool {
	rest, leads := target, path.Join(path.Dir(name), target)
	for strings.HasPrefix(rest, "../") {
		rest = rest[len("../"):]
	}
	if path.IsAbs(target) || !filepath.IsLocal(leads) || rest != ".." && slices.Contains(strings.Split(rest, "/"), "..") {
		return false
	}
	for ; leads != "."; leads = path.Dir(leads) {
		if w.excluded(leads) {
			return false
		}
	}
	return true
}

// swap removes the deleted entries, deepest first, and moves the staged ones into place.
func swap(before, after *tree, names []string) error {
	root := before.root
	for _, name := range slices.Backward(names) {
		old, now := before.entries[name], after.entries[name]
		if old.mode == "" || old.isFile() && now.isFile() {
			continue
		}
		// A folder that still holds excluded files cannot be removed, and stays.
		err := root.Remove(name)
		if err != nil && (old.mode != folder || now.mode != "") {
			return err
		}
	}
	for i, name := range names {
		if now := after.entries[name]; now.mode != "" {
			err := root.Rename(staged(i), name)
			if err != nil && (now.mode != folder || !errors.Is(err, fs.ErrExist)) {
				return err
			}
		}
	}
	return flush(root)
}
