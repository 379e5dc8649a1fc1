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

// reloadIfChanged governs by the wrapped files as they are now, and says why that of one
// name is left out, if it is. A faulty file must not stop the other servers.
func (h *backgroundServer) reloadIfChanged(ctx context.Context, name string) error {
	h.reloadMu.Lock()
	defer h.reloadMu.Unlock()
	names, files := h.wrappedNames(), canon.Object{}
	for _, other := range names {
		files[other] = h.fileVersion(other) // not its text, which is the same again after an editor has been caught halfway
	}
	if digest := canon.Digest("wrapped", files); digest != h.loadedDigest {
		h.excluded = map[string]error{}
		if err := h.activateValidFiles(ctx, names, name); err != nil {
			return err
		}
		for other, why := range h.excluded {
			h.config.Log.Error("a wrapped server is left out", "name", other, "why", why)
		}
		h.loadedDigest = digest
	}
	return h.excluded[name]
}

func (h *backgroundServer) activateValidFiles(ctx context.Context, names []string, suspect string) error {
	names = slices.DeleteFunc(names, func(name string) bool {
		if err := h.validateFile(name); err != nil {
			h.excluded[name] = err
		}
		return h.excluded[name] != nil
	})
	err := h.activateFiles(ctx, names)
	if err == nil || errors.Is(err, server.ErrInUse) {
		return err
	}
	// Each is sound alone, so one clashes with another, or with the record.
	for _, name := range slices.Concat([]string{suspect}, names) {
		if without := slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name }); len(without) < len(names) && h.activateFiles(ctx, without) == nil {
			h.excluded[name] = err
			return nil
		}
	}
	return err
}

// validateFile also refuses a copy that was kept under another name. This process would run that one's command itself.
func (h *backgroundServer) validateFile(name string) error {
	r, err := release.Load(h.File(name), LoadOptions(h.config.Environ, h.config.Log, nil))
	if err != nil {
		return toolset.Advise(h.File(name), err)
	}
	defer r.Close()
	if r.Connectors[name] == nil {
		return fmt.Errorf("%s has no connector named %s", h.File(name), name)
	}
	return nil
}

// activateFiles starts or reloads the server with the files of these names.
func (h *backgroundServer) activateFiles(ctx context.Context, names []string) (err error) {
	include := []any{}
	for _, name := range names {
		include = append(include, wrappedDir+"/"+name+".yaml")
	}
	main := "# Written by doorsill wrap, whenever a file under " + wrappedDir + " changes. Edit those.\nversion: 1\ninclude: " + canon.Text(include) + "\n"
	if err := osfile.Replace(h.config.Release, []byte(main)); err != nil {
		return err
	}
	if h.server == nil {
		server.SetSoftMemoryLimit()
		h.server, err = server.Start(ctx, h.config)
	} else {
		_, err = h.server.Reload(ctx)
	}
	return err
}
