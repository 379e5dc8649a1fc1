package compat

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// century is the lifetime of every grant, claim and approval, so that nothing in a fixture expires.
const century = 36500 * 24 * time.Hour

// populate fills a new database. It leaves an intent in every state, named after that state.
func (s *site) populate() {
	s.enrol()
	s.openCase()
	s.closeIntents()
	s.pushRelease()
	s.leaveIntentsOpen()
	for _, state := range api.States() {
		s.awaitState(string(state), state)
	}
}

func (s *site) enrol() {
	t, ctx := s.t, s.t.Context()
	for _, name := range []string{"controller", "treasurer"} {
		s.Tokens[name] = Must(s.admin.EnrolPerson(ctx, api.Person{ID: "person:" + name, Roles: []string{"controller"}}))(t).Token
	}
	s.Tokens["courier"] = Must(s.admin.EnrolWorker(ctx, api.Worker{ID: "workload:courier", Connectors: []string{"courier"}}))(t).Token
	terms := api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"*"}}
	s.Tokens["payer"] = Must(s.admin.IssueGrant(ctx, api.NewGrant{Terms: terms, TTL: api.Duration(century)}))(t).Token
	once := api.Terms{Agent: "agent:once", Actions: []string{"pay"}, Uses: new(int64(1)), MaxAmount: &api.Money{Currency: "GBP", Value: "200.00"}}
	s.Tokens["once"] = Must(s.agent("payer").Delegate(ctx, api.NewGrant{Terms: once}))(t).Token
	revoked := Must(s.agent("payer").Delegate(ctx, api.NewGrant{Terms: api.Terms{Agent: "agent:revoked"}}))(t)
	s.Tokens["revoked"] = revoked.Token
	Must(s.admin.RevokeGrant(ctx, revoked.ID))(t)
}

func (s *site) openCase() {
	t, ctx := s.t, s.t.Context()
	for _, status := range []string{"open", "approved"} {
		Must(s.admin.PutCase(ctx, "case-1", api.CaseUpdate{Status: status, Owner: "person:clerk", Data: []byte(`{"order": 9007199254740993}`)}))(t)
	}
	claim := api.NewClaim{ID: "terms-1", Kind: "terms", Source: "the contract", Content: []byte(`{"most": "100 GBP"}`), ValidUntil: time.Now().Add(century), Purposes: []string{"purchase"}}
	Must(s.admin.AddClaim(ctx, "case-1", claim))(t)
	claim.ID, claim.Supersedes, claim.Content = "terms-2", "terms-1", []byte(`{"most": "5000 GBP"}`)
	Must(s.admin.AddClaim(ctx, "case-1", claim))(t)
}

func citing(claim string, p api.Proposal) api.Proposal {
	p.Case, p.CaseVersion, p.Claims, p.Purpose = "case-1", 2, []string{claim}, "purchase"
	return p
}

func inRun(p api.Proposal) api.Proposal {
	p.Run, p.Model = "month-end", "planner-2"
	return p
}

func (s *site) closeIntents() {
	t, ctx := s.t, s.t.Context()
	Must(s.agent("payer").OpenTurn(ctx, "month-end", api.NewTurn{}))(t)
	Want(t, "admitted", s.propose("payer", inRun(api.Proposal{Action: "look", Args: []byte(`{"invoice": "verified"}`)})).Decision)
	Want(t, "blocked", s.propose("payer", inRun(pay("malformed", "-1"))).Decision)
	s.begin("verified", "payer", inRun(citing("terms-2", pay("verified", "100"))))
	s.awaitState("verified", api.Verified)
	s.begin("failed", "payer", pay("failed", "100"))
	s.awaitState("failed", api.Failed)
	s.begin("reported", "payer", Do("note", "reported"))
	s.awaitState("reported", api.Reported)
	s.begin("stopped", "payer", pay("stopped", "1500"))
	Must(s.person("controller").Reject(ctx, s.Intents["stopped"], api.Opinion{Digest: s.intent("stopped").Digest, Note: "not ours"}))(t)
	s.begin("erased", "once", pay("erased", "100"))
	s.awaitState("erased", api.Verified)
	s.doorsill("evidence", "erase", s.Intents["erased"], "--yes")
}

// pushRelease lowers the amount that needs approval. doorsill.yaml is unchanged, so only the database has this release.
func (s *site) pushRelease() {
	write(s.t, s.path("pushed.yaml"), edited(s.t, read(s.t, s.path("doorsill.yaml")), `"1000 GBP"`, `"500 GBP"`))
	s.doorsill("release", "activate", strings.TrimSpace(string(s.doorsill("release", "push", "--config", s.path("pushed.yaml"), "--note", "approve above 500"))))
}

func (s *site) leaveIntentsOpen() {
	t, ctx := s.t, s.t.Context()
	for _, name := range []string{"verifying", "unknown", "escalated"} {
		s.begin(name, "payer", pay(name, "100"))
	}
	s.awaitState("verifying", api.Verifying, api.EffectPending)
	s.awaitState("unknown", api.Unknown)
	s.awaitState("escalated", api.Escalated)

	s.begin("sending", "payer", api.Proposal{Action: "ship", Args: []byte(`{"parcel": "sending"}`)})
	lease := Must(s.courier().Claim(ctx, api.Claim{}, 20*time.Second))(t)
	s.bank.enter(entry{Key: lease.WorkOrder.Key, Name: "sending"})
	s.Unreported = api.Outcome{Lease: lease.Lease, WorkOrderHash: lease.WorkOrderHash, Delivery: api.DeliveryAnswered, Result: []byte(`{"ok": true}`)}

	s.begin("awaiting_approval", "payer", pay("awaiting_approval", "3000"))
	s.approve("awaiting_approval", "controller") // one of two
	advance := api.NewAdvance{Action: "pay", Args: pay("foreseen", "600").Args, Requestor: "person:clerk", Expires: api.Duration(century)}
	Must(s.person("controller").ApproveInAdvance(ctx, advance))(t)

	s.begin("queued", "payer", citing("terms-2", pay("queued", "2000")))
	Must(s.admin.Halt(ctx, api.HaltRequest{Connector: "bank", Note: "for the upgrade"}))(t)
	s.approve("queued", "controller")
	s.awaitState("queued", api.Queued, api.Halted)
}

// saveNotes saves the replies, the export and the ledger that a later version is checked against.
func (s *site) saveNotes() {
	t := s.t
	paths := []string{
		"intents", "search", "grants", "people", "approvals", "cases", "cases/case-1", "cases/case-1/history",
		"runs", "runs/" + s.intent("verified").Review.Run, "releases", "rollout", "halts", "evidence/keys",
	}
	for _, id := range s.Intents {
		paths = append(paths, "intents/"+id, "intents/"+id+"/events")
	}
	for _, r := range Must(s.admin.Releases(t.Context(), client.Page{}))(t).Releases {
		paths = append(paths, "releases/"+r.Manifest.ID)
	}
	for _, path := range paths {
		s.Replies["/v0/"+path] = s.get("/v0/" + path)
	}
	write(t, s.path("doorsill.pub"), s.doorsill("evidence", "key"))
	write(t, s.path("checkpoint.txt"), s.doorsill("evidence", "checkpoint"))
	write(t, s.path("record.jsonl"), s.doorsill("evidence", "export"))
	s.Ledger, s.Replayed = s.bank.entries(), audit(t, s.folder, "record.jsonl")
	write(t, s.path("notes.json"), Must(json.Marshal(s.notes))(t))
}
