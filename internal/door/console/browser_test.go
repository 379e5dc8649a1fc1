package console_test

import (
	"io"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/testkit/oidctest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestBrowserApproveRejectAndResolve(t *testing.T) {
	t.Parallel()
	b, s := newTab(t), newFixture(t, "")
	b.signIn(s.link(s.person("controller", "controller", "operator"), ""))
	b.waitForText("Nothing waits for your approval.")
	page := func(i api.Intent) string { return s.ConsoleURL() + "/intents/" + i.ID }

	t.Log("it appears by itself, and is approved by keyboard alone")
	first := s.waitingPayment("INV-1", 5000)
	b.waitForText("Pay 5000.00 GBP to acme for INV-1")
	press := func(id string) {
		for presses := 0; b.eval("document.activeElement.id") != id; presses++ {
			b.do(chromedp.KeyEvent(kb.Tab))
			if presses > 40 {
				t.Fatalf("Tab never reaches %s", id)
			}
		}
		b.do(chromedp.KeyEvent(kb.Enter))
	}
	press(first.ID)
	b.waitForText("It cannot be undone")
	press("approve")
	b.waitForText("The system of record showed the effect.")
	Want(t, "[INV-1]", s.paid())

	t.Log("a rejection keeps its note")
	b.open(page(s.waitingPayment("INV-2", 5000)))
	b.fill("#note", "The goods never came.")
	b.click("#reject")
	b.waitForText("rejected it: The goods never came.")

	t.Log("an approval of facts that have changed since the page was shown sends nothing")
	stale, spotted := s.waitingPayment("INV-3", 5000), s.waitingPayment("INV-4", 5000)
	b.open(page(stale))
	for _, invoice := range []string{"INV-3", "INV-4"} {
		s.ERP.Edit(invoice, func(i *treasury.Invoice) { i.Status = "duplicate" })
	}
	b.click("#approve")
	b.waitForText(`status moved from "approved" to "duplicate"`)
	Want(t, "stopped", s.waitClosed(stale.ID))
	b.open(page(spotted))
	b.waitForText(`status moved from "approved" to "duplicate"`)
	Want(t, "stopped", s.state(spotted.ID))

	t.Log("an approval of what has been decided meanwhile is refused")
	late := s.waitingPayment("INV-5", 5000)
	b.open(page(late))
	b.fill("#note", "Looks right.")
	Must(s.Admin.Cancel(t.Context(), late.ID))(t)
	b.click("#approve")
	b.waitForText("is stopped, not waiting for approval")

	t.Log("an outcome in doubt is resolved, and is then not shown as verified")
	doubted := s.escalatedPayment("INV-6")
	b.open(page(doubted))
	Must(chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.ID("read-again"))))(t)
	b.fill("#note", "The bank confirmed it by phone.")
	b.click("#applied")
	b.waitForText("Reported, not confirmed")
	Want(t, "reported 0 [INV-1]", s.state(doubted.ID), b.eval(`document.querySelectorAll(".verified").length`), s.paid())
}

func TestBrowserResolvesUnknownOutcome(t *testing.T) {
	t.Parallel()
	b, s := newTab(t), newFixture(t, "")
	s.release = strings.NewReplacer("timeout: 10s", "timeout: 200ms", "escalate_after: 100ms", "escalate_after: 1h",
		"settles_within: 20s", "settles_within: 1h").Replace(s.release)
	s.reloadWith("")
	s.Bank.InjectFault("INV-1", treasury.NeverArrives)
	id := s.Propose(s.payment("INV-1", 500, "acme"), 0).Intent.ID
	b.signIn(s.link(s.person("on-call", "operator"), id))
	b.waitForText("Outcome unknown")
	b.waitForText("found nothing")
	b.fill("#note", "It is not on the statement.")
	b.click("#not-applied")
	b.waitForText("An attempt may still arrive until")
	Want(t, "unknown It is not on the statement.", s.state(id), b.eval(`document.getElementById("note").value`))
	b.click("#force")
	b.click("#not-applied")
	b.waitForText("It did not happen, and no longer can.")
	Want(t, "failed []", s.state(id), s.paid())
}

func TestBrowserRefreshKeepsFirstRevision(t *testing.T) {
	t.Parallel()
	b, s := newTab(t), newFixture(t, "")
	first := s.lostPayment("INV-1")
	b.signIn(s.link(s.person("on-call", "operator"), first.ID))
	b.waitForText("Did it happen?")
	s.resendUnseen(first)
	b.waitForText("Attempt 2")
	b.waitForText("This has changed since you opened it.")
	b.fill("#note", "It is not on the statement.")
	b.click("#not-applied")
	b.waitForText("has changed since you looked")
	Want(t, "unknown [INV-1]", s.state(first.ID), s.paid())
}

func TestBrowserApprovesWithPasskey(t *testing.T) {
	t.Parallel()
	b, s := newTab(t), newFixture(t, "")
	controller, large := s.person("controller", "controller"), s.waitingPayment("INV-1", 18000)
	b.signIn(s.link(controller, large.ID))
	b.waitForText("the release lists none of yours")
	Must(chromedp.Call(b.ctx, webauthn.Enable, webauthn.EnableParams{}))(t)
	Must(chromedp.Call(b.ctx, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: "ctap2", Transport: "internal", HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}}))(t)
	b.open(s.ConsoleURL() + "/passkeys")
	b.click("#make")
	b.waitForText("It does not count yet.")
	s.reloadWith(b.eval(`document.getElementById("entry").textContent`) + "\n")

	Want(t, "awaiting_approval", Must(controller.Approve(t.Context(), large.ID, api.Opinion{Digest: large.Digest}))(t).State) // a token is not enough
	b.open(s.ConsoleURL() + "/intents/" + large.ID)
	b.click("#approve")
	b.waitForText("signed by the passkey")
	Want(t, "verified [INV-1]", s.waitClosed(large.ID), s.paid())

	export := Must(s.Admin.Export(t.Context()))(t)
	defer func(c io.Closer) { _ = c.Close() }(export)
	verifierKey := Must(evidence.ParseKey(Must(s.Admin.VerifierKeys(t.Context()))(t).Keys[0]))(t)
	report := Must(evidence.Verifier{Keys: []evidence.Key{verifierKey}}.Verify(export))(t)
	Want(t, "1", report.Passkeys)
}

func TestBrowserSignsInAtProvider(t *testing.T) {
	t.Parallel()
	b, s := newTab(t), newFixture(t, "")
	provider := oidctest.Start(t, s.ConsoleURL()+verify.CallbackPath)
	s.reloadWith(provider.Section(s.ConsoleURL()))
	waiting := s.waitingPayment("INV-1", 5000)
	b.open(s.ConsoleURL() + "/intents/" + waiting.ID)
	b.click("a.primary")
	b.fill("#username", oidctest.Username)
	b.fill("#password", oidctest.Password)
	b.click("button[type=submit]")
	b.waitForText("Your decision")
	b.click("#approve")
	Want(t, "verified [INV-1]", s.waitClosed(waiting.ID), s.paid())
	b.waitForText("The system of record showed the effect.")
	b.click(".me summary")
	b.click(".me button")
	b.waitForText("this in a terminal")
	b.open(s.ConsoleURL())
	Want(t, "/signin", b.eval("location.pathname"))
}
