package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
)

// reader takes the record from the server, or from an export.
type reader struct {
	*app
	path string
	keys *[]string
}

func (a *app) fromFlags(c *cobra.Command) *reader {
	r := &reader{app: a, keys: keyFlag(c)}
	c.Flags().Var(filled{&r.path}, "from", "read an export or receipts in this `file`, and no server")
	return r
}

// each visits every entry. Given an id, a server leaves out those of other intents.
func (r *reader) each(ctx context.Context, id string, visit func(evidence.Entry) error) error {
	keys, err := parseKeys(*r.keys)
	read := func(lines io.Reader) (err error) {
		if keys == nil {
			return evidence.Read(lines, visit)
		}
		_, err = evidence.Verifier{Keys: keys, Visit: visit}.Verify(lines)
		return err
	}
	switch {
	case err != nil:
		return err
	case r.path != "":
		lines, done, err := r.openExport(r.path, "read")
		if err != nil {
			return err
		}
		err = read(lines)
		if done(); err != nil {
			return fmt.Errorf("%s: %w", r.path, err)
		} else if keys == nil {
			r.aside.Line("%s has not been verified; add --key to do that.", r.path)
		}
		return nil
	}
	return r.atRecord(ctx, func(o client.Operator) error {
		open := unhurried(o).Export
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

// story is one intent's envelope, and its entries.
func (r *reader) story(ctx context.Context, id string) (*evidence.Envelope, []evidence.Entry, error) {
	var grants, own []evidence.Entry
	err := r.each(ctx, id, func(entry evidence.Entry) error {
		// An event's keys are in order and its quotes are escaped, so these stand nowhere else.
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
