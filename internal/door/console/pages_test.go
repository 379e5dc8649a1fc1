package console_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// httpClient fetches pages like a browser without JavaScript.
type httpClient struct {
	*http.Client
	t    testing.TB
	base string
}

type page struct {
	*http.Response
	html, text string
}

var tags = regexp.MustCompile(`<[^>]*>`)

func (s *fixture) httpClient(as client.Operator) httpClient {
	r := httpClient{&http.Client{Jar: Must(cookiejar.New(nil))(s.t)}, s.t, s.ConsoleURL()}
	if as.Token != "" {
		Want(s.t, "/", r.post("/signin", "code", s.link(as, "")).Request.URL.Path)
	}
	return r
}

func (r httpClient) send(method, path, site string, fields ...string) page {
	r.t.Helper()
	form := url.Values{}
	for n := 0; n < len(fields); n += 2 {
		form.Set(fields[n], fields[n+1])
	}
	request := Must(http.NewRequest(method, r.base+path, strings.NewReader(form.Encode())))(r.t)
	request.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Sec-Fetch-Site": {site}}
	response, err := r.Do(request)
	Check(r.t, err)
	defer func() { _ = response.Body.Close() }()
	body := string(Must(io.ReadAll(response.Body))(r.t))
	return page{response, body, strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(body, " "))), " ")}
}

func (r httpClient) get(path string) page { return r.send("GET", path, "none") }
func (r httpClient) post(path string, fields ...string) page {
	return r.send("POST", path, "same-origin", fields...)
}

// wantText checks the status, and that the page has each text, or lacks it if it starts with !.
func (p page) wantText(t testing.TB, status int, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if wanted, negated := strings.CutPrefix(text, "!"); strings.Contains(p.text, wanted) == negated {
			t.Errorf("%s: want %q in: %.3000s", p.Request.URL.Path, text, p.text)
		}
	}
	Want(t, http.StatusText(status), http.StatusText(p.StatusCode))
}

func TestApprovalNeedsSameOriginPostWithDigest(t *testing.T) {
	t.Parallel()
	s := newFixture(t, "")
	controller, i := s.person("controller", "controller"), s.waitingPayment("INV-1", 5000)
	r, path := s.httpClient(controller), "/intents/"+i.ID
	r.get(path+"?do=approve&digest="+i.Digest).wantText(t, 200, "Your decision")
	r.post(path+"?do=approve&digest="+i.Digest).wantText(t, 400, "does not say what to do")
	for _, site := range []string{"cross-site", "same-site"} {
		r.send("POST", path, site, "do", "approve", "digest", i.Digest).wantText(t, 403, "another site")
	}
	r.post(path, "do", "approve", "digest", s.waitingPayment("INV-2", 5000).Digest, "note", "Checked <twice>.").wantText(t, 409,
		"not the digest", "Checked <twice>.")
	r.post(path, "do", "approve", "digest", i.Digest, "note", strings.Repeat("é", 4001)).wantText(t, 400, "up to 4000 characters")
	s.httpClient(client.Operator{}).post(path, "do", "approve", "digest", i.Digest).wantText(t, 200, "Sign in", "!acme")
	s.httpClient(s.person("clerk")).post(path, "do", "approve", "digest", i.Digest).wantText(t, 403, "someone else must approve")
	Want(t, "awaiting_approval []", s.state(i.ID), s.paid())

	shown := r.post(path, "do", "approve", "digest", i.Digest)
	Want(t, "verified [INV-1]", s.waitClosed(i.ID), s.paid())
	policy := shown.Header.Get("Content-Security-Policy")
	Want(t, "true true false no-store", strings.Contains(policy, "default-src 'none'"),
		strings.Contains(policy, "frame-ancestors 'none'"), strings.Contains(policy, "unsafe"), shown.Header.Get("Cache-Control"))
	Want(t, "401", r.get("/v0/intents").StatusCode) // a session cookie is not valid for the REST API
}

func TestSignInDoesNotRedirectToOtherSites(t *testing.T) {
	t.Parallel()
	s := newFixture(t, "")
	for next, want := range map[string]string{"/activity?q=a": "/activity", "//example.com": "/", `/\example.com`: "/",
		"https://example.com": "/", "/\t/example.com": "/"} {
		r, link := s.httpClient(client.Operator{}), s.link(s.Admin, "")
		r.get(strings.TrimPrefix(link, r.base)).wantText(t, 200, "Sign in") // as a mail scanner would
		Want(t, r.base+want, strings.TrimSuffix(r.post("/signin", "code", link, "next", next).Request.URL.String(), "?q=a"))
		s.httpClient(client.Operator{}).post("/signin", "code", link).wantText(t, 401, "Not done.")
	}
}

func TestFactShownInReviewIsNotRepeated(t *testing.T) {
	t.Parallel()
	s := newFixture(t, "")
	i := s.proposeUntil(proposal("note.quote", map[string]any{"text": "1\n2\n3\n4\n5\n"}), api.AwaitingApproval)
	s.httpClient(s.Admin).get("/intents/"+i.ID).wantText(t, 200, "5 lines, the same as review.quote")
}

