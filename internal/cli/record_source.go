package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
)

// recordSource reads the record from the server, or from an export if path is set.
type recordSource struct {
	*app
	path string
	keys *[]string
}

func (a *app) recordSourceFlags(c *cobra.Command) *recordSource {
	r := &recordSource{app: a, keys: keyFlag(c)}
	nonEmptyFlag(c, &r.path, "from", "read an export or receipts from this `file` instead of the server")
	return r
}

// forEachEntry calls visit for each entry of the record. If id is set and the source is the server, the entries of
// other intents are skipped.
func (r *recordSource) forEachEntry(ctx context.Context, id string, visit func(evidence.Entry) error) error {
	keys, err := parseKeys(*r.keys)
	if err != nil {
		return err
	}
	read := func(lines io.Reader) (err error) {
		if keys == nil {
			return evidence.Read(lines, visit)
		}
		_, err = evidence.Verifier{Keys: keys, Visit: visit}.Verify(lines)
		return err
	}
	if r.path != "" {
		err := r.withExportFile(r.path, "read", func(lines io.Reader) error {
			if err := read(lines); err != nil {
				return fmt.Errorf("%s: %w", r.path, err)
			}
			return nil
		})
		if err == nil && keys == nil {
			r.errOut.Line("%s has not been verified; add --key to do that.", r.path)
		}
		return err
	}
	return r.withRecord(ctx, func(o client.Operator) error {
		open := withoutTimeout(o).Export
		if id != "" {
			open = func(ctx context.Context) (io.ReadCloser, error) { return o.Receipts(ctx, id) }
		}
		lines, err := open(ctx)
		if err != nil {
			return err
		}
		return errors.Join(read(lines), lines.Close())
	})
}

// loadEnvelope returns an intent's envelope and the entries about that intent.
func (r *recordSource) loadEnvelope(ctx context.Context, id string) (*evidence.Envelope, []evidence.Entry, error) {
	var grants, own []evidence.Entry
	err := r.forEachEntry(ctx, id, func(entry evidence.Entry) error {
		// An event's keys are sorted and quotes inside strings are escaped, so these patterns cannot match elsewhere.
		if bytes.Contains(entry.Event, fmt.Appendf(nil, `,"subject":%q,`, id)) {
			own = append(own, entry)
		} else if own == nil && bytes.HasSuffix(entry.Event, []byte(`,"type":"doorsill.`+evidence.GrantIssued+`.v1"}`)) {
			grants = append(grants, entry)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	envelope, err := evidence.NewEnvelope(id, append(grants, own...))
	if errors.Is(err, evidence.ErrNoStory) {
		err = fmt.Errorf("%s has no intent or candidate %.60q", r.path, id)
	}
	return envelope, own, err
}

// runWithRecord is like runAsOperator, but first starts wrap's background server if it is needed.
func (a *app) runWithRecord(c *cobra.Command, work func(context.Context, client.Operator, []string) error) *cobra.Command {
	return a.setRun(a.serverFlags(c), func(ctx context.Context, args []string) error {
		return a.withRecord(ctx, func(o client.Operator) error { return work(ctx, o, args) })
	})
}

func (a *app) withRecord(ctx context.Context, work func(client.Operator) error) error {
	if err := a.startBackgroundServer(ctx); err != nil {
		return err
	}
	return a.withOperator(work)
}

// withoutTimeout removes the client's timeout, for a reply of unlimited length.
func withoutTimeout(o client.Operator) client.Operator {
	o.HTTP.Timeout = 0
	return o
}

// withExportFile calls work with a file, or with stdin for -, and shows progress as it is read.
func (a *app) withExportFile(path, verb string, work func(io.Reader) error) error {
	if path == "-" {
		return a.withProgress(a.Stdin, verb, 0, work)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	var size int64
	if info, err := f.Stat(); err == nil {
		size = info.Size()
	}
	return a.withProgress(f, verb, size, work)
}

func keyFlag(c *cobra.Command) *[]string {
	return c.Flags().StringArray("key", nil,
		"a trusted public `key` from doorsill evidence key, or a file that contains it; repeatable")
}

func parseKeys(given []string) (keys []evidence.Key, err error) {
	for _, text := range given {
		if inFile, err := readText(text); err == nil {
			text = inFile
		} else if !strings.Contains(text, "+") {
			return nil, usageErrorf("--key is neither a key nor a file that contains one: %v", err)
		}
		if strings.Contains(text, "PRIVATE KEY") {
			return nil, usageErrorf("--key was given the private signing key; pass the public key that doorsill evidence key prints")
		}
		for line := range strings.FieldsSeq(text) {
			key, err := evidence.ParseKey(line)
			if err != nil {
				return nil, usageErrorf("--key: %v", err)
			}
			keys = append(keys, key)
		}
	}
	return keys, nil
}
