package evidence_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/santhosh-tekuri/jsonschema/v6"
	formats "github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// createIntents creates one intent for each kind of history that leaves a different chain of events, and returns their
// ids by name.
func (s *fixture) createIntents() map[string]string {
	t, ctx := s.t, s.t.Context()
	ids := map[string]string{
		"approved": s.waitForState(s.approve(s.propose(st.Pay("INV-1", "a", 900))), api.Verified), "refused": s.propose(st.Pay("INV-2", "a", 9000)), "read": s.propose(st.Do("look", "a")),
		"erased": s.pay("INV-3"), "compensated": s.pay("INV-4"), "lost": s.pay("lost"), "resent": s.pay("dropped"), "resumed": s.pay("held"),
	}
	s.pay("lost")
	st.Must(s.Admin.Erase(ctx, api.Erasure{ID: ids["erased"]}))(t)
	ids["compensation"] = s.waitForState(st.Must(s.Agent.Compensate(ctx, ids["compensated"], 0))(t).ID, api.Reported)

	worker := s.Worker()
	ids["reopened"] = s.propose(st.Do("ship", "parcel"))
	lease := st.Must(worker.Claim(ctx, api.Claim{}, st.Patience))(t)
	st.Must(s.Admin.Resolve(ctx, s.waitForState(ids["reopened"], api.Escalated), api.Resolution{Outcome: api.NotApplied, Note: "not seen", Force: true}))(t)
	st.Must(worker.Report(ctx, api.Outcome{Lease: lease.Lease, WorkOrderHash: lease.WorkOrderHash, Delivery: api.DeliveryAnswered, Result: []byte(`{"ok":true,"body":{}}`)}))(t)
	s.waitForState(ids["reopened"], api.Escalated)

	ids["restored"] = s.propose(st.Pay("INV-5", "b", 900))
	st.Must(s.Admin.Halt(ctx, api.HaltRequest{}))(t)
	s.approve(ids["restored"])
	s.Restore()
	st.Must(s.Admin.Resume(ctx, api.HaltRequest{}))(t)
	seen := st.Must(s.Admin.Intent(ctx, ids["restored"]))(t)
	st.Must(s.Admin.Resolve(ctx, seen.ID, api.Resolution{Outcome: api.NotApplied, Note: "not seen", Force: true, Revision: seen.Revision}))(t)

	ids["rekeyed"] = s.propose(st.Pay("INV-6", "c", 900))
	st.Must(s.Admin.Halt(ctx, api.HaltRequest{}))(t)
	s.approve(ids["rekeyed"])
	s.Rewrite(strings.Replace(s.release, "resource: account:", "resource: payee:", 1) + "rekey: [pay]\n")
	st.Must(s.Reload(ctx))(t)
	st.Must(s.Admin.Resume(ctx, api.HaltRequest{}))(t)
	s.waitForState(ids["rekeyed"], api.Stopped)
	return ids
}

