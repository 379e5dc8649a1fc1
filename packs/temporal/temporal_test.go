package temporal_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const (
	order  = `"workflow_type":"Order","task_queue":"orders"`
	payout = `"workflow_type":"Order","task_queue":"payouts"` // needs approval
	paid   = `"signal_name":"paid"`
)

func nothing() {}

func field(t *testing.T, result json.RawMessage, name string) any {
	t.Helper()
	var fields map[string]any
	Check(t, json.Unmarshal(result, &fields))
	return fields[name]
}

func TestEachEffectIsVerifiedOnceWithItsReplyCutOff(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.wire.CutAfter("POST ")
	started := s.do("start", order, `"input":[{"items":2}]`)
	Want(t, "verified in_doubt", s.outcome(started))
	s.wire.CutAfter("POST ")
	Want(t, "verified in_doubt", s.outcome(s.do("signal", paid, `"input":["card"]`)))

	again, signalled := s.do("start", `"input":[{"items":2}]`, order), s.do("signal", `"input":["card"]`, paid)
	Want(t, "true true true", again.Intent.ID == started.Intent.ID, again.Duplicate, signalled.Duplicate)
	Want(t, "403 already_done", Outcome(s.do("start", order)))
	run := field(t, again.Intent.Result, "run_id").(string)
	Want(t, run+" 3", field(t, signalled.Intent.Result, "run_id"), field(t, signalled.Intent.Result, "event_id"))
	Want(t, `2 2 [doorsill:start({"items":2}) doorsill:paid("card")]`, s.wire.Cuts(), s.posts.Load(), s.history(run))
}

func TestARequestThatArrivesJustBeforeItsResendCountsOnce(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, args := range [][]string{{"start", order}, {"signal", paid}} {
		first := make(chan func(http.ResponseWriter), 1)
		s.faults <- func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
			first <- forward
			dropped(nothing)(w, nil)
		}
		s.faults <- before(func() {
			late := httptest.NewRecorder()
			(<-first)(late)
			Want(t, "200", late.Code)
		})
		Want(t, "verified in_doubt ok", s.outcome(s.do(args[0], args[1])))
	}
	Want(t, "[doorsill:start() doorsill:paid()]", s.history(""))
}

func TestAStartIsStoppedIfItsIdIsTakenAfterReview(t *testing.T) {
	t.Parallel()
	s := start(t)
	d := s.do("start", payout)
	Want(t, "202 awaiting_approval", Outcome(d))
	s.startAsOther("payouts")
	i := s.Approve(d.Intent)
	Want(t, "stopped state_changed 0 [them:start()]", i.State, i.Reasons[0].Code, s.posts.Load(), s.history(""))
	Want(t, "[{precondition_failed the id is taken by a workflow whose status is running}]", s.do("start", order).Reasons)
}

func TestASignalIsStoppedIfItsRunIsReplacedAfterReview(t *testing.T) {
	t.Parallel()
	s := start(t)
	reviewed := s.startAsOther("payouts")
	d := s.do("signal", paid)
	s.terminate()
	current := s.startAsOther("payouts")
	i := s.Approve(d.Intent)
	Want(t, "stopped state_changed 0", i.State, i.Reasons[0].Code, s.posts.Load())
	Want(t, "{precondition_failed that run is not the current one}", s.do("signal", paid, `"run_id":"`+reviewed+`"`).Reasons[0])

	// New events in the same run do not invalidate an approval.
	d = s.do("signal", paid, `"run_id":"`+current+`"`)
	s.ask("POST", "/signal/note", `{"identity":"them"}`)
	Want(t, "verified", s.Approve(d.Intent).State)
	Want(t, "[them:start()] [them:start() them:note() doorsill:paid()]", s.history(reviewed), s.history(current))
}

