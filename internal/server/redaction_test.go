package server_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// otherToken is the credential of a connector that none of the wiki's actions uses.
const otherToken = "tok-Qm7Zp2Xc9Lw4Rt8Vb3Ny5Hd1"

func (w *wiki) serveWithOtherConnector(oldnew ...string) {
	other := "connectors:\n  other: {http: {url: \"http://127.0.0.1:1\", headers: {Authorization: token " + otherToken + "}}}\n"
	w.Serve(w.release, append(oldnew, "connectors:\n", other)...)
}

func (w *wiki) wantHidden(text string, replies ...any) {
	w.t.Helper()
	for place, all := range map[string][]byte{
		"the replies": canon.Encode(replies), "the export": w.export(), "the tables": w.Dump(),
	} {
		if bytes.Contains(all, []byte(text)) {
			w.t.Errorf("%s is in %s", text, place)
		}
	}
}

func TestCredentialIsRedactedAcrossConnectors(t *testing.T) {
	t.Parallel()
	pages := map[string]string{
		"whole": "T=" + otherToken, "cut": "T=" + otherToken[4:],
		"changed": "T=" + strings.Replace(otherToken, "-", "_", 1),
	}
	w := startWiki(t, "", pages)
	w.serveWithOtherConnector()
	for n, page := range []string{"whole", "cut", "changed"} {
		before := pages[page]
		read, wiped := w.Propose(onPage("page.read", page), Patience), w.Propose(writePage(page, "gone"), Patience)
		Want(t, `"T=`+redact.Placeholder+`"`, string(read.Result))
		undo := Must(w.Agent.Compensate(t.Context(), wiped.Intent.ID, Patience))(t)
		w.wantPage(page, before, 2*(n+1))
		w.wantHidden(otherToken[4:], read, wiped, undo, Must(w.Admin.Intent(t.Context(), wiped.Intent.ID))(t))
	}
}

func TestServerCredentialIsRedactedInWorkerReport(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{})
	worker, id := s.Worker(), s.Propose(Do("ship", "parcel"), 0).Intent.ID
	lease := Must(worker.Claim(t.Context(), api.Claim{}, Patience))(t)
	Must(worker.Report(t.Context(), api.Outcome{
		Lease: lease.Lease, WorkOrderHash: lease.WorkOrderHash, Delivery: api.DeliveryAnswered,
		Result: canon.Bytes(canon.Object{"ok": true, "body": "as " + Secret}),
	}))(t)
	Want(t, `"as `+redact.Placeholder+`"`, string(Must(s.Agent.Intent(t.Context(), id, Patience))(t).Result))
	Want(t, "false", bytes.Contains(s.Dump(), []byte(Secret)))
}

func TestReadStateRedactsPreviewOfSecret(t *testing.T) {
	t.Parallel()
	w := startWiki(t, "", map[string]string{"env": "T=" + otherToken, "menu": "Soup."})
	w.serveWithOtherConnector()
	preview := func(page, from, to string) api.Snapshot {
		return Must(w.Agent.ReadState(t.Context(), api.StateQuery{
			Action: "page.edit", Args: canon.Bytes(canon.Object{"page": page, "old": from, "new": to}),
		}))(t)
	}
	Want(t, `{"page":{"text":"Soup."},"preview":{"text":"Soap."}}`, string(preview("menu", "u", "a").State))

	spaced := preview("env", "", "~")
	Want(t, `{"page":{"text":"T=[redacted by doorsill]"},"preview":{"text":"[redacted by doorsill]"}}`, string(spaced.State))
	Want(t, "true", bytes.Equal(canon.Encode(spaced), canon.Encode(preview("env", "no match", "x"))))
	w.wantHidden("Q~m~7", spaced)

	edit := api.Proposal{
		Action: "page.edit", Args: canon.Bytes(canon.Object{"page": "env", "old": "T=", "new": "U="}),
		StateHash: spaced.StateHash,
	}
	w.Propose(edit, Patience)
	w.wantPage("env", "U="+otherToken, 1)
}

func TestMultiLineCredentialIsRedactedInDiff(t *testing.T) {
	t.Parallel()
	w := startWiki(t, "", map[string]string{
		"watched": "-----BEGIN KEY-----\nb3Jx9Tq2Wm5Zk8Lp1Vc4Ny7Hd0Fs\nXy9kQ2==\n-----END KEY-----\n",
	})
	w.Serve(w.release, "keep: [text]}\n      login",
		"keep: {text: result.body.text, private_key: result.body.text}}\n      login",
		"sensitive: [state.login]", "sensitive: [state.login, state.page.private_key]",
		`before: "${{ state.page.text }}"`, `diff: "${{ diff(state.page.private_key, args.text) }}"`)
	reviewed := Must(w.Admin.Intent(t.Context(), w.Propose(writePage("watched", "new\n"), 0).Intent.ID))(t)
	var notes struct{ Diff string }
	Check(t, json.Unmarshal(reviewed.Review.Notes, &notes))
	Want(t, "2 true", strings.Count(notes.Diff, "\n-[redacted "), strings.Contains(notes.Diff, "\n+new\n"))
	w.wantHidden("b3Jx9Tq2", reviewed)
	w.wantHidden("Xy9kQ2", reviewed)
}

func TestLiteralPlaceholderDoesNotAllowRedactedOne(t *testing.T) {
	t.Parallel()
	const line = "T=" + redact.Placeholder + "\n"
	w := startWiki(t, "", map[string]string{"key": line + "T=" + Secret + "\n", "env": line + settingsPage})
	for _, p := range []api.Proposal{
		writePage("key", line+line), writePage("key", line), writePage("env", line+line+"PORT=2\n"),
	} {
		Want(t, "invalid_arguments", w.Propose(p, Patience).Reasons[0].Code)
	}
	w.wantPage("key", line+"T="+Secret+"\n", 0)
	Want(t, "200 verified", Outcome(w.Propose(writePage("env", line+"PORT=2\n"), Patience)))
	w.wantPage("env", line+"PORT=2\n", 1)
}

func TestTruncatedSecretIsRedactedInSummary(t *testing.T) {
	t.Parallel()
	w := startWiki(t, "", map[string]string{"env": "T=" + otherToken})
	w.serveWithOtherConnector("    review: {", "    summary: Overwrite ${{ state.page.text.substring(0, 22) }}\n    review: {")
	wiped := w.Propose(writePage("env", "gone"), Patience)
	w.wantPage("env", "gone", 1)
	Want(t, "Overwrite T="+redact.Placeholder, wiped.Intent.Summary)
	w.wantHidden(otherToken[4:20], wiped, Must(w.Admin.Intent(t.Context(), wiped.Intent.ID))(t))
}
