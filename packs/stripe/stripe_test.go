package stripe_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	"github.com/doorsill/doorsill/internal/testkit/parallel"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) {
	parallel.AtLeast(4)
	m.Run()
}

// site serves the documented release in front of a fake Stripe, whose first charge is ch_1 for 500 USD.
type site struct {
	*Site
	*fake
	t    *testing.T
	wire *connectortest.Wire
}

func start(t *testing.T) *site {
	t.Helper()
	f := &fake{
		faults: make(chan func(http.ResponseWriter, func(http.ResponseWriter)), 5), status: "succeeded", keys: map[string]*keyedRequest{},
		charges: []*charge{{ID: "ch_1", Amount: 50000, AmountCaptured: 50000, Currency: "usd", Status: "succeeded", PaymentIntent: "pi_1"}},
	}
	stripe := httptest.NewServer(f.handler())
	t.Cleanup(stripe.Close)
	f.hangUp = stripe.CloseClientConnections
	return serve(t, f, connectortest.Relay(t, stripe.Listener.Addr().String()))
}

func serve(t *testing.T, f *fake, wire *connectortest.Wire, oldnew ...string) *site {
	t.Helper()
	s := &site{Start(t, server.Config{}), f, t, wire}
	s.Serve(Documented(t, "../../docs/packs/stripe.md"), append(oldnew, "https://api.stripe.com", "http://"+wire.Addr, "env.STRIPE_API_KEY", "env.SECRET")...)
	return s
}

func (s *site) do(action, args string) api.Decision {
	s.t.Helper()
	return s.Propose(api.Proposal{Action: "stripe." + action, Args: []byte(args)}, Patience)
}

func refundOf(amount, reference string) api.Proposal {
	return api.Proposal{Action: "stripe.refund.create", Args: fmt.Appendf(nil, `{"charge":"ch_1","amount":%q,"reference":%q}`, amount, reference)}
}

// refund waits until the intent closes or needs a person.
func (s *site) refund(amount, reference string) api.Decision {
	s.t.Helper()
	return s.Propose(refundOf(amount, reference), Patience)
}

// until runs readbacks until holds is true of the intent, and returns its state and the outcome of each attempt.
func (s *site) until(d api.Decision, holds func(api.Intent) bool) string {
	s.t.Helper()
	for limit := time.Now().Add(Patience); ; {
		Must(s.Agent.Reconcile(s.t.Context(), d.Intent.ID))(s.t)
		i := Must(s.Agent.Intent(s.t.Context(), d.Intent.ID, 50*time.Millisecond))(s.t)
		if holds(i) {
			return summarize(&i)
		}
		if time.Now().After(limit) {
			s.t.Fatalf("it is still %s: %v", summarize(&i), i.Reasons)
		}
	}
}

// backdateAttempts makes the first two attempts of every intent a minute older. Otherwise the third would wait for the
// 30 seconds that the server leaves between resends.
func (s *site) backdateAttempts() {
	s.t.Helper()
	Must(s.SQL().ExecContext(s.t.Context(), `UPDATE intents SET body = CAST(json_set(CAST(body AS TEXT),
		'$.attempts[0].back', $1, '$.attempts[1].back', $1) AS BLOB)`, int64(time.Minute)))(s.t)
}

func hasReason(code api.Code) func(api.Intent) bool {
	return func(i api.Intent) bool {
		return slices.ContainsFunc(i.Reasons, func(r api.Reason) bool { return r.Code == code })
	}
}

func closed(i api.Intent) bool { return !i.State.Open() }

func summarize(i *api.Intent) string {
	words := string(i.State)
	for _, attempt := range i.Attempts {
		words += " " + attempt.Outcome
	}
	return words
}

func serverError(w http.ResponseWriter) { fail(w, http.StatusInternalServerError, "api_error", "") }

func TestEqualRefundsAreKeptApartAndARepeatIsJoined(t *testing.T) {
	t.Parallel()
	s := start(t)
	first, second := s.refund("20 USD", "return-1"), s.refund("20 USD", "return-2")
	Want(t, "200 verified 200 verified", Outcome(first), Outcome(second))
	Want(t, `{"refund":"re_1"} {"refund":"re_2"}`, string(first.Intent.Result), string(second.Intent.Result))
	again := s.do("refund.create", `{"reference":"return-1","amount":{"value":20.0,"currency":"USD"},"charge":"ch_1"}`)
	Want(t, "true true", again.Duplicate, again.Intent.ID == first.Intent.ID)
	Want(t, "403 already_done 422 invalid_arguments", Outcome(s.refund("21 USD", "return-1")), Outcome(s.refund("20 USD", "return-1 ")))

	// A server that has never heard of the refund learns of it from Stripe.
	Want(t, "[{precondition_failed the charge already has a refund for this reference}]", serve(t, s.fake, s.wire).refund("20 USD", "return-1").Reasons)
	Want(t, "[return-1:2000:succeeded return-2:2000:succeeded] [200 200]", s.ledger(), s.answered())
}

