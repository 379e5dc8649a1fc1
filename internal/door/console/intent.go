package console

import (
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/a-h/templ"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/kernel/text"
	"github.com/doorsill/doorsill/internal/service/auth"
)

var intentPath = auth.IntentPath

func (c *Console) inbox(v *request) (templ.Component, error) {
	box, err := c.services.Review.Inbox(v.Context(), v.person, v.cursor())
	return inboxPage(v, box), err
}

func (c *Console) intent(v *request) (templ.Component, error) {
	staleness, err := c.engine.CheckStale(v.Context(), v.person, v.PathValue("id"))
	if err != nil {
		return nil, err
	}
	x, err := c.services.Review.Details(v.Context(), v.person, v.PathValue("id"), staleness)
	if err != nil {
		return nil, err
	}
	if x.Intent == nil {
		return entryPage(v, x), nil
	}
	var challenge *api.Challenge
	if x.Approve && x.NeedsPasskey {
		created, err := c.engine.PasskeyChallenge(v.Context(), v.person, x.ID)
		if err != nil {
			return nil, err
		}
		challenge = &created
	}
	x.Review.Facts = text.DeduplicateReview(api.Review{Notes: x.Review.Notes, Facts: x.Review.Facts}).Facts
	return intentPage(v, x, challenge), nil
}

// The longest notes, in characters, as on the REST routes. A halt's note is shorter because it is sent to agents with
// every paused proposal.
const (
	maxNote     = 4000
	maxHaltNote = 1000
)

// note returns the form's note, with the browser's CRLF line endings converted.
func (v *request) note(limit int) (string, error) {
	note := strings.TrimSpace(strings.ReplaceAll(v.PostFormValue("note"), "\r\n", "\n"))
	if !utf8.ValidString(note) || utf8.RuneCountInString(note) > limit {
		return "", kernel.Invalidf("a note may have up to %d characters of UTF-8", limit)
	}
	return note, nil
}

// decide handles the buttons on an intent's page. It passes on the digest and revision that the page showed.
func (c *Console) decide(v *request) (string, error) {
	ctx, p, id := v.Context(), v.person, v.PathValue("id")
	note, err := v.note(maxNote)
	if err != nil {
		return "", err
	}
	revision := v.PostFormValue("revision")
	opinion := api.Opinion{Digest: v.PostFormValue("digest"), Revision: revision, Note: note}
	switch do := v.PostFormValue("do"); do {
	case "approve":
		err = c.approve(v, id, opinion)
	case "reject":
		_, err = c.engine.Reject(ctx, p, id, opinion)
	case "take-back":
		_, err = c.engine.RevokeApproval(ctx, p, id, revision)
	case "cancel":
		_, err = c.engine.Cancel(ctx, p, id, revision)
	case "read-again":
		_, err = c.engine.Refresh(ctx, p, id)
	case api.Applied, api.NotApplied:
		if note == "" {
			return "", kernel.Invalidf("say in the note how you know")
		}
		resolution := api.Resolution{Outcome: do, Note: note, Force: v.PostFormValue("force") != "", Revision: revision}
		_, err = c.engine.Resolve(ctx, p, id, resolution)
	case "undo":
		return c.undo(v, id, revision)
	default:
		err = kernel.Invalidf("the form does not say what to do")
	}
	return intentPath(id), err
}

func (c *Console) approve(v *request, id string, opinion api.Opinion) error {
	if signed := v.PostFormValue("passkey"); signed != "" {
		if err := canon.Decode([]byte(signed), &opinion.Passkey); err != nil {
			return kernel.Invalidf("the passkey's answer cannot be read")
		}
	}
	i, err := c.engine.Approve(v.Context(), v.person, id, opinion)
	if err == nil && i.State.Void() {
		return kernel.Conflictf("your approval was not recorded, because something that the intent depends on has changed: %s", reasonText(i.Reasons))
	}
	return err
}

func reasonText(reasons []api.Reason) string { return strings.Join(messages(reasons), "; ") }

func messages(reasons []api.Reason) []string {
	return text.Map(reasons, func(r api.Reason) string { return r.Message })
}

func (c *Console) undo(v *request, id, revision string) (string, error) {
	d, err := c.engine.ProposeUndo(v.Context(), v.person, id, revision, c.services.Auth.IssueUndoGrant)
	if err != nil {
		return "", err
	}
	if d.Intent == nil {
		return "", kernel.Conflictf("%s", reasonText(d.Reasons))
	}
	return intentPath(d.Intent.ID), nil
}

func (c *Console) receipts(w http.ResponseWriter, v *request) error {
	lines, err := c.services.Record.Receipts(v.Context(), v.person, v.PathValue("id"))
	if err != nil {
		return err
	}
	download(w, "application/jsonl", lines)
	return nil
}

func (c *Console) envelope(w http.ResponseWriter, v *request) error {
	envelope, err := c.services.Record.Envelope(v.Context(), v.person, v.PathValue("id"))
	if err != nil {
		return err
	}
	download(w, "application/json", canon.Encode(envelope))
	return nil
}

func download(w http.ResponseWriter, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", "attachment")
	_, _ = w.Write(body) // fails only if the browser has disconnected
}
