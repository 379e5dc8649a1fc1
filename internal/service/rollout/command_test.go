package rollout_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/version"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestActivationAppliesToEveryReplica(t *testing.T) {
	one, two := startTwo(t)
	first, id := one.report().Rollout.Active, one.push(stricter)
	Want(t, "200 verified true", Outcome(two.pay("a", 200)), two.push(stricter) == id)
	one.activate(id)
	Want(t, "202 awaiting_approval", Outcome(two.pay("b", 200)))
	Want(t, first, two.rollBack().Active)
	Want(t, "200 verified [a c]", Outcome(one.pay("c", 200)), one.Target.Effects())
	wantRefused(one.Admin.RollBack(t.Context(), noNote))(t, 409, "nothing to roll back to")
	Want(t, "[release.activated workload:doorsill release.pushed person:admin release.activated person:admin release.activated person:admin]",
		one.history())
}

func TestConfigFileDoesNotReplaceActivatedRelease(t *testing.T) {
	one, two := startTwo(t)
	id := one.activate(one.push(stricter))
	two.Serve(Release, "2000 GBP", "3000 GBP")
	three := site{one.Replica(), t} // with the old file
	two.Rewrite("version: [")
	Must(two.Reload(t.Context()))(t)
	Check(t, one.Stop(t.Context()))
	Check(t, os.Remove(one.Config.Release))
	one.Server = Must(server.Start(t.Context(), one.Config))(t)
	defer func() { Check(t, one.Stop(t.Context())) }()
	one.Admin.URL, one.Agent.URL = one.URLs.Operator, one.URLs.Agent
	for n, s := range []site{one, two, three} {
		Want(t, id+" 202 awaiting_approval true", s.report().Rollout.Active, Outcome(s.pay(fmt.Sprint(n), 200)),
			strings.Contains(s.log(), "--config does not replace it"))
	}
}

func TestOpenIntentsAcrossActivationAndRollback(t *testing.T) {
	one, two := startTwo(t)
	one.activate(one.push(anyApprover))
	kept, changed, returning := one.pay("kept", 600), one.pay("changed", 600), one.pay("returning", 600)
	one.activate(one.push(anyApprover, []string{"2000 GBP", "9000 GBP"}))
	Want(t, "verified", finalState(two.Approve(kept.Intent)))

	release := one.Target.Hold("bank")
	sent := one.Propose(Pay("sent", "sent", 1), 0)
	for Receive(t, one.Target.Arrived) != "sent" {
	}
	two.activate(two.push(anyApprover, changedRequest, []string{"2000 GBP", "9000 GBP"}))
	release()
	Want(t, "verified", Must(two.Agent.Intent(t.Context(), sent.Intent.ID, Patience))(t).State)
	Want(t, "stopped contract_changed", finalState(one.Approve(changed.Intent)))

	made := one.pay("made", 600)
	one.rollBack()
	Want(t, "stopped contract_changed verified", finalState(two.Approve(made.Intent)), finalState(two.Approve(returning.Intent)))
	Want(t, "true [kept returning sent]", two.pay("sent", 1).Duplicate, one.Target.Effects())
}

func TestActivationAndRollbackRequireRekeyToChangeKeys(t *testing.T) {
	one, two := startTwo(t)
	Want(t, "200 verified", Outcome(one.pay("INV", 1)))
	wantRefused(two.Admin.ActivateRelease(t.Context(), two.push(rekeyed), noNote))(t, 409, "rekey: [pay]")
	id := two.activate(two.push(rekeyed, addSection("rekey: [pay]")))
	Want(t, "403 already_done", Outcome(one.pay("inv", 1)))
	wantRefused(one.Admin.RollBack(t.Context(), noNote))(t, 409, "rekey: [pay]")
	Want(t, id, two.report().Rollout.Active)
	one.activate(one.push(addSection("rekey: [pay]")))
	Want(t, "true", two.pay("INV", 1).Duplicate)
	Want(t, id, two.rollBack().Active)
	Want(t, "403 already_done [INV]", Outcome(one.pay("inv", 1)), one.Target.Effects())
}