func TestTemporalRefusesWhatMovesAfterTheGate(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]func(*site){
		"running": func(s *site) { s.startAsOther("orders") },
		"closed":  func(s *site) { s.startAsOther("orders"); s.terminate() },
	} {
		t.Run("an id that is taken and "+name, func(t *testing.T) {
			s := start(t)
			s.faults <- before(func() { move(s) })
			Want(t, "failed refused [them:start()]", s.outcome(s.do("start", order)), s.history(""))
		})
	}
	t.Run("another run", func(t *testing.T) {
		s := start(t)
		reviewed := s.startAsOther("orders")
		s.faults <- before(func() { s.terminate(); s.startAsOther("orders") })
		Want(t, "failed refused [them:start()] [them:start()]", s.outcome(s.do("signal", paid)), s.history(reviewed), s.history(""))
	})
}

func TestTheWorkflowOfSomeoneElseIsNotTakenForOurs(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.faults <- dropped(func() { s.startAsOther("orders") })
	Want(t, "escalated in_doubt [them:start()]", s.outcome(s.do("start", order)), s.history(""))
}

func TestAStartIsFoundBehindLaterRuns(t *testing.T) {
	t.Parallel()
	t.Run("a reset, with no answer", func(t *testing.T) {
		s := start(t)
		s.faults <- unanswered(func() {
			s.ask("POST", "/signal/note", "{}")
			s.ask("POST", "/reset", `{"workflowTaskFinishEventId":3,"requestId":"reset"}`)
		})
		Want(t, "verified in_doubt", s.outcome(s.do("start", order)))
		ours := field(t, s.do("start", order).Intent.Result, "run_id").(string)
		Want(t, "false doorsill:start()", ours == field(t, s.do("describe").Result, "run_id"), s.history(ours)[0])
	})
	t.Run("another start, with an answer", func(t *testing.T) {
		s := start(t)
		s.faults <- func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
			answer := httptest.NewRecorder()
			forward(answer)
			s.terminate()
			s.startAsOther("orders")
			_, _ = answer.Body.WriteTo(w)
		}
		d := s.do("start", order)
		Want(t, "verified ok [doorsill:start()]", s.outcome(d), s.history(field(t, d.Intent.Result, "run_id").(string)))
	})
}

func TestALostSignalFailsOnceItsRunHasClosed(t *testing.T) {
	t.Parallel()
	s := start(t)
	reviewed := s.startAsOther("orders")
	s.faults <- dropped(func() { s.terminate(); s.startAsOther("orders") })
	Want(t, "failed in_doubt [them:start()] [them:start()]", s.outcome(s.do("signal", paid)), s.history(reviewed), s.history(""))
}

func TestASignalIsFoundInALongHistory(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.startAsOther("orders")
	// This claims to be JSON and is not, so Temporal's shorthand cannot show it.
	const broken = `{"identity":"them","input":[{"metadata":{"encoding":"anNvbi9wbGFpbg=="},"data":"eA=="}]}`
	others := func() {
		for range 45 {
			s.ask("POST", "/signal/paid", broken)
		}
	}
	others()
	s.faults <- unanswered(func() { others(); s.terminate() })
	Want(t, "verified in_doubt", s.outcome(s.do("signal", paid)))
	// The two oldest of the five pages were there before the send.
	Want(t, "1 3", strings.Count(fmt.Sprint(s.history("")), "doorsill:"), s.pages.Load())
}

func TestASignalIsRepeatedOnlyOnPurpose(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.startAsOther("orders")
	first := s.do("signal", paid)
	Want(t, "true", s.do("signal", paid, `"input":[]`).Duplicate)
	args := fmt.Appendf(nil, `{"workflow_id":%q,%s}`, s.id, paid)
	second := s.Propose(api.Proposal{Action: "temporal.workflow.signal", Args: args, RepeatOf: first.Intent.ID}, Patience)
	Want(t, "verified ok [them:start() doorsill:paid() doorsill:paid()]", s.outcome(second), s.history(""))
}