func TestPagesShowRecordedData(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		s := newFixture(t, database)
		pages, r := s.populate(), s.httpClient(s.person("controller", "controller", "operator"))
		r.get(pages["waiting"]).wantText(t, 200, "Proposed: Pay 5000.00 GBP to acme for INV-2041", "person:clerk", "agent:payer",
			"month-end supplier run", "It cannot be undone",
			"invoice read from erp", "still holds", "large-payments", `args.amount > money("1000 GBP")`,
			"50870.00 GBP left of 90000.00 GBP", "It expires", "!The facts have changed")
		r.get(pages["moved"]).wantText(t, 200, `invoice.beneficiary moved from "acme" to "acme-holdings"`, "Stopped", "!still holds")
		r.get(pages["claims"]).wantText(t, 200, "Contradicted by supplier-mail on content.units", "Mail from the supplier", "not cited")
		r.get(pages["diff"]).wantText(t, 200, "2 lines added, 2 lines removed", "-Payment is due within 30 days.",
			"person:treasurer approved", "no readback")
		r.get(pages["hostile"]).wantText(t, 200, `<script>alert(1)</script> to acme \u202e\u200b\x1b [2J`, "Folded: ", "!\u202e")
		r.get(pages["verified"]).wantText(t, 200, "Verified", "the readback saw the effect", "!Proposed:", "!Undo…")
		r.get(pages["reported"]).wantText(t, 200, "Reported, not confirmed", "!Verified")
		r.get(pages["escalated"]).wantText(t, 200, "Did it happen?", "was accepted by the target", "found nothing",
			"Nothing else is sent to this resource")
		r.get(pages["blocked"]).wantText(t, 200, "Nothing was sent.", "amount or beneficiary differs")
		r.get("/overview").wantText(t, 200, "5 Awaiting approval", "1 Escalated", "Admitted 17", "Needs approval 6", "Blocked 3",
			"daily-spend of person:clerk 53020.00 GBP left")
		r.get(pages["run"]).wantText(t, 200, "All that it proposed is settled.", "It was offered, and then denied: precondition failed.",
			"The same as 1.", "The agent was warned.", "Narrower than 2.", "scripted-1 · prompt 7")
		r.post(pages["run"], "do", "stop").wantText(t, 200, "person:controller stopped it")
		r.get("/actions").wantText(t, 200, "conditional: the target refuses it", "signed by a passkey")
		r.get("/connectors").wantText(t, 200, "bank Answering")
		for query, want := range map[string]int{
			"q=invoice:INV-2041": 1, "q=person:treasurer": 1, "q=invoice.*": 1, "state=doubt": 1,
			"state=refused&action=payment.release": 3, "case=supplier-4471": 1,
			"q=" + strings.TrimPrefix(pages["moved"], "/intents/"): 1, "to=2001-01-01": 0, "from=2001-01-01": 26, "q=INV-2041": 0,
		} {
			if got := strings.Count(r.get("/activity?"+query).html, `class="row"`); got != want {
				t.Errorf("%s finds %d, want %d", query, got, want)
			}
		}
		r.get("/activity?q=%00").wantText(t, 400, "bytes of text")
		r.get("/activity?from=yesterday").wantText(t, 400, "Write a day")
		r.get("/intents/%00%ff").wantText(t, 404)
		r.get("/cases/%00%ff").wantText(t, 404)
	})
}

func TestInvalidPasskeyIsReportedOnce(t *testing.T) {
	t.Parallel()
	s := newFixture(t, "")
	shown := s.httpClient(s.Admin).post("/passkeys", "party", "localhost", "credential", "AAAA", "key", "AAAA")
	shown.wantText(t, 400, "its public key is not for ES256")
	Want(t, "1", strings.Count(shown.text, "passkey cannot be used"))
}

func TestUndoHaltResumeAndRevoke(t *testing.T) {
	t.Parallel()
	s := newFixture(t, "")
	r, auditor := s.httpClient(s.person("on-call", "operator")), s.httpClient(s.person("auditor", "auditor"))
	due := func() string { return s.ERP.Invoices()[3].Due }
	moved := "/intents/" + s.proposeUntil(proposal("invoice.reschedule", map[string]any{"invoice": "INV-1004", "due": "2030-03-01"}), api.Verified).ID
	auditor.post(moved, "do", "undo").wantText(t, 403, "!Undo…")
	Want(t, "2030-03-01", due())
	undo := r.post(moved, "do", "undo")
	undo.wantText(t, 200, "Move INV-1004 from 2030-03-01 to 2030-01-31", "Asked by person:on-call")
	for id := strings.TrimPrefix(undo.Request.URL.Path, "/intents/"); s.state(id) != api.Verified; {
		Must(s.Admin.Reconcile(t.Context(), id))(t)
	}
	r.post(moved, "do", "undo")
	Want(t, "2030-01-31 3", due(), s.ERP.Invoices()[3].Version)

	auditor.post("/connectors", "do", "halt", "connector", "*").wantText(t, 403, "!Halt…")
	long := strings.Repeat("é", 1001)
	r.post("/connectors", "do", "halt", "connector", "bank", "note", long).wantText(t, 400, "up to 1000 characters", "!is halted")
	Want(t, "400", Status(s.Admin.Halt(t.Context(), api.HaltRequest{Connector: "bank", Note: long})))
	r.post("/connectors", "do", "halt", "connector", "bank", "note", "Maintenance.").wantText(t, 200,
		"Sending is halted through bank.", "Maintenance.")
	Want(t, "409 halted", Outcome(s.Propose(s.payment("INV-1", 500, "acme"), 0)))
	r.post("/connectors", "do", "resume", "connector", "bank").wantText(t, 200, "!is halted")
	waiting := s.waitingPayment("INV-2", 5000)

	grant := Must(s.Admin.Intent(t.Context(), waiting.ID))(t).Review.Grant
	r.post("/grants", "grant", grant).wantText(t, 403, grant)
	s.httpClient(s.person("clerk")).post("/grants", "grant", grant).wantText(t, 200, "!"+grant)
	Want(t, "stopped []", s.state(waiting.ID), s.paid())
}
