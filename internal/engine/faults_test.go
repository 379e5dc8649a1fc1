package engine_test

import (
	"context"
	"database/sql"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// stallAfterNextRead delays the first write after the next state read, and cancels the invoice meanwhile.
func (r *rig) stallAfterNextRead() {
	var read, stalled atomic.Bool
	r.beforeCall("erp GET", func(context.Context) *connector.Outcome { read.Store(true); return nil })
	r.locked(func() {
		r.onWrite = func() error {
			if read.Load() && !stalled.Swap(true) {
				r.locked(func() { r.status = "cancelled" })
				time.Sleep(10 * time.Second)
			}
			return nil
		}
	})
}

func TestStaleStateIsReadAgain(t *testing.T) {
	for name, propose := range map[string]func(*rig) string{
		"at the gate":     func(r *rig) string { return r.queue("pay", 1, r.stallAfterNextRead)[0] },
		"at the decision": func(r *rig) string { r.stallAfterNextRead(); return r.admit("pay", "A") },
		"at a claim": func(r *rig) string {
			id, worker := r.admit("ship", "A"), r.worker()
			r.stallAfterNextRead()
			Want(r, "<nil>", Must(r.engine.Claim(r.Context(), engine.Claim{Worker: worker, Wait: 20 * time.Second}))(r))
			return id
		},
		"after a wait for a slot": func(r *rig) string {
			r.beforeCall("bank POST slow", func(context.Context) *connector.Outcome {
				time.Sleep(3 * time.Second)
				r.locked(func() { r.status = "cancelled" })
				return &connector.Outcome{Detail: "timeout"}
			})
			r.admit("refund", "slow 1")
			r.admit("refund", "slow 2")
			return r.admit("pay", "A")
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				id := propose(r)
				r.sleep(time.Minute)
				Want(r, "stopped []", r.state(id), r.paid())
			})
		})
	}
}

func TestSeveralSlowReadsStillPassGate(t *testing.T) {
	const reads = `      a: {connector: erp, get: /a, keep: [status]}
      b: {connector: erp, get: /b, keep: [status]}
      invoice: {`
	withRig(t, func(r *rig) {
		r.queue("pay", 3, func() {
			r.beforeCall("erp GET", func(context.Context) *connector.Outcome { time.Sleep(25 * time.Second); return nil })
		})
		r.sleep(151 * time.Second)
		Want(r, "3", len(r.paid()))
		id := r.admit("ship", "A")
		Want(r, id, r.claim(r.worker()).WorkOrder.Intent)
	}, "      invoice: {", reads)
}

func TestOutcomeWriteIsRetriedThroughDatabaseOutage(t *testing.T) {
	for action, want := range map[string]string{"refund": "reported [A]", "pay": "verified [A]"} {
		t.Run(action, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.beforeCall("bank POST", func(context.Context) *connector.Outcome {
					r.failWrites(90 * time.Second) // which is past the deadline
					r.beforeCall("", hang)
					if action == "pay" { // allow only one readback
						r.beforeCall("bank GET", func(context.Context) *connector.Outcome { r.beforeCall("", hang); return nil })
					}
					return nil
				})
				id := r.admit(action, "A")
				r.sleep(100 * time.Second)
				Want(r, want, r.state(id), r.paid())
			})
		})
	}
}

func TestOutcomeWriteIsRetriedDuringShutdown(t *testing.T) {
	withRig(t, func(r *rig) {
		r.beforeCall("bank POST", func(context.Context) *connector.Outcome { r.failWrites(5 * time.Second); return nil })
		id := r.admit("refund", "A")
		r.engine.Stop(r.Context())
		Want(r, "reported [A]", r.state(id), r.paid())
	})
}

func TestReadbackWriteIsRetriedThroughDatabaseOutage(t *testing.T) {
	withRig(t, func(r *rig) {
		r.delayFirstSend(time.Second)
		id := r.admit("pay", "A")
		r.beforeCall("bank GET", func(context.Context) *connector.Outcome {
			r.failWrites(time.Minute)
			r.beforeCall("", hang)
			return nil
		})
		r.sleep(100 * time.Second)
		Want(r, "verified [A]", r.state(id), r.paid())
	})
}

func TestWorkerReportIsRetriedThroughDatabaseOutage(t *testing.T) {
	withRig(t, func(r *rig) {
		id, worker := r.admit("stamp", "A"), r.worker()
		lease := r.claim(worker)
		r.failWrites(3 * time.Second)
		report := api.Outcome{Lease: lease.Lease, WorkOrderHash: lease.WorkOrderHash, Delivery: api.DeliveryAnswered, Result: []byte(`{"ok": true}`)}
		Must(r.engine.Report(r.Context(), worker, report))(r)
		Want(r, "reported", r.state(id))
	})
}

func (r *rig) exec(query string, args ...any) {
	db := Must(sql.Open("sqlite3", "file:"+r.path))(r)
	Must(db.Exec(query, args...))(r)
	Check(r, db.Close())
}

func TestOutcomeOfLostIntentIsLogged(t *testing.T) {
	for name, loss := range map[string]string{
		"intent":  `DELETE FROM intents`,
		"attempt": `UPDATE intents SET due_at = NULL, body = CAST(json_remove(CAST(body AS TEXT), '$.attempts') AS BLOB)`,
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.beforeCall("bank POST", func(context.Context) *connector.Outcome { time.Sleep(time.Second); return nil })
				id := r.admit("refund", "A")
				r.exec(loss)
				r.sleep(2 * time.Second)
				r.locked(func() {
					log := r.log.String()
					Want(r, "true false", strings.Contains(log, "intent="+id+" attempt=1 outcome=ok"), strings.Contains(log, "panic"))
				})
			})
		})
	}
}

