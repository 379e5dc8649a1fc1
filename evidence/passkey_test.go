package evidence_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure/softkey"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// forge rewrites an export or receipts as the holder of the signing key could, and verifies the result.
func forge(t *testing.T, genuine []byte, change func(*evidence.Event)) (evidence.Report, error) {
	key, l := loadVectors(t).key(t, "old"), newLog()
	var all []evidence.Entry
	var hashes []tlog.Hash
	tree := tlog.HashReaderFunc(func(indexes []int64) (found []tlog.Hash, _ error) {
		for _, n := range indexes {
			found = append(found, hashes[n])
		}
		return found, nil
	})
	for _, entry := range entries(t, string(genuine)) {
		e := st.Must(evidence.ParseEvent(entry.Event))(t)
		e.Source = key.Name()
		change(&e)
		entry.Event = e.Bytes()
		entry = l.add(t, entry)
		all, hashes = append(all, entry), append(hashes, st.Must(tlog.StoredHashes(entry.Position, entry.Event, tree))(t)...)
	}
	var lines []byte
	var seal string
	for _, entry := range all {
		if entry.Proof != nil {
			entry.Proof = st.Must(tlog.ProveRecord(int64(len(all)), entry.Position, tree))(t)
		}
		lines = append(lines, entry.Line()...)
	}
	if all[0].Proof != nil {
		seal = key.note(t, evidence.SealText("intent", sha256.Sum256(lines)))
	}
	lines = append(lines, evidence.LastLine(key.note(t, l.head(t, key.Name()).Text()), seal)...)
	return evidence.Verifier{Keys: []evidence.Key{key.Key}}.Verify(bytes.NewReader(lines))
}

func TestVerifierDetectsForgedPasskeyApprovals(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	keys := []softkey.Authenticator{softkey.New("ES256"), softkey.New("EdDSA")}
	s.Rewrite(strings.Replace(s.release, "count: 2", "count: 2, passkey: true", 1) +
		fmt.Sprintf("passkeys:\n  person:controller-1: %s\n  person:controller-2: [%s]\n", keys[0].Line(), keys[1].Line()))
	st.Must(s.Reload(ctx))(t)
	id := s.propose(st.Pay("large", "a", 900))
	digest := st.Must(s.Admin.Intent(ctx, id))(t).Digest
	st.Want(t, "map[] 404", st.Must(s.Admin.Challenge(ctx, id))(t).RelyingParties, st.Status(s.Admin.Challenge(ctx, "int_none")))
	for n, key := range keys {
		controller := s.Admin
		controller.Token = s.controllers[n]
		_, err := controller.Approve(ctx, id, api.Opinion{Digest: digest})
		st.Want(t, "403 true", st.Status(0, err), strings.Contains(fmt.Sprint(err), "`doorsill console`"))
		st.Want(t, "400", st.Status(controller.Approve(ctx, id, api.Opinion{Digest: digest, Passkey: &api.Assertion{ClientData: strings.Repeat("A", 1367)}})))
		for range 2 - n { // the first approves twice
			c := st.Must(controller.Challenge(ctx, id))(t)
			st.Want(t, "map[localhost:["+key.Credential+"]]", c.RelyingParties)
			i := st.Must(controller.Approve(ctx, id, api.Opinion{Digest: digest, Passkey: key.Assert(c.Challenge)}))(t)
			st.Want(t, strings.Split(key.Line(), ":")[1], i.Review.Approvals[n].Passkey)
		}
	}
	s.waitForState(id, api.Verified)
	export, receipts := s.export(), s.receipts(id)
	given := st.Must(evidence.NewEnvelope(id, entries(t, string(receipts))))(t).Authority.Approvals
	st.Want(t, "3 1 <nil>", len(given), given[1].Passkey.Round, given[1].Passkey.Verify(digest, given[1].By, keys[0].Origin))
	for _, genuine := range [][]byte{export, receipts} {
		r, err := evidence.Verifier{Keys: []evidence.Key{s.key()}}.Verify(bytes.NewReader(genuine))
		st.Want(t, "3 <nil>", r.Passkeys, err)
	}

	const second, lacks = "person:controller-2", "without the approvals"
	signedAs := func(by string, with any) func(*evidence.Event) {
		return func(e *evidence.Event) {
			if e.Type == evidence.ApprovalGiven && e.Data["by"] == by {
				e.Data["passkey"] = with
			}
		}
	}
	stranger, corrupt := softkey.New("ES256"), *given[2].Passkey
	corrupt.Signature = given[0].Passkey.Signature
	for name, c := range map[string]struct {
		change           func(*evidence.Event)
		export, receipts string
	}{
		"nothing changed":        {func(*evidence.Event) {}, "<nil>", "<nil>"},
		"no signature":           {signedAs(second, nil), lacks, lacks},
		"a corrupt signature":    {signedAs(second, corrupt), "not a signature", "not a signature"},
		"another person's":       {signedAs(second, given[0].Passkey), "another challenge", "another challenge"},
		"that of another digest": {signedAs(second, signature(keys[1], "other", second)), "another challenge", "another challenge"},
		"one that was used":      {signedAs(given[0].By, given[0].Passkey), "an earlier one", "an earlier one"},
		"a key that is unlisted": {signedAs(second, signature(stranger, digest, second)), lacks, "<nil>"},
		"the other person's key": {signedAs(second, signature(keys[0], digest, second)), lacks, "<nil>"},
		"another release's gate": {func(e *evidence.Event) {
			if e.Type == evidence.GatePassed {
				e.Data["release"] = "sha256:other"
			}
		}, lacks, "<nil>"},
	} {
		for n, genuine := range [][]byte{export, receipts} {
			r, err := forge(t, genuine, c.change)
			if want := []string{c.export, c.receipts}[n]; !strings.Contains(fmt.Sprint(err), want) || !slices.Contains(passedChecks(r), "signed") || r.Chained != (err == nil) {
				t.Errorf("%s, in file %d: %v with %v, want %s", name, n, err, passedChecks(r), want)
			}
		}
	}
}