func TestServerRecordIsVerifiableAndReadable(t *testing.T) {
	t.Parallel()
	s := start(t)
	ids, key := s.createIntents(), s.key()
	kept := st.Must(s.Admin.Checkpoint(t.Context()))(t).Checkpoint
	export := s.export()
	all := entries(t, string(export))
	// head parses a file's checkpoint with an independent library.
	head := func(t *testing.T, lines []byte) *formats.Checkpoint {
		var last struct{ Checkpoint string }
		st.Check(t, json.Unmarshal(lines[bytes.LastIndex(lines, []byte(`{"checkpoint"`)):], &last))
		c, extensions, _, err := formats.ParseCheckpoint([]byte(last.Checkpoint), key.Name(), key)
		if err != nil || len(extensions) > 0 {
			t.Fatal(err, extensions)
		}
		return c
	}

	t.Run("verifies", func(t *testing.T) {
		v := evidence.Verifier{Keys: []evidence.Key{key}, Kept: kept}
		st.Want(t, "[unaltered signed complete chained]", passedChecks(st.Must(v.Verify(bytes.NewReader(export)))(t)))
		for name, id := range ids {
			r, err := v.Verify(bytes.NewReader(s.receipts(id)))
			st.Want(t, name+" <nil> [unaltered signed chained] "+id, name, err, passedChecks(r), r.Subject)
		}
		st.Want(t, "true", bytes.Contains(export, []byte(evidence.IntentRekeyed)))
	})

	t.Run("another library finds the same root and proofs", func(t *testing.T) {
		l, c := newLog(), head(t, export)
		for _, e := range all {
			l.add(t, e)
		}
		st.Want(t, fmt.Sprintf("%d %v", c.Size, c.Hash), l.End(), st.Must(l.GetRootHash(nil))(t))
		for _, id := range ids {
			lines := s.receipts(id)
			c := head(t, lines)
			for _, e := range entries(t, string(lines)) {
				var path [][]byte
				for _, hash := range e.Proof {
					path = append(path, hash[:])
				}
				st.Check(t, proof.VerifyInclusion(rfc6962.DefaultHasher, uint64(e.Position), c.Size, rfc6962.DefaultHasher.HashLeaf(e.Event), path, c.Hash))
				if subject := st.Must(evidence.ParseEvent(e.Event))(t).Subject; subject != id && !strings.HasPrefix(subject, "grant_") {
					t.Errorf("the receipts of %s reveal %s", id, subject)
				}
			}
		}
	})

	t.Run("the CloudEvents SDK reads the export and the feed", func(t *testing.T) {
		parse := func(text []byte) (e cloudevents.Event) {
			st.Check(t, json.Unmarshal(text, &e))
			st.Check(t, e.Validate())
			return e
		}
		feed := st.Must(s.Admin.Feed(t.Context(), client.Page{Limit: len(all)}, 0))(t)
		st.Want(t, fmt.Sprint(len(all)), len(feed.Events))
		for n, text := range feed.Events {
			fed, stored, ours := parse(text), parse(all[n].Event), st.Must(evidence.ParseEvent(all[n].Event))(t)
			st.Want(t, fmt.Sprintf("%018d", n+1), fed.Extensions()["sequence"])
			trace, _ := stored.Extensions()["traceparent"].(string)
			st.Want(t, strings.Join([]string{ours.ID, key.Name(), ours.Subject, ours.Trace, "true"}, " "), stored.ID(), stored.Source(), stored.Subject(), trace, stored.Time().Equal(ours.Time))
			fed.SetExtension("sequence", nil)
			st.Want(t, stored.String(), fed)
		}
	})

	t.Run("envelopes", func(t *testing.T) { checkEnvelopes(t, s, ids, all) })
	t.Run("PROV", func(t *testing.T) { checkProv(t, all, ids["approved"]) })
}