func TestProposalsThatCrossAtStripeAreEachRefundedOnce(t *testing.T) {
	t.Parallel()
	s := start(t)
	arrived, release := make(chan bool), make(chan bool, 1)
	defer close(release)
	s.faults <- func(w http.ResponseWriter, create func(http.ResponseWriter)) { close(arrived); <-release; create(w) }
	first := s.Propose(refundOf("20 USD", "return-1"), 0)
	Receive(t, arrived)
	again, second := s.Propose(refundOf("20 USD", "return-1"), 0), s.Propose(refundOf("20 USD", "return-2"), 0)
	Want(t, "true 202 queued", again.Intent.ID == first.Intent.ID, Outcome(second))
	release <- true
	Want(t, "verified ok [return-1:2000:succeeded return-2:2000:succeeded]", summarize(s.refund("20 USD", "return-2").Intent), s.ledger())
}

func TestARefundIsVerifiedOnceWithItsReplyCutOff(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.dashboard(2000)
	// Ours is on the second page, and before and after it are others of the same amount.
	s.faults <- func(w http.ResponseWriter, create func(http.ResponseWriter)) {
		create(w)
		s.dashboard(2000)
		for range 100 {
			s.dashboard(1)
		}
	}
	s.wire.CutAfter("POST ")
	d := s.refund("20 USD", "return-1")
	Want(t, `verified in_doubt {"refund":"re_2"} 1 [200] 103`, summarize(d.Intent), string(d.Intent.Result), s.wire.Cuts(), s.answered(), len(s.ledger()))
}

func TestARefundIsStoppedIfItsChargeMovesAfterReview(t *testing.T) {
	t.Parallel()
	s := start(t)
	d := s.refund("200 USD", "return-1")
	Want(t, "202 awaiting_approval Refund 200.00 USD of ch_1 for return-1; 0.00 USD of 500.00 USD is already refunded", Outcome(d), d.Intent.Summary)
	s.with(func() { s.status = "pending" })
	s.dashboard(20000)
	i := s.Approve(d.Intent)
	Want(t, "stopped state_changed true", i.State, i.Reasons[0].Code, strings.Contains(i.Reasons[0].Message, "from 0.00 USD to 200.00 USD"))

	d = s.refund("200 USD", "return-1")
	s.with(func() { s.charges[0].Disputed = true })
	Want(t, "stopped []", s.Approve(d.Intent).State, s.answered())

	s.with(func() { s.charges[0].Disputed, s.status = false, "succeeded" })
	d = s.refund("200 USD", "return-1")
	s.settle(0, "succeeded")
	Want(t, "verified [:20000:succeeded return-1:20000:succeeded]", s.Approve(d.Intent).State, s.ledger())
}

func TestStripeRefusesWhatIsNoLongerLeft(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.faults <- func(w http.ResponseWriter, create func(http.ResponseWriter)) { s.dashboard(49000); create(w) }
	Want(t, "failed refused [:49000:succeeded]", summarize(s.refund("20 USD", "return-1").Intent), s.ledger())
}

func TestAmountsAreInStripesUnits(t *testing.T) {
	t.Parallel()
	s := start(t)
	s = serve(t, s.fake, s.wire, "then: approve", "then: allow")
	// Each charge is 700000 to Stripe.
	for n, c := range []struct{ amount, sent, charged string }{
		{"5.25 USD", "525", "7000.00"}, {"5 JPY", "5", "700000"}, {"5.12 KWD", "5120", "700.000"}, {"5.25 HUF", "525", "7000.00"}, {"5.25 TWD", "525", "7000.00"},
		{"5 ISK", "500", "7000"}, {"5 UGX", "500", "7000"}, {"5 MGA", "5", "700000.00"},
		{"5.25 BGN", "525", "7000.00"}, {"5.25 ANG", "525", "7000.00"}, {"5.25 STD", "525", "7000.00"}, {"5.25 HRK", "525", "7000.00"}, // withdrawn
	} {
		id, code := fmt.Sprint("py_", n), c.amount[len(c.amount)-3:]
		s.with(func() {
			s.charges = append(s.charges, &charge{ID: id, Amount: 700000, AmountCaptured: 700000, Currency: strings.ToLower(code), Status: "succeeded"})
		})
		d := s.do("refund.create", fmt.Sprintf(`{"charge":%q,"amount":%q,"reference":"r"}`, id, c.amount))
		Want(t, "200 verified r:"+c.sent+":succeeded", Outcome(d), s.ledger()[n])
		var read struct {
			Amount   api.Money
			Captured api.Money `json:"amount_captured"`
			Refunded api.Money `json:"amount_refunded"`
			Refunds  []struct{ Amount api.Money }
		}
		Check(t, json.Unmarshal(s.do("charge.get", `{"charge":"`+id+`"}`).Result, &read))
		asked := Must(s.Admin.Intent(t.Context(), d.Intent.ID))(t).Review.Amount
		Want(t, c.charged+" "+c.charged+" true true", read.Amount.Value, read.Captured.Value, read.Refunded == *asked, read.Refunds[0].Amount == *asked)
	}
	Want(t, "[{precondition_failed Stripe takes MGA in whole ariary}]", s.do("refund.create", `{"charge":"py_7","amount":"5.40 MGA","reference":"s"}`).Reasons)
}