func TestServerSecretsAreReadOnlyOnActivation(t *testing.T) {
	s := start(t)
	id := s.push([]string{"Bearer ${{ env.SECRET }}", `'${{ file("bank.token") }}'`}, stricter)
	Want(t, "0", s.try(id, 0).Share)
	wantRefused(s.Admin.ActivateRelease(t.Context(), id, noNote))(t, 409, filepath.Join(s.Config.Data, "bank.token"))
	wantRefused(s.Admin.ActivateRelease(t.Context(), s.push([]string{"env.SECRET", "env.UNSET"}), noNote))(t, 409, "UNSET is not set")
	Want(t, "200 verified", Outcome(s.pay("a", 200)))
	Check(t, os.WriteFile(filepath.Join(s.Config.Data, "bank.token"), []byte("from-the-servers-file\n"), 0o600))
	s.activate(id)
	Want(t, "200 verified false", Outcome(s.pay("b", 1)), strings.Contains(string(s.Dump()), "from-the-servers-file"))
}

func TestReplicaMissingSecretStopsAndCanRollBack(t *testing.T) {
	one, two := startTwo(t)
	Check(t, os.WriteFile(filepath.Join(one.Config.Data, "bank.token"), []byte("only-at-the-first"), 0o600))
	one.activate(one.push([]string{"Bearer ${{ env.SECRET }}", `'${{ file("bank.token") }}'`}))
	Want(t, "503", Status(two.Agent.Propose(t.Context(), Pay("a", "a", 1), client.Options{})))
	two.rollBack()
	Want(t, "200 verified [a]", Outcome(two.pay("a", 1)), one.Target.Effects())
}

func TestPushValidatesInput(t *testing.T) {
	s := start(t)
	const connected = `{"version":1,"connectors":{"bank":{"http":{"url":"https://bank.example.com","headers":{"Authorization":%q}}}}}`
	for files, words := range map[string]string{
		`[]`: "a list of 1 to", `{}`: "a list of 1 to", `[null]`: "files[0]",
		`[{"path":"/etc/doorsill.yaml","document":{"version":1}}]`:                              "files[0]",
		`[{"path":"../doorsill.yaml","document":{"version":1}}]`:                                "files[0]",
		`[{"path":"a","document":{"version":1}},{"path":"./a","document":{}}]`:                  "files[1]",
		`[{"path":"a","document":{"version":1}},{"path":"b","pack":"gitea@1","document":{}}]`:   "files[1]",
		`[{"path":"a","document":{"version":1,"polcy":[]}}]`:                                    `did you mean "policy"`,
		`[{"path":"a","document":7}]`:                                                           "must be a mapping",
		`[{"path":"a","document":` + fmt.Sprintf(connected, "Bearer spelled-out-secret") + `}]`: "contains a credential",
		`[{"path":"a","document":` + fmt.Sprintf(connected, "[redacted]") + `}]`:                "contains a credential",
	} {
		wantRefused(s.Admin.PushRelease(t.Context(), api.Push{Files: []byte(files)}))(t, 400, words)
	}
	wantRefused(s.Admin.PushRelease(t.Context(), newPush(t, Release, "version: 1\nscenarios: 7")))(t, 400, "0.yaml:2")
	Want(t, "1 false", len(Must(s.Admin.Releases(t.Context(), client.Page{}))(t).Releases), strings.Contains(string(s.Dump()), "spelled-out-secret"))
}

func TestReleasePermissions(t *testing.T) {
	s := start(t)
	id, operator, clerk := s.push(stricter), s.person("operator", "operator"), s.person("clerk", "controller")
	wantRefused(operator.PushRelease(t.Context(), newPush(t, Release)))(t, 403, "role admin")
	wantRefused(operator.ActivateRelease(t.Context(), id, noNote))(t, 403, "role admin")
	wantRefused(operator.TryRelease(t.Context(), id, api.NewTrial{}))(t, 403, "role admin")
	wantRefused(operator.RollBack(t.Context(), noNote))(t, 403, "role admin")
	wantRefused(operator.EndTrial(t.Context(), noNote))(t, 403, "role admin")
	wantRefused(operator.Release(t.Context(), "rel_0"))(t, 404, "no release")
	Want(t, "0 403 403 403", Status(operator.Release(t.Context(), id)), Status(clerk.Release(t.Context(), id)),
		Status(clerk.Releases(t.Context(), client.Page{})), Status(clerk.Rollout(t.Context())))
}

