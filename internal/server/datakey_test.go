package server_test

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"path/filepath"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/store"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// restart restarts the server with the same release and different keys.
func (w *wiki) restart(keys signing.Keys) {
	t := w.t
	Check(t, w.Stop(t.Context()))
	Check(t, server.WriteKeys(w.Config.SigningKey, keys))
	w.Server = Must(server.Start(t.Context(), w.Config))(t)
	w.Admin.URL, w.Agent.URL = w.URLs.Operator, w.URLs.Agent
}

func TestStoredSecretsSurviveSigningKeyRotation(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		w := startWiki(t, database, map[string]string{"watched": settingsPage})
		waiting := w.Propose(writePage("watched", "new"), 0).Intent
		both := Must(server.ReadKeys(w.Config.SigningKey))(t).Rotated()
		w.restart(both)
		Must(w.Admin.Checkpoint(t.Context()))(t)
		w.restart(both[:1])
		Want(t, "verified", w.approve(waiting).State)
		w.wantPage("watched", "new", 1)
		undo := Must(w.Agent.Compensate(t.Context(), waiting.ID, 0))(t)
		Want(t, "verified", w.approve(&undo).State)
		w.wantPage("watched", settingsPage, 2)
		w.wantNoSecret()
	})
}

func TestLostKeyKeepsDuplicatesAndBudgetsAndSendsNoPlaceholder(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		w := startWiki(t, database, map[string]string{"env": settingsPage})
		wiped := w.Propose(writePage("env", "oops"), Patience).Intent
		stamped := w.Propose(onPage("page.stamp", "deed"), Patience).Intent
		Check(t, w.Stop(t.Context()))

		keys := signing.Keys(nil).Rotated()
		db := Must(store.Open(t.Context(), cmp.Or(database, filepath.Join(w.Config.Data, server.DatabaseFile))))(t)
		_, err := keys.Unlock(t.Context(), db, false)
		Want(t, signing.ErrUnknownKeys.Error(), err)
		Check(t, keys.Register(t.Context(), db, true))
		Want(t, "true", Must(keys.Unlock(t.Context(), db, true))(t))
		Check(t, db.Close())
		w.restart(keys)

		_, err = w.Agent.Compensate(t.Context(), wiped.ID, Patience)
		Want(t, "true", err != nil)
		Want(t, stamped.ID, w.Propose(onPage("page.stamp", "deed"), Patience).Intent.ID)
		Want(t, "budget_exhausted", w.Propose(onPage("page.stamp", "another"), Patience).Reasons[0].Code)
		w.wantPage("env", "oops", 2)
	})
}

func TestErasureRemovesGuessableDigests(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		w := startWiki(t, database, map[string]string{})
		p := onPage("page.stamp", "1234")
		p.Run, p.Traceparent = "r", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
		first := Must(w.Agent.Propose(t.Context(), p, client.Options{IdempotencyKey: "stamp-1234", Wait: Patience}))(t)

		lookup := func(kind, name string) string {
			sum := sha256.Sum256([]byte("doorsill/v1/" + kind + "\n" + name))
			return base64.RawURLEncoding.EncodeToString(sum[:18])
		}
		args := canon.Digest("args", canon.Object{"page": "1234"})
		consequence := canon.Digest("consequence", canon.Object{"consequence": "page.stamp", "identity": []string{"1234"}})
		untilErased := []string{args, consequence, lookup("resource", "page:1234"), lookup("key", "stamp-1234")}
		before := w.Dump()
		for _, digest := range untilErased {
			Want(t, digest+" true", digest,
				bytes.Contains(before, []byte(digest))) // proves that the digests are computed correctly
		}
		Must(w.Admin.Erase(t.Context(), api.Erasure{ID: first.Intent.ID}))(t)
		after := w.Dump()
		for _, digest := range append(untilErased, lookup("fence", "page:1234"), canon.Digest("meter",
			[]any{"stamps", "1234", ""}), canon.Digest("equivalence", []string{consequence, args})) {
			Want(t, digest+" false", digest, bytes.Contains(after, []byte(digest)))
		}

		found := Must(w.Admin.Search(t.Context(), api.Search{Trace: "0af7651916cd43dd8448eb211c80319c"}, client.Page{}))(t)
		Want(t, "1", len(found.Stories))
		Want(t, first.Candidate, Must(w.Agent.Propose(t.Context(), p,
			client.Options{IdempotencyKey: "stamp-1234"}))(t).Candidate)
		Want(t, first.Intent.ID, w.Propose(p, Patience).Intent.ID)
		w.wantPage("1234", "stamped", 1)
	})
}
