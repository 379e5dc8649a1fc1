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

func (c *Console) inbox(v *visit) (templ.Component, error) {
	box, err := c.Review.Inbox(v.Context(), v.person, v.cursor())
	return inboxPage(v, box), err
}

func (c *Console) intent(v *visit) (templ.Component, error) {
	look, err := c.Admitter.CheckStale(v.Context(), v.person, v.PathValue("id"))
	if err != nil {
		return nil, err
	}
	x, err := c.Review.Details(v.Context(), v.person, v.PathValue("id"), look)
	if err != nil {
		return nil, err
	} else if x.Intent == nil {
		return storyPage(v, x), nil
	}
	var signing *api.Challenge
	if x.Approve && x.NeedsPasskey {
		challenge, err := c.Admitter.PasskeyChallenge(v.Context(), v.person, x.ID)
		if err != nil {
			return nil, err
		}
		signing = &challenge
	}
	x.Review.Facts = text.DeduplicateReview(api.Review{Notes: x.Review.Notes, Facts: x.Review.Facts}).Facts
	return intentPage(v, x, signing), nil
}

// The most characters of a note, as the REST routes have them. Agents are given that of a halt with each pause.
const (
	maxNote     = 4000
	maxHaltNote = 1000
)

// note is what a person has written for the record. A browser sends each line end as CRLF.
func (v *visit) note(most int) (string, error) {
	note := strings.TrimSpace(strings.ReplaceAll(v.PostFormValue("note"), "\r\n", "\n"))
	if !utf8.ValidString(note) || utf8.RuneCountInString(note) > most {
		return "", kernel.Invalidf("a note may have up to %d characters of UTF-8", most)
	}
	return note, nil
}

// decide does what the button says, for the digest and the revision that were on the page.
func (c *Console) decide(v *visit) (string, error) {
	ctx, a, p, id := v.Context(), c.Admitter, v.person, v.PathValue("id")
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
		_, err = a.Reject(ctx, p, id, opinion)
	case "take-back":
		_, err = a.RevokeApproval(ctx, p, id, revision)
	case "cancel":
		_, err = a.Cancel(ctx, p, id, revision)
	case "read-again":
		_, err = a.Refresh(ctx, p, id)
	case api.Applied, api.NotApplied:
		if note == "" {
			return "", kernel.Invalidf("say in the note how you know")
		}
		_, err = a.Resolve(ctx, p, id, api.Resolution{Outcome: do, Note: note, Force: v.PostFormValue("force") != "", Revision: revision})
	case "undo":
		return c.undo(v, id, revision)
	default:
		err = kernel.Invalidf("the form does not say what to do")
	}
	return intentPath(id), err
}

func (c *Console) approve(v *visit, id string, opinion api.Opinion) error {
	if signed := v.PostFormValue("passkey"); signed != "" {
		if err := canon.Decode([]byte(signed), &opinion.Passkey); err != nil {
			return kernel.Invalidf("the passkey's answer cannot be read")
		}
	}
	i, err := c.Admitter.Approve(v.Context(), v.person, id, opinion)
	if err == nil && i.State.Void() {
		return kernel.Conflictf("your approval was not recorded, because what it rested on has changed: %s", reasonText(i.Reasons))
	}
	return err
}

func reasonText(reasons []api.Reason) string { return strings.Join(messages(reasons), "; ") }

func messages(reasons []api.Reason) []string {
	return text.Map(reasons, func(r api.Reason) string { return r.Message })
}

func (c *Console) undo(v *visit, id, revision string) (string, error) {
	d, err := c.Admitter.ProposeUndo(v.Context(), v.person, id, revision, c.Auth.IssueUndoGrant)
	if err != nil {
		return "", err
	} else if d.Intent == nil {
		return "", kernel.Conflictf("%s", reasonText(d.Reasons))
	}
	return intentPath(d.Intent.ID), nil
}

func (c *Console) receipts(w http.ResponseWriter, v *visit) error {
	lines, err := c.Record.Receipts(v.Context(), v.person, v.PathValue("id"))
	return download(w, "application/jsonl", lines, err)
}

func (c *Console) envelope(w http.ResponseWriter, v *visit) error {
	envelope, err := c.Record.Envelope(v.Context(), v.person, v.PathValue("id"))
	return download(w, "application/json", canon.Encode(envelope), err)
}

func download(w http.ResponseWriter, kind string, body []byte, err error) error {
	if err == nil {
		w.Header().Set("Content-Type", kind)
		w.Header().Set("Content-Disposition", "attachment")
		_, _ = w.Write(body) // the browser has gone
	}
	return err
}