func TestPushCanBeDisabled(t *testing.T) {
	s := start(t)
	passkeys := addSection("passkeys: {person:controller: \"pk1:d15427cefbb51cfa:people.example.com:SB2Xv_-VLods4RKV1CH21w:" +
		"MCowBQYDK2VwAyEAq2R7j-UpO7JMzXMN0YHYm_zI9iaNXpMK72_PKDNQPKk\"}")
	early := s.push(stricter)
	for _, closing := range [][]string{passkeys, addSection("deployment: {push: false}")} {
		s.Serve(Release)
		wantRefused(s.Admin.ActivateRelease(t.Context(), s.push(closing), noNote))(t, 409, "takes no pushes")
		s.Serve(editRelease(closing))
		wantRefused(s.Admin.PushRelease(t.Context(), newPush(t, Release)))(t, 409, "takes no pushes")
		wantRefused(s.Admin.ActivateRelease(t.Context(), early, noNote))(t, 409, "takes no pushes")
		wantRefused(s.Admin.RollBack(t.Context(), noNote))(t, 409, "takes no pushes")
	}
	s.Serve(editRelease(passkeys, addSection("deployment: {push: true}")))
	s.activate(early)

	wrapped := Start(t, server.Config{OverrideConnector: func(string, string) connector.Connector { return nil }})
	wantRefused(wrapped.Admin.PushRelease(t.Context(), newPush(t, Release)))(t, 409, "doorsill wrap")
}

func TestManifestVerifiesWithPublicKey(t *testing.T) {
	s := start(t)
	r := Must(s.Admin.Release(t.Context(), s.push(addSection("versions: {model: [b, a], prompt: p7}\nuse: {pack: stripe@1, connector: bank}"))))(t)
	keyOf := func(s *Site) []evidence.Key {
		return []evidence.Key{Must(evidence.ParseKey(Must(s.Admin.VerifierKeys(t.Context()))(t).Keys[0]))(t)}
	}
	m := Must(evidence.OpenManifest(strings.ReplaceAll(r.Signed, "\n", "\r\n"), keyOf(s.Site)))(t)
	Want(t, "map[model:[a b] prompt:[p7]] 71 71 person:admin", m.Versions, len(m.Packs["stripe@1"]), len(m.Contracts["pay"]), m.By)
	Want(t, version.String(), m.Doorsill)
	for cause, check := range map[evidence.Cause]func() (api.Manifest, error){
		evidence.BadSignature: func() (api.Manifest, error) {
			return evidence.OpenManifest(strings.Replace(r.Signed, "p7", "p8", 1), keyOf(s.Site))
		},
		evidence.Foreign: func() (api.Manifest, error) { return evidence.OpenManifest(r.Signed, keyOf(Start(t, server.Config{}))) },
		evidence.Unreadable: func() (api.Manifest, error) {
			return evidence.OpenManifest(Must(s.Admin.Checkpoint(t.Context()))(t).Checkpoint, keyOf(s.Site))
		},
	} {
		_, err := check()
		if fault, is := errors.AsType[*evidence.Fault](err); !is || fault.Cause != cause {
			t.Errorf("got %v, want a fault whose cause is %s", err, cause)
		}
	}
}

func TestUndeclaredVersionIsBlockedAndStoppedAtGate(t *testing.T) {
	s := start(t)
	by := func(model, invoice string, pounds int) api.Decision {
		p := Pay(invoice, invoice, pounds)
		p.Model, p.Prompt = model, "any"
		return s.Propose(p, Patience)
	}
	s.activate(s.push(anyApprover, addSection(`versions: {model: "planner-1*"}`)))
	Want(t, "200 verified 403 version_undeclared 200 verified", Outcome(by("planner-1.5", "a", 1)),
		Outcome(by("planner-2", "b", 1)), Outcome(by("", "c", 1)))
	s.activate(s.push(anyApprover, addSection(`versions: {model: planner-2}`)))
	waiting := by("planner-2", "d", 600)
	s.rollBack()
	Want(t, "stopped version_undeclared [a c]", finalState(s.Approve(waiting.Intent)), s.Target.Effects())
}
