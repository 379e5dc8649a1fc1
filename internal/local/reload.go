package local

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/local/toolset"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
)

// reloadIfChanged activates a release that includes the wrapped files as they are now. An invalid
// file is left out, so that it does not stop the other servers. If the file of the given name is
// left out, the reason is returned.
func (b *backgroundServer) reloadIfChanged(ctx context.Context, name string) error {
	b.reloadMu.Lock()
	defer b.reloadMu.Unlock()
	names := b.folder.wrappedNames()
	versions := canon.Object{}
	for _, other := range names {
		// Comparing content would miss a save that was half written during the last load.
		versions[other] = b.folder.fileVersion(other)
	}
	if digest := canon.Digest("wrapped", versions); digest != b.loadedDigest {
		b.excluded = map[string]error{}
		if err := b.activateValidFiles(ctx, names, name); err != nil {
			return err
		}
		for other, why := range b.excluded {
			b.config.Log.Error("a wrapped server is disabled because its file cannot be loaded", "name", other, "why", why)
		}
		b.loadedDigest = digest
	}
	return b.excluded[name]
}

// activateValidFiles activates the files that can be loaded, and lists the rest in b.excluded.
func (b *backgroundServer) activateValidFiles(ctx context.Context, names []string, suspect string) error {
	var valid []string
	for _, name := range names {
		if err := b.validateFile(name); err != nil {
			b.excluded[name] = err
		} else {
			valid = append(valid, name)
		}
	}
	err := b.activateFiles(ctx, valid)
	if err == nil || errors.Is(err, server.ErrInUse) {
		return err
	}
	// Each file is valid alone, so one conflicts with another file or with the record. Try leaving
	// out one at a time, starting with the file that prompted the reload.
	for _, name := range slices.Concat([]string{suspect}, valid) {
		i := slices.Index(valid, name)
		if i < 0 {
			continue
		}
		if retryErr := b.activateFiles(ctx, slices.Concat(valid[:i], valid[i+1:])); retryErr == nil {
			b.excluded[name] = err
			return nil
		}
	}
	return err
}

// validateFile loads one file alone. It also rejects a copy that was saved under another name,
// because its connector would not be overridden, and this process would run its command.
func (b *backgroundServer) validateFile(name string) error {
	path := b.folder.File(name)
	r, err := release.Load(path, LoadOptions(b.config.Environ, b.config.Log, nil))
	if err != nil {
		return toolset.ExplainEmptyFile(path, err)
	}
	defer r.Close()
	if r.Connectors[name] == nil {
		return fmt.Errorf("%s has no connector named %s", path, name)
	}
	return nil
}

// activateFiles starts or reloads the server with a release that includes these wrapped files.
func (b *backgroundServer) activateFiles(ctx context.Context, names []string) (err error) {
	include := []any{}
	for _, name := range names {
		include = append(include, wrappedDir+"/"+name+".yaml")
	}
	main := "# Written by doorsill wrap, whenever a file under " + wrappedDir + " changes. Edit those.\n" +
		"version: 1\ninclude: " + canon.Text(include) + "\n"
	if err := osfile.Replace(b.config.Release, []byte(main)); err != nil {
		return err
	}
	if b.server == nil {
		server.SetSoftMemoryLimit()
		b.server, err = server.Start(ctx, b.config)
	} else {
		_, err = b.server.Reload(ctx)
	}
	return err
}