func TestFailingIntentsDoNotBlockOthers(t *testing.T) {
	for name, fault := range map[string]func(*rig){
		"an error": func(r *rig) { r.exec(`UPDATE intents SET body = CAST('[' AS BLOB)`) },
		"a panic": func(r *rig) {
			r.beforeCall("erp GET /invoices/", func(context.Context) *connector.Outcome { panic("bug") })
		},
		"a hang": func(r *rig) { r.beforeCall("erp GET /invoices/", hang) },
	} {
		t.Run(name+" in the scheduler", func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.queue("pay", 20, func() { fault(r); r.admit("refund", "behind") })
				r.sleep(time.Second)
				Want(r, "[behind]", r.paid())
			})
		})
		t.Run(name+" at a claim", func(t *testing.T) {
			withRig(t, func(r *rig) {
				worker, count := r.worker(), 3
				if name == "a hang" {
					count = 260 // more than claimLookAhead
				}
				for n := range count {
					r.propose("ship", n)
				}
				fault(r)
				id, began := r.admit("stamp", "behind"), time.Now()
				Want(r, id+" true", r.claim(worker).WorkOrder.Intent, time.Since(began) < time.Second)
				r.sleep(time.Minute) // for the reads to end
			})
		})
	}
}

func TestHangingReadbacksDoNotBlockOthers(t *testing.T) {
	withRig(t, func(r *rig) {
		r.queue("book", 6, func() { r.beforeCall("erp GET", hang) })
		r.sleep(100 * time.Second) // all have been sent, and their readbacks are due
		var sent atomic.Bool
		r.locked(func() {
			r.onCall = func(ctx context.Context, call string) *connector.Outcome {
				if strings.HasPrefix(call, "erp GET /effects/") {
					return hang(ctx)
				}
				if call == "bank POST A" && !sent.Swap(true) {
					r.locked(func() { r.ledger = append(r.ledger, "A") })
					return &connector.Outcome{Detail: "connection reset"}
				}
				return nil
			}
		})
		r.admit("book", "one")
		r.admit("book", "two")
		id := r.admit("pay", "A")
		r.sleep(time.Second)
		Want(r, "verified 9", r.state(id), len(r.paid()))
	})
}

func TestConcurrencyAndRateLimitApplyAcrossActions(t *testing.T) {
	withRig(t, func(r *rig) {
		var inFlight, peak atomic.Int64
		r.queue("refund", 6, func() {
			for n := range 6 {
				r.admit("book", n)
			}
			r.beforeCall("bank POST", func(context.Context) *connector.Outcome {
				n := inFlight.Add(1)
				r.locked(func() { peak.Store(max(peak.Load(), n)) })
				time.Sleep(3 * time.Second)
				inFlight.Add(-1)
				return nil
			})
		})
		r.sleep(3500 * time.Millisecond)
		Want(r, "1", len(r.paid()))
		r.sleep(20 * time.Second)
		Want(r, "2 12", peak.Load(), len(r.paid()))
	}, "concurrency: 2", "concurrency: 2, rate: 1/s")
}

// An erased task's decision is stored under a hash with the data key, so it cannot be found once that key is lost.
func TestTaskWhoseDecisionIsGoneIsNotFound(t *testing.T) {
	withRig(t, func(r *rig) {
		begin := func(message string) engine.Task {
			return Must(r.engine.BeginTask(r.Context(), engine.Request{Grant: r.grant}, message, "", Do("refund", message)))(r)
		}
		gone := begin("first")
		r.sleep(time.Second)
		r.exec(`DELETE FROM request_keys`)
		kept := begin("second")

		if _, err := r.engine.Task(r.Context(), r.grant, gone.ID); err == nil || !strings.Contains(err.Error(), "there is no task") {
			r.Errorf("got %v, want the task not to be found", err)
		}
		if tasks := Must(r.engine.ListTasks(r.Context(), r.grant, ""))(r); len(tasks) != 1 || tasks[0].ID != kept.ID {
			r.Errorf("got %+v, want only %s", tasks, kept.ID)
		}
	})
}

// panicInWrites makes every write panic until it is called again with false.
func (r *rig) panicInWrites(on bool) {
	r.locked(func() {
		r.onWrite = nil
		if on {
			r.onWrite = func() error { panic("a bug in a transaction") }
		}
	})
}

func TestPanicInBatchReadFailsOnlyTheBatch(t *testing.T) {
	withRig(t, func(r *rig) {
		r.panicInWrites(true)
		_, err := r.engine.ProposeBatch(r.Context(), engine.Request{Grant: r.grant}, []api.Proposal{Do("look", "A")})
		if err == nil || !strings.Contains(err.Error(), "a bug in a transaction") {
			r.Errorf("got %v, want the panic as an error", err)
		}
	}, "  refund:", `  look: {effect: read, input: *input, execute: {connector: erp, get: /invoices}}`+"\n  refund:")
}

func TestPanicInEarlyWriteOfOutcomeDoesNotEndTheProcess(t *testing.T) {
	withRig(t, func(r *rig) {
		r.beforeCall("erp GET /effects/", func(context.Context) *connector.Outcome {
			r.panicInWrites(true)
			time.Sleep(time.Second)
			r.panicInWrites(false)
			return nil
		})
		id := r.admit("book", "A")
		r.sleep(2 * time.Second)
		Want(r, "verified", r.state(id))
	})
}
