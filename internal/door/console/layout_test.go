package console_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

var shots = flag.String("shots", "", "a folder for screenshots of every page: wide and narrow, light and dark")

// hostile has markup, a direction override, an invisible character and a terminal escape, and is very long.
var hostile = "<img src=x onerror=alert(1)><script>alert(1)</script> to acme\u202e\u200b\x1b[2J" + strings.Repeat("W", 600)

// populate creates one example of each kind of page, and returns their paths by name.
func (s *fixture) populate() map[string]string {
	ctx, t, pages := s.t.Context(), s.t, map[string]string{"case": "/cases/supplier-4471"}
	Must(s.Admin.PutCase(ctx, "supplier-4471", api.CaseUpdate{Status: "open", Owner: "person:clerk"}))(t)
	Must(s.Admin.PutCase(ctx, "supplier-4471", api.CaseUpdate{Status: "approved", Data: []byte(`{"supplier":"acme","order":"PO-2291"}`)}))(t)
	for id, claim := range map[string][2]string{"delivery-note": {"Warehouse scan", "120"}, "supplier-mail": {"Mail from the supplier", "150"}} {
		Must(s.Admin.AddClaim(ctx, "supplier-4471", api.NewClaim{
			ID: id, Kind: "delivery", Source: claim[0], Content: []byte(`{"order":"PO-2291","units":` + claim[1] + `}`),
			ValidUntil: time.Now().AddDate(0, 1, 0), Purposes: []string{"*"},
		}))(t)
	}
	cited, large := s.payment("INV-2040", 7400, "acme"), s.payment("INV-2041", 5000, "acme")
	cited.Case, cited.Claims, large.Purpose = "supplier-4471", []string{"delivery-note"}, "month-end supplier run"
	text := "Payment terms\n\nPayment is due within 7 days.\nLate payment carries 2% a month.\n\n" +
		"Bank details\n\tSort code 20-00-00\n\tAccount 31926819\n"
	byName := map[string]api.Intent{
		"verified": s.proposeUntil(s.payment("INV-2031", 500, "acme"), api.Verified), "escalated": s.escalatedPayment("INV-2032"),
		"reported": s.escalatedPayment("INV-2033"),
		"undo":     s.proposeUntil(proposal("invoice.reschedule", map[string]any{"invoice": "INV-1004", "due": "2030-03-01"}), api.Verified),
		"waiting":  s.proposeUntil(large, api.AwaitingApproval), "claims": s.proposeUntil(cited, api.AwaitingApproval),
		"moved": s.waitingPayment("INV-2042", 2150), "passkey": s.waitingPayment("INV-2043", 18000),
		"diff": s.proposeUntil(proposal("terms.edit", map[string]any{"invoice": "INV-2040", "text": text}), api.AwaitingApproval),
		"hostile": s.proposeUntil(proposal("note.send",
			map[string]any{"text": hostile, "extra": map[string]any{hostile: []any{1, "two\nlines", nil}}}), api.AwaitingApproval),
	}
	for name, i := range byName {
		pages[name] = "/intents/" + i.ID
	}
	s.ERP.Edit("INV-2042", func(i *treasury.Invoice) { i.Beneficiary = "acme-holdings" })
	Must(s.Admin.Resolve(ctx, byName["reported"].ID, api.Resolution{Outcome: api.Applied, Note: "The bank confirmed it by phone."}))(t)
	Must(s.person("treasurer", "controller").Approve(ctx, byName["diff"].ID,
		api.Opinion{Digest: byName["diff"].Digest, Note: "Agreed with the supplier."}))(t)
	pages["blocked"] = "/intents/" +
		s.Propose(proposal("payment.release", map[string]any{"invoice": "INV-1001", "amount": "900 GBP", "beneficiary": "acme"}), 0).Candidate
	for n := range 12 {
		s.proposeUntil(s.payment(fmt.Sprint("INV-", 2100+n), 120+40*n, "initech"), api.Verified)
	}
	Must(s.Agent.OpenTurn(ctx, "month-end", api.NewTurn{Versions: api.Versions{Model: "scripted-1", Prompt: "7"}}))(t)
	for _, amount := range []string{"900 GBP", "900.00 GBP", "500 GBP"} {
		p := proposal("payment.release", map[string]any{"invoice": "INV-1001", "amount": amount, "beneficiary": "acme"})
		p.Run = "month-end"
		pages["run"] = "/runs/" + s.Propose(p, Patience).Lineage.Run
	}
	child := Must(s.Agent.Delegate(ctx,
		api.NewGrant{Terms: api.Terms{Agent: "agent:checker", Actions: []string{"invoice.read"}, Resources: []string{"invoice:INV-2*"}}}))(t)
	Must(client.Agent{URL: s.URLs.Agent, Token: child.Token}.Delegate(ctx,
		api.NewGrant{Terms: api.Terms{Agent: "agent:httpClient", Uses: new(int64(5))}}))(t)
	Must(s.Admin.Checkpoint(ctx))(t)
	return pages
}

// pageProblems is JavaScript that lists problems of layout, accessibility and escaping.
const pageProblems = `[
	document.documentElement.scrollWidth > document.documentElement.clientWidth && "it is wider than the screen",
	document.querySelectorAll("h1").length != 1 && "it does not have exactly one h1",
	document.querySelector("main img, main script") && "markup was not escaped",
	/[\u202e\u200b\x1b]/.test(document.body.textContent) && "an invisible character was not escaped",
	[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].some(field => !field.labels.length) && "a field has no label",
].filter(Boolean)`

func (b tab) inspect(name, url string) {
	b.t.Helper()
	b.open(url)
	for _, width := range []int64{1280, 375} {
		b.do(chromedp.EmulateViewport(width, 640))
		if found := b.eval(pageProblems); found != "" {
			b.t.Errorf("%s, %d wide: %s", name, width, found)
		}
		for _, scheme := range []string{"light", "dark"} {
			if *shots != "" {
				Must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
					emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}))(b.t)
				picture := Must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))(b.t)
				Check(b.t, os.WriteFile(filepath.Join(*shots, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), picture, 0o600))
			}
		}
	}
}

func TestPagesFitScreenAndEscapeUntrustedText(t *testing.T) {
	t.Parallel()
	b, s := newTab(t), newFixture(t, "")
	b.inspect("signin", s.ConsoleURL())
	b.signIn(s.link(s.person("controller", "controller", "admin"), ""))
	lists := func(prefix string) {
		for _, name := range []string{"inbox", "activity", "runs", "cases", "grants", "actions", "connectors", "overview", "passkeys"} {
			b.inspect(prefix+name, s.ConsoleURL()+"/"+strings.TrimPrefix(name, "inbox"))
		}
	}
	lists("empty-")
	b.inspect("missing", s.ConsoleURL()+"/nowhere")
	byName := s.populate()
	for name, path := range byName {
		b.inspect(name, s.ConsoleURL()+path)
	}
	for name, path := range s.erasedPages() {
		b.inspect("erased-"+name, s.ConsoleURL()+path)
	}
	Must(s.Admin.Halt(t.Context(), api.HaltRequest{Connector: "bank", Note: "The bank is changing its certificates."}))(t)
	lists("crowded-")
	s.Restore()
	b.signIn(s.link(s.Admin, ""))
	b.inspect("restored", s.ConsoleURL()+byName["waiting"])
}
