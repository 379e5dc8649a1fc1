package engine_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/connector"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// delayFirstSend makes the first send of A time out. The send takes effect after the given delay, or never if that
// is zero.
func (r *rig) delayFirstSend(by time.Duration) {
	var sent atomic.Bool
	r.beforeCall("bank POST A", func(ctx context.Context) *connector.Outcome {
		if sent.Swap(true) {
			return nil
		}
		if by > 0 {
			time.AfterFunc(by, func() { r.locked(func() { r.ledger = append(r.ledger, "A") }) })
		}
		return hang(ctx)
	})
}

func TestClockStepDoesNotShortenSettleWindow(t *testing.T) {
	for name, fault := range map[string]func(*rig){
		"forward during the send":  func(r *rig) { r.stepClock(time.Hour) },
		"forward during the wait":  func(r *rig) { r.sleep(time.Minute); r.stepClock(time.Hour) },
		"back":                     func(r *rig) { r.stepClock(-time.Hour) },
		"back, then forward":       func(r *rig) { r.stepClock(-time.Hour); r.sleep(time.Minute); r.stepClock(time.Hour) },
		"forward, then back":       func(r *rig) { r.stepClock(time.Hour); r.sleep(time.Minute); r.stepClock(-time.Hour) },
		"forward, then a restart":  func(r *rig) { r.stepClock(time.Hour); r.sleep(time.Minute); r.crash(); r.start() },
		"forward while it is down": func(r *rig) { r.crash(); r.stepClock(time.Hour); r.start() },
	} {
		t.Run(name+", and the request arrives late", func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.delayFirstSend(145 * time.Second)
				id := r.admit("pay", "A")
				fault(r)
				r.sleep(5 * time.Minute)
				Want(r, "verified [A]", r.state(id), r.paid())
			})
		})
		t.Run(name+", and the request is lost", func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.delayFirstSend(0)
				id := r.admit("pay", "A")
				fault(r)
				r.sleep(5 * time.Minute)
				Want(r, "verified [A]", r.state(id), r.paid())
			})
		})
	}
}

func TestForwardClockStepSurvivesRestart(t *testing.T) {
	withRig(t, func(r *rig) {
		r.delayFirstSend(20 * time.Minute)
		id := r.admit("pay", "A")
		r.stepClock(time.Hour)
		r.sleep(time.Minute)
		r.crash()
		r.start()
		r.stepClock(30 * time.Minute)
		r.sleep(30 * time.Minute)
		Want(r, "verified [A]", r.state(id), r.paid())
	}, "settles_within: 2m", "settles_within: 20m, escalate_after: 1h")
}

func TestForwardClockStepDoesNotAllowResolveOrLiftFence(t *testing.T) {
	withRig(t, func(r *rig) {
		r.delayFirstSend(0)
		id := r.admit("pay", "A")
		r.sleep(40 * time.Second)
		r.stepClock(time.Hour)
		_, err := r.engine.Resolve(r.Context(), admin, id, api.Resolution{Outcome: api.NotApplied, Note: "not there"})
		Want(r, "true unknown", err != nil, r.state(id))
		Must(r.engine.Resolve(r.Context(), admin, id, api.Resolution{Outcome: api.Applied, Note: "on its way"}))(r)
		r.admit("refund", "A")
		r.stepClock(time.Minute)
		r.sleep(100 * time.Second)
		Want(r, "[]", r.paid())
		r.sleep(20 * time.Second)
		Want(r, "[A]", r.paid())
	}, "refund: {", `refund: {resource: "invoice:${{ args.text }}", `)
}

func TestForwardClockStepDoesNotExpireLease(t *testing.T) {
	withRig(t, func(r *rig) {
		id := r.admit("stamp", "A")
		lease := r.claim(r.worker())
		r.stepClock(time.Hour)
		r.admit("refund", "wakes the scheduler")
		r.sleep(29 * time.Second)
		Want(r, "30s sending", lease.ExpiresIn, r.state(id))
		r.sleep(3 * time.Second)
		Want(r, "escalated", r.state(id))
	})
}

func TestBackwardClockStepDoesNotExtendDedupesFor(t *testing.T) {
	withRig(t, func(r *rig) {
		r.delayFirstSend(0)
		id := r.admit("pay", "A")
		Must(r.engine.Halt(r.Context(), admin, api.HaltRequest{Connector: "bank"}))(r)
		r.stepClock(-time.Hour)
		r.sleep(6 * time.Minute)
		Must(r.engine.Resume(r.Context(), admin, api.HaltRequest{Connector: "bank"}))(r)
		r.sleep(time.Hour)
		Want(r, "escalated []", r.state(id), r.paid())
	}, "settles_within: 2m", "dedupes_for: 5m")
}

func TestClockStepDoesNotExtendGrantOrApproval(t *testing.T) {
	for name, fault := range map[string]func(*rig){
		"a sleep":         func(r *rig) { r.stepClock(31 * time.Minute) },
		"a backward step": func(r *rig) { r.stepClock(-time.Hour); r.sleep(31 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				controller := api.Person{ID: "person:controller", Roles: []string{"controller"}}
				Must(r.authService().EnrolPerson(r.Context(), admin, controller))(r)
				large := r.propose("pay", "large").Intent
				Must(r.engine.Halt(r.Context(), admin, api.HaltRequest{Connector: "bank"}))(r)
				Must(r.engine.Approve(r.Context(), controller, large.ID, api.Opinion{Digest: large.Digest}))(r)
				r.grant = r.issueGrant(30 * time.Minute)
				fault(r)
				Must(r.engine.Resume(r.Context(), admin, api.HaltRequest{Connector: "bank"}))(r)
				r.sleep(time.Minute)
				Want(r, "403 grant_expired stopped []", Outcome(r.propose("refund", "late")), r.state(large.ID), r.paid())
				r.grant = r.issueGrant(30 * time.Minute)
				r.admit("refund", "new")
				Want(r, "[new]", r.paid())
			}, "settles_within: 2m", "queued_for: 24h")
		})
	}
}

func TestBackwardClockStepKeepsResourceOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		r.beforeCall("bank POST first", func(context.Context) *connector.Outcome { time.Sleep(20 * time.Second); return nil })
		r.admit("refund", "first")
		r.admit("refund", "second")
		r.stepClock(-time.Hour)
		r.admit("stamp", "makes the engine notice the step")
		r.admit("refund", "third")
		r.sleep(25 * time.Second)
		Want(r, "[first second third]", r.paid())
	}, "refund: {", `refund: {resource: "account:1", `)
}