func TestArgumentsArriveAsTheyWereReviewed(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.id += " é?#%2F:"
	// Temporal's shorthand would change each of these.
	const input = `{"items":[]} 0.10000000000000000001 18446744073709551616 null {"_protoMessageType":"x"} {"data":"eA==","metadata":{"encoding":"eA=="}}`
	list := `"input":[` + strings.ReplaceAll(input, " ", ",") + "]"
	Want(t, "verified ok", s.outcome(s.do("start", order, list, `"execution_timeout_seconds":3600`)))
	Want(t, "verified ok", s.outcome(s.do("signal", `"signal_name":"a b?"`, list)))
	Want(t, "[doorsill:start("+input+")3600s doorsill:a b?("+input+")]", s.history(""))

	Want(t, "422 invalid_arguments", Outcome(s.do("signal", `"signal_name":"a/b"`)))
	Want(t, "422 invalid_arguments", Outcome(s.do("signal", paid, `"input":{"items":2}`)))
	for _, s.id = range []string{"orders/7", "..", ""} {
		Want(t, "422 invalid_arguments", Outcome(s.do("start", order)))
	}
	Want(t, "2", s.posts.Load())
}

func TestOnlyTheNamespacesLimitProvesThatNothingHappened(t *testing.T) {
	t.Parallel()
	exhausted := func(w http.ResponseWriter, cause string) {
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, `{"code":8,"details":[{"@type":"type.googleapis.com/temporal.api.errordetails.v1.ResourceExhaustedFailure",
			"cause":"RESOURCE_EXHAUSTED_CAUSE_`+cause+`","scope":"RESOURCE_EXHAUSTED_SCOPE_NAMESPACE"}]}`)
	}
	s := start(t)
	for _, args := range [][]string{{"start", order}, {"signal", paid}} {
		s.faults <- func(w http.ResponseWriter, _ func(http.ResponseWriter)) { exhausted(w, "RPS_LIMIT") }
		s.faults <- func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
			forward(httptest.NewRecorder())
			exhausted(w, "PERSISTENCE_LIMIT")
		}
		Want(t, "verified busy in_doubt", s.outcome(s.do(args[0], args[1])))
	}
	Want(t, "[doorsill:start() doorsill:paid()]", s.history(""))
}

func TestDescribe(t *testing.T) {
	t.Parallel()
	s := start(t)
	Want(t, `{"history_length":0,"run_id":"","status":"not_found","task_queue":"","workflow_type":""}`, string(s.do("describe").Result))
	Want(t, "[{precondition_failed the workflow's status is not_found}]", s.do("signal", paid).Reasons)
	run := s.startAsOther("orders")
	s.terminate()
	result := s.do("describe").Result
	Want(t, run+" terminated Order orders 3 true", field(t, result, "run_id"), field(t, result, "status"), field(t, result, "workflow_type"),
		field(t, result, "task_queue"), field(t, result, "history_length"), field(t, result, "started_at") != nil && field(t, result, "closed_at") != nil)
	Want(t, "403 precondition_failed 403 precondition_failed", Outcome(s.do("signal", paid)), Outcome(s.do("start", order)))
}

func TestAWrongURLIsNotTakenForAMissingWorkflow(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/api/v1/namespaces/other", ""} {
		s := start(t, "/api/v1/namespaces/default", path)
		Want(t, "422 invalid_arguments 422 invalid_arguments 0", Outcome(s.do("describe")), Outcome(s.do("start", order)), s.posts.Load())
	}
}

func TestAForgottenSignalIsFoundBehindLaterEvents(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.LoseHistory(func() {
		Want(t, "verified ok", s.outcome(s.do("start", order)))
		Want(t, "verified ok", s.outcome(s.do("signal", paid)))
	})
	for range 25 {
		s.ask("POST", "/signal/note", `{"identity":"them"}`)
	}
	Want(t, "403 precondition_failed", Outcome(s.do("start", order)))
	Want(t, "escalated in_doubt 2", s.outcome(s.do("signal", paid)), s.posts.Load())

	s.id += "-new"
	Want(t, "verified ok", s.outcome(s.do("start", order)))
	Want(t, "verified ok [doorsill:start() doorsill:paid()]", s.outcome(s.do("signal", paid)), s.history(""))
}
