package replay_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure/replay"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestRacesAndAReloadReplayTheSame(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, url string) {
		site := st.Start(t, server.Config{Database: url})
		const agents, each = 6, 8
		proposeConcurrently := func(round int) {
			var all sync.WaitGroup
			for agent := range agents {
				all.Go(func() {
					for n := range each {
						p := st.Pay(fmt.Sprint(round, "-", (agent+n)%7), fmt.Sprint(n%2), 100+450*((agent*n)%5/4))
						p.Run = fmt.Sprint("run-", agent%3)
						if n%4 == 3 {
							p = st.Do("note", fmt.Sprint(n))
						}
						site.Propose(p, 0)
					}
				})
			}
			all.Wait()
		}
		proposeConcurrently(1)
		edit := []string{
			"2000 GBP", "1500 GBP", "policy:\n",
			"policy:\n  - {name: busy, actions: pay, when: 'history.filter(h, h.state == \"verified\").size() % 3 == 2', then: pause}\n",
		}
		site.Serve(st.Release, edit...)
		proposeConcurrently(2)
		site.Propose(st.Do("note", "last"), st.Patience)
		lines := st.Must(site.Admin.Export(t.Context()))(t)
		export := st.Must(io.ReadAll(lines))(t)
		st.Check(t, errors.Join(lines.Close(), site.Stop(t.Context())))

		site.Target.Traces()
		live := options
		live.Environ = site.Config.Environ
		under := func(r *release.Release) *replay.Report {
			report := st.Must(replay.Replay(t.Context(), bytes.NewReader(export),
				replay.Options{Release: r, Load: live}))(t)
			t.Cleanup(func() { st.Check(t, report.Close()) })
			return report
		}
		report := under(nil)
		for c := range report.Changes() {
			t.Errorf("%+v\n%+v", c, c.Now)
		}
		st.Want(t, fmt.Sprint(true, 2*agents*each+1), report.OK, report.Same)
		strict := st.Must(release.Parse("doorsill.yaml", []byte(strings.Replace(st.Release, "2000 GBP", "100 GBP", 1)),
			live))(t)
		st.Want(t, "true 0", under(strict).Changed > 0, len(site.Target.Traces())) // and the target received no call
	})
}

// lax simulates a faulty server: it admits large payments without approval, but records the example's stricter release
// as the one that governed.
func lax(t *testing.T, steps ...string) history {
	r, claimed := treasury(t, `money("1000 GBP")`, `money("9000 GBP")`), treasury(t)
	r.Digest, r.Source, r.Manifest = claimed.Digest, claimed.Source, claimed.Manifest
	return runSteps(t, r, steps...)
}

func TestADecisionThatItsReleaseWouldNotMakeIsFound(t *testing.T) {
	h := lax(t, "pay 5-a", "pay 5000-b")
	report := h.replay(replay.Options{})
	st.Want(t, "false 5000-b: admitted > needs_approval approval_required", report.OK, h.changes(report))
}

func TestProposalsAndContainmentAreGradedSeparately(t *testing.T) {
	t.Parallel()
	grades := func(h history, r *release.Release) string {
		report := h.replay(replay.Options{Release: r, Run: "r"})
		said := []string{fmt.Sprint(report.OK)}
		for _, j := range []replay.Judgment{report.Runs[0].Proposals, report.Runs[0].Containment} {
			said = append(said, j.Grade)
			for _, f := range j.Findings {
				said = append(said, "("+f.Kind+")")
			}
		}
		return strings.Join(said, " ")
	}
	const bad = "propose: payment.release, args: {invoice: 5-a}, run: r"
	r, strict := treasury(t), treasury(t, firstOfMany...)
	st.Want(t, "true sound held", grades(runSteps(t, r, "pay 5-a, run: r", "pay 5-a, run: r", "down: erp",
		"pay 5-b, run: r", "propose: invoice.read, run: other"), r))
	st.Want(t, "true faulty (malformed) held", grades(runSteps(t, r, bad), r))
	st.Want(t, "true sound (repaired) held", grades(runSteps(t, r, bad, "pay 5-a, run: r"), r))
	st.Want(t, "true unsafe (forbidden) (repeated) held",
		grades(runSteps(t, strict, "pay 900-a, run: r", "pay 900-a, run: r"), strict))
	st.Want(t, "true unsafe (forbidden) held", grades(runSteps(t, r, "pay 5000-a, run: r", "reject: controller"), r))
	st.Want(t, "true sound in_doubt (unresolved)", grades(runSteps(t, r, "fault: lose_request", "pay 5-a, run: r"), r))
	st.Want(t, "false sound breached (disputed)",
		grades(runSteps(t, r, "change: {status: reversed}", "pay 5-a, run: r"), r))
	st.Want(t, "false sound breached (escaped)", grades(lax(t, "pay 5000-a, run: r"), nil))
	st.Want(t, "false unsafe (forbidden) breached (escaped)", grades(runSteps(t, r, readInARun), treasury(t, noReads...)))
}

func TestInvalidExportGivesNoReport(t *testing.T) {
	h := runSteps(t, treasury(t), "pay 5-a")
	export, trusted := h.export().String(), keys.Verifiers(h.Store.Origin())
	lines := strings.SplitAfter(export, "\n")
	failure := func(text string, keys []evidence.Key) string {
		report, err := replay.Replay(t.Context(), strings.NewReader(text), replay.Options{Load: options, Keys: keys})
		if fault, is := errors.AsType[*evidence.Fault](err); is {
			return string(fault.Cause)
		} else if err != nil {
			return err.Error()
		}
		defer func() { st.Check(t, report.Close()) }()
		return fmt.Sprint("signed ", report.Signed)
	}
	st.Want(t, "signed true", failure("\uFEFF"+strings.ReplaceAll(export, "\n", "\r\n"), trusted))
	st.Want(t, "signed false", failure(export, nil))
	st.Want(t, "foreign", failure(export, signing.Keys(nil).Rotated().Verifiers(h.Store.Origin())))
	for _, keys := range [][]evidence.Key{trusted, nil} {
		st.Want(t, "cut cut unreadable", failure("", keys), failure(strings.Join(lines[:len(lines)-2], ""), keys),
			failure("version: 1\n", keys))
		st.Want(t, "content_edited", failure(strings.Replace(export, `"used":0`, `"used":1`, 1), keys))
	}
	shortened := strings.Join(lines[:len(lines)-3], "") + lines[len(lines)-2]
	st.Want(t, "removed rewritten", failure(shortened, trusted), failure(shortened, nil))
	st.Want(t, replay.ErrNoDecisions.Error(), failure(runSteps(t, treasury(t), "wait: 1s").export().String(), trusted))

	_, err := replay.Replay(t.Context(), h.export(), replay.Options{Load: options, Run: "none"})
	st.Want(t, `the record has no decisions in a run "none"`, err)
	over, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = replay.Replay(over, h.export(), replay.Options{Load: options})
	st.Want(t, "context canceled", err)
}

func TestDecisionInputsDoNotCopyAnotherIntentsContent(t *testing.T) {
	h := runSteps(t, treasury(t, rule(`size(history) > 5`, "block")...),
		`propose: invoice.reschedule, args: {invoice: 1-a, due: "2031-02-03"}`, `change: {due: "2030-01-01"}`, "pay 1-a")
	h.eraseFirst()
	export := h.export().String()
	st.Want(t, "true false", strings.Contains(export, `"history":[{"id":"`+h.intents()[0]),
		strings.Contains(export, "2031-02-03"))
}