func checkEnvelopes(t *testing.T, s *fixture, ids map[string]string, all []evidence.Entry) {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	st.Check(t, compiler.AddResource("urn:envelope", st.Must(jsonschema.UnmarshalJSON(bytes.NewReader(evidence.EnvelopeSchema)))(t)))
	schema, of := st.Must(compiler.Compile("urn:envelope"))(t), map[string]*evidence.Envelope{}
	for name, want := range map[string]string{
		"approved":     "needs_approval verified 1 []",
		"refused":      "blocked  0 []",
		"read":         "admitted  0 []",
		"erased":       "admitted verified 1 []",
		"compensated":  "admitted verified 1 [compensation]",
		"compensation": "admitted reported 1 []",
		"lost":         "admitted verified 1 []",
		"resent":       "admitted verified 2 [resend]",
		"resumed":      "admitted verified 2 [resume]",
		"reopened":     "admitted escalated 1 [timeout resolution late_report]",
		"restored":     "needs_approval failed 0 [restore resolution]",
		"rekeyed":      "needs_approval stopped 0 []",
	} {
		e := st.Must(evidence.NewEnvelope(ids[name], all))(t)
		document := st.Must(json.Marshal(e))(t)
		st.Check(t, schema.Validate(st.Must(jsonschema.UnmarshalJSON(bytes.NewReader(document)))(t)))
		st.Want(t, string(document), string(st.Must(json.Marshal(st.Must(s.Admin.Envelope(t.Context(), ids[name]))(t)))(t)))
		var steps []string
		for _, step := range e.Recovery {
			if step.Step != "readback" { // the number of readbacks depends on timing
				steps = append(steps, step.Step)
			}
		}
		st.Want(t, name+" "+want, name, e.State.Decision, e.State.State, len(e.Evidence.Attempts), steps)
		st.Want(t, fmt.Sprint(1+min(len(e.Evidence.Attempts), 1)+len(e.Recovery)), len(e.Receipts()))
		of[name] = e
	}

	receipts := of["approved"].Receipts()
	d, effect := receipts[0].Decision, receipts[1].Effect
	who, digest := d.Authority, st.Must(s.Admin.Intent(t.Context(), ids["approved"]))(t).Digest
	st.Want(t, "person:clerk agent:payer [workload:doorsill] [all large] settle invoices "+traceparent, who.Requestor, who.Agent, who.Workloads, who.Rules, d.Context.Purpose, d.Context.Traceparent)
	st.Want(t, `pay {"account":"a","amount":{"currency":"GBP","value":"900.00"},"invoice":"INV-1"} [account:a] `+digest, d.Request.Name, string(d.Request.Args), d.Request.Resources, d.Digest)
	for _, sum := range []string{d.Request.ArgsDigest, d.Request.Release, d.Request.Contract, d.Context.StateHash} {
		st.Want(t, "true", strings.HasPrefix(sum, "sha256:"))
	}
	st.Want(t, "true true true", bytes.Contains(d.Context.Facts, []byte("Café")), bytes.Contains(who.Terms, []byte(who.Grant)), who.ExpiresAt.Sub(d.At) > time.Minute)
	st.Want(t, "2 approved person:controller-2 checked "+digest, len(who.Approvals), who.Approvals[1].Said, who.Approvals[1].By, who.Approvals[1].Note, who.Approvals[1].Digest)
	st.Want(t, `true ok applied {"payment":"pay_1"}`, effect.Key != "" && bytes.Contains(effect.Attempts[0].Request, []byte(effect.Key)), effect.Attempts[0].Claimed.Outcome, effect.Observed.Finding, string(effect.Reference))

	lost, erased, refused := of["lost"].Evidence, of["erased"], of["refused"].State.Reasons
	st.Want(t, "unanswered applied 1", lost.Attempts[0].Claimed.Delivery, lost.Observed.Finding, len(lost.Duplicates))
	st.Want(t, "false false", erased.State.ErasedAt.IsZero(), bytes.Contains(st.Must(json.Marshal(erased))(t), []byte("INV-3")))
	st.Want(t, "true", slices.ContainsFunc(refused, func(r api.Reason) bool { return strings.Contains(r.Message, "huge") }))
	st.Want(t, "true", bytes.Contains(of["read"].Evidence.Reference, []byte("Café")))
	st.Want(t, ids["compensated"]+" "+ids["compensation"], of["compensation"].Identity.Compensates, of["compensated"].Recovery[len(of["compensated"].Recovery)-1].Compensation)

	// While it waited for its capture, the effect was partial.
	held := slices.IndexFunc(of["resumed"].Recovery, func(s evidence.Step) bool { return s.Step == "resume" })
	partial := st.Must(evidence.NewEnvelope(ids["resumed"], all[:of["resumed"].Recovery[held].Position]))(t).Evidence.Partial
	st.Want(t, "pending <nil>", partial.Finding, of["resumed"].Evidence.Partial)
}