func TestWhatCannotBeRefundedIsNotSent(t *testing.T) {
	t.Parallel()
	s := start(t)
	said := func(amount string) string { return s.refund(amount, "return-1").Reasons[0].Message }
	Want(t, "the amount is zero", said("0 USD"))
	Want(t, "the charge is in USD", said("20 EUR"))
	s.dashboard(49000)
	Want(t, "that is more than is left; 500.00 USD is captured, and 490.00 USD is refunded", said("10.01 USD"))
	s.with(func() { s.charges[0].AmountCaptured, s.charges[0].AmountRefunded = 0, 0 })
	Want(t, "that is more than is left; 0.00 USD is captured, and 0.00 USD is refunded", said("1 USD"))
	s.with(func() { s.charges[0].AmountCaptured, s.charges[0].Status = 50000, "pending" })
	Want(t, "the charge's status is pending", said("1 USD"))
	Want(t, "422 invalid_arguments", Outcome(s.do("refund.create", `{"charge":"pi_1","amount":"1 USD","reference":"r"}`)))
	Want(t, "422 invalid_arguments", Outcome(s.do("refund.create", `{"charge":"ch_9","amount":"1 USD","reference":"r"}`)))
	Want(t, "[]", s.answered())
}

func TestARefundThatIsPendingHoldsNoOtherBack(t *testing.T) {
	t.Parallel()
	s := start(t)
	var all []api.Decision
	for n, status := range []string{"pending", "requires_action", "pending"} {
		s.with(func() { s.status = status })
		all = append(all, s.Propose(refundOf("20 USD", fmt.Sprint("return-", n)), 0))
		Want(t, "verifying ok", s.until(all[n], hasReason(api.EffectPending)))
	}
	for n, status := range []string{"succeeded", "canceled", "failed"} {
		s.settle(n, status)
	}
	Want(t, "verified ok failed ok failed ok", s.until(all[0], closed), s.until(all[1], closed), s.until(all[2], closed))
	s.with(func() { s.status = "succeeded" })
	Want(t, "200 verified", Outcome(s.refund("20 USD", "return-2")))
	Want(t, "[return-0:2000:succeeded return-1:2000:canceled return-2:2000:failed return-2:2000:succeeded]", s.ledger())
}

func TestARefundThatTheBankSendsBackIsEscalated(t *testing.T) {
	t.Parallel()
	s := start(t)
	d := s.refund("20 USD", "return-1")
	Want(t, "200 verified", Outcome(d))
	s.settle(0, "failed")
	Want(t, "escalated ok", s.until(d, hasReason(api.EvidenceDisagrees)))
	Want(t, "409 prior_unknown [200]", Outcome(s.refund("20 USD", "return-2")), s.answered())
}

func TestAnEarlierRefundThatBouncesIsEscalatedUntilItSucceeds(t *testing.T) {
	t.Parallel()
	s := start(t)
	first := s.refund("20 USD", "return-1")
	Want(t, "200 verified 200 verified", Outcome(first), Outcome(s.refund("20 USD", "return-2")))
	s.settle(0, "requires_action")
	Want(t, "escalated ok", s.until(first, hasReason(api.EvidenceDisagrees)))
	s.settle(0, "succeeded")
	Want(t, "verified ok [200 200]", s.until(first, closed), s.answered())
}

func TestARefundOfAnotherAmountIsNotVerified(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.faults <- func(w http.ResponseWriter, create func(http.ResponseWriter)) {
		create(w)
		s.with(func() { s.refunds[0].Amount, s.refunds[0].Metadata = 20, nil })
	}
	Want(t, "escalated ok", summarize(s.refund("20 USD", "return-1").Intent))
}

