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

// delayFirstSend has the first send of A get no answer, and take effect after some time, or never if that is zero.
func (r *rig) delayFirstSend(by time.Duration) {
	var sent atomic.Bool
	r.on("bank POST A", func(ctx context.Context) *connector.Outcome {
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
		"forward during the send":  func(r *rig) { r.step(time.Hour) },
		"forward during the wait":  func(r *rig) { r.pass(time.Minute); r.step(time.Hour) },
		"back":                     func(r *rig) { r.step(-time.Hour) },
		"back, then forward":       func(r *rig) { r.step(-time.Hour); r.pass(time.Minute); r.step(time.Hour) },
		"forward, then back":       func(r *rig) { r.step(time.Hour); r.pass(time.Minute); r.step(-time.Hour) },
		"forward, then a restart":  func(r *rig) { r.step(time.Hour); r.pass(time.Minute); r.kill(); r.start() },
		"forward while it is down": func(r *rig) { r.kill(); r.step(time.Hour); r.start() },
	} {
		t.Run(name+", and the request arrives late", func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.delayFirstSend(145 * time.Second)
				id := r.begin("pay", "A")
				fault(r)
				r.pass(5 * time.Minute)
				Want(r, "verified [A]", r.state(id), r.paid())
			})
		})
		t.Run(name+", and the request is lost", func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.delayFirstSend(0)
				id := r.begin("pay", "A")
				fault(r)
				r.pass(5 * time.Minute)
				Want(r, "verified [A]", r.state(id), r.paid())
			})
		})
	}
}

func TestForwardClockStepSurvivesRestart(t *testing.T) {
	withRig(t, func(r *rig) {
		r.delayFirstSend(20 * time.Minute)
		id := r.begin("pay", "A")
		r.step(time.Hour)
		r.pass(time.Minute)
		r.kill()
		r.start()
		r.step(30 * time.Minute)
		r.pass(30 * time.Minute)
		Want(r, "verified [A]", r.state(id), r.paid())
	}, "settles_within: 2m", "settles_within: 20m, escalate_after: 1h")
}

func TestForwardClockStepDoesNotAllowResolveOrLiftFence(t *testing.T) {
	withRig(t, func(r *rig) {
		r.delayFirstSend(0)
		id := r.begin("pay", "A")
		r.pass(40 * time.Second)
		r.step(time.Hour)
		_, err := r.Resolve(r.Context(), admin, id, api.Resolution{Outcome: api.NotApplied, Note: "not there"})
		Want(r, "true unknown", err != nil, r.state(id))
		Must(r.Resolve(r.Context(), admin, id, api.Resolution{Outcome: api.Applied, Note: "on its way"}))(r)
		r.begin("refund", "A")
		r.step(time.Minute)
		r.pass(100 * time.Second)
		Want(r, "[]", r.paid())
		r.pass(20 * time.Second)
		Want(r, "[A]", r.paid())
	}, "refund: {", `refund: {resource: "invoice:${{ args.text }}", `)
}

func TestForwardClockStepDoesNotExpireLease(t *testing.T) {
	withRig(t, func(r *rig) {
		id := r.begin("stamp", "A")
		lease := r.claim(r.worker())
		r.step(time.Hour)
		r.begin("refund", "wakes the scheduler")
		r.pass(29 * time.Second)
		Want(r, "30s sending", lease.ExpiresIn, r.state(id))
		r.pass(3 * time.Second)
		Want(r, "escalated", r.state(id))
	})
}

func TestBackwardClockStepDoesNotExtendDedupesFor(t *testing.T) {
	withRig(t, func(r *rig) {
		r.delayFirstSend(0)
		id := r.begin("pay", "A")
		Must(r.Halt(r.Context(), admin, api.HaltRequest{Connector: "bank"}))(r)
		r.step(-time.Hour)
		r.pass(6 * time.Minute)
		Must(r.Resume(r.Context(), admin, api.HaltRequest{Connector: "bank"}))(r)
		r.pass(time.Hour)
		Want(r, "escalated []", r.state(id), r.paid())
	}, "settles_within: 2m", "dedupes_for: 5m")
}

func TestClockStepDoesNotExtendGrantOrApproval(t *testing.T) {
	for name, fault := range map[string]func(*rig){
		"a sleep":         func(r *rig) { r.step(31 * time.Minute) },
		"a backward step": func(r *rig) { r.step(-time.Hour); r.pass(31 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				controller := api.Person{ID: "person:controller", Roles: []string{"controller"}}
				Must(r.authority().EnrolPerson(r.Context(), admin, controller))(r)
				large := r.decide("pay", "large").Intent
				Must(r.Halt(r.Context(), admin, api.HaltRequest{Connector: "bank"}))(r)
				Must(r.Approve(r.Context(), controller, large.ID, api.Opinion{Digest: large.Digest}))(r)
				r.grant = r.issue(30 * time.Minute)
				fault(r)
				Must(r.Resume(r.Context(), admin, api.HaltRequest{Connector: "bank"}))(r)
				r.pass(time.Minute)
				Want(r, "403 grant_expired stopped []", Outcome(r.decide("refund", "late")), r.state(large.ID), r.paid())
				r.grant = r.issue(30 * time.Minute)
				r.begin("refund", "new")
				Want(r, "[new]", r.paid())
			}, "settles_within: 2m", "queued_for: 24h")
		})
	}
}

func TestBackwardClockStepKeepsResourceOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		r.on("bank POST first", func(context.Context) *connector.Outcome { time.Sleep(20 * time.Second); return nil })
		r.begin("refund", "first")
		r.begin("refund", "second")
		r.step(-time.Hour)
		r.begin("stamp", "finds the step")
		r.begin("refund", "third")
		r.pass(25 * time.Second)
		Want(r, "[first second third]", r.paid())
	}, "refund: {", `refund: {resource: "account:1", `)
}