func TestAnErrorMayHideARefund(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]func(http.ResponseWriter){
		"500":     serverError,
		"424":     func(w http.ResponseWriter) { invalid(w, http.StatusFailedDependency, "") },
		"the key": func(w http.ResponseWriter) { fail(w, http.StatusBadRequest, "idempotency_error", "") },
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.faults <- func(w http.ResponseWriter, create func(http.ResponseWriter)) {
				create(httptest.NewRecorder())
				answer(w)
			}
			Want(t, "verified in_doubt [return-1:2000:succeeded]", summarize(s.refund("20 USD", "return-1").Intent), s.ledger())
		})
	}
}

func TestAReplayed500NeverGetsANewKey(t *testing.T) {
	t.Parallel()
	s := start(t)
	later := make(chan func(http.ResponseWriter), 1)
	s.faults <- func(w http.ResponseWriter, create func(http.ResponseWriter)) { later <- create; serverError(w) }
	d := s.Propose(refundOf("20 USD", "return-1"), 0)
	s.until(d, func(i api.Intent) bool { return len(i.Attempts) > 1 && i.Attempts[1].Outcome != "" })
	s.backdateAttempts()
	s.until(d, func(i api.Intent) bool { return len(i.Attempts) > 2 && i.Attempts[2].Outcome != "" })
	Want(t, "[500 500-replayed 500-replayed] [] paused", s.answered()[:3], s.ledger(), s.refund("20 USD", "return-1").Decision)

	Receive(t, later)(httptest.NewRecorder()) // Stripe carries the request forward
	Want(t, "true [return-1:2000:succeeded]", strings.HasPrefix(s.until(d, closed), "verified in_doubt in_doubt in_doubt"), s.ledger())
}

func TestAKeyInFlightIsNoRefusal(t *testing.T) {
	t.Parallel()
	s := start(t)
	release := make(chan bool, 1)
	defer close(release)
	s.faults <- func(w http.ResponseWriter, create func(http.ResponseWriter)) { s.hangUp(); <-release; create(w) }
	d := s.Propose(refundOf("20 USD", "return-1"), 0)
	s.until(d, func(i api.Intent) bool { return len(i.Attempts) > 1 && i.Attempts[1].Outcome != "" })
	release <- true
	Want(t, "true 409 [return-1:2000:succeeded]", strings.HasPrefix(s.until(d, closed), "verified in_doubt in_doubt"), s.answered()[0], s.ledger())
}

func TestARateLimitIsWaitedOut(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.with(func() { s.limited = 1 })
	Want(t, "verified busy ok [429 200] [return-1:2000:succeeded]", summarize(s.refund("20 USD", "return-1").Intent), s.answered(), s.ledger())
}

func TestOptionsReachStripe(t *testing.T) {
	t.Parallel()
	s := start(t)
	d := s.do("refund.create", `{"charge":"ch_1","amount":"1 USD","reference":"é&amount=9","reason":"duplicate","reverse_transfer":true,"refund_application_fee":false}`)
	Want(t, "200 verified", Outcome(d))
	s.with(func() {
		form := s.refunds[0].form
		form.Del("metadata[doorsill_key]")
		Want(t, "map[amount:[100] charge:[ch_1] metadata[doorsill_reference]:[é&amount=9] reason:[duplicate] refund_application_fee:[false] reverse_transfer:[true]]", form)
	})
}

func TestReads(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.with(func() {
		s.charges[0].Customer = new("cus_1")
		s.charges = append(s.charges, &charge{ID: "ch_2", Status: "failed", PaymentIntent: "pi_1"}, &charge{ID: "ch_3", PaymentIntent: "pi_2"})
	})
	Want(t, `{"charges":[{"id":"ch_2","status":"failed"},{"id":"ch_1","status":"succeeded"}]}`, string(s.do("charge.list", `{"payment_intent":"pi_1"}`).Result))
	s.dashboard(100)
	s.settle(0, "failed")
	s.refund("20 USD", "return-1")
	usd := func(value string) string { return `{"currency":"USD","value":"` + value + `"}` }
	Want(t, `{"amount":`+usd("500.00")+`,"amount_captured":`+usd("500.00")+`,"amount_refunded":`+usd("20.00")+
		`,"customer":"cus_1","description":null,"disputed":false,"livemode":false,"payment_intent":"pi_1","refunds":[`+
		`{"amount":`+usd("20.00")+`,"id":"re_2","reference":"return-1","status":"succeeded"},`+
		`{"amount":`+usd("1.00")+`,"failure_reason":"declined","id":"re_1","status":"failed"}],"status":"succeeded"}`,
		string(s.do("charge.get", `{"charge":"ch_1"}`).Result))
}
