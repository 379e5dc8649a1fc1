package kernel_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
)

// TestLifecycle runs the transcripts in testdata on a fake clock. A transcript starts with "== name" and ends by
// checking the target's ledger. Each line is a command (see [world.runCommand]), then "->" and the expected output,
// or "~" and a part of it. After every transcript, the exported record must verify and replay.
func TestLifecycle(t *testing.T) {
	for _, file := range must(filepath.Glob("testdata/*.txt")) {
		for _, transcript := range strings.Split("\n"+string(must(os.ReadFile(file))), "\n== ")[1:] {
			lines := strings.Split(strings.TrimSpace(transcript), "\n")
			t.Run(strings.TrimSuffix(filepath.Base(file), ".txt")+"/"+lines[0], func(t *testing.T) {
				t.Parallel()
				if !strings.HasPrefix(lines[len(lines)-1], "ledger") {
					t.Fatal("a transcript must end with the ledger")
				}
				synctest.Test(t, func(t *testing.T) { newWorld(t).runTranscript(lines[1:]) })
			})
		}
	}
}

func (w *world) runTranscript(lines []string) {
	for _, line := range lines {
		command, want, _ := strings.Cut(line, "->")
		verb, rest, _ := strings.Cut(strings.TrimSpace(command), " ")
		if verb == "" || verb == "#" {
			continue
		}
		if w.Engine == nil && verb != "with" {
			must(0, w.start())
		}
		got := w.runCommand(verb, rest)
		time.Sleep(time.Millisecond) // lets all work that is due now finish
		synctest.Wait()
		want = strings.TrimSpace(want)
		if got != want && (!strings.HasPrefix(want, "~") || !strings.Contains(got, want[1:])) {
			w.t.Fatalf("%s\n got: %s\nwant: %s", strings.TrimSpace(command), got, want)
		}
	}
	w.verifyExport()
}

func (w *world) runCommand(verb, rest string) string {
	head, tail, _ := strings.Cut(rest, " ")
	switch verb {
	case "with":
		if head == "passkeys" {
			w.listPasskeys(strings.Fields(tail))
			break
		}
		w.patch(strings.TrimSuffix(head, ":"), parseYAML("value: " + tail).(canon.Object)["value"])
	case "restart":
		w.kill()
		return formatDenial(w.start())
	case "wait":
		time.Sleep(must(api.ParseDuration(rest)))
	case "as":
		w.actAs(head, tail)
	case "revoke-grant":
		must(w.authService().RevokeGrant(w.t.Context(), admin, w.grant().ID))
	case "enrol":
		must(w.authService().EnrolPerson(w.t.Context(), admin, api.Person{ID: "person:" + head, Roles: strings.Fields(tail)}))
	case "remove":
		must(w.authService().RemovePerson(w.t.Context(), admin, "person:"+rest))
	case "propose", "begin":
		return w.propose(head, tail, verb == "propose")
	case "read-state":
		snapshot, why, err := w.ReadState(w.t.Context(), w.grant(), api.StateQuery{
			Action: head, Args: canon.Bytes(parseYAML("{" + tail + "}")),
		})
		w.stateHash = must(snapshot, err).StateHash
		return joinWords(string(snapshot.State), codes(why))
	case "erase":
		asked := api.Erasure{Case: rest}
		if rest[0] == '#' {
			asked = api.Erasure{ID: w.intents[must(strconv.Atoi(rest[1:]))-1]}
		}
		done, err := w.recordService().Erase(w.t.Context(), admin, asked)
		return joinWords(formatDenial(err), strconv.Itoa(len(done.Erased)))
	case "sweep":
		must(0, w.recordService().ApplyRetention(w.t.Context()))
		stories, _, err := w.recordService().Search(w.t.Context(), admin, api.Search{}, 0, 100)
		return strconv.Itoa(len(slices.DeleteFunc(must(stories, err), func(s api.Story) bool { return !s.Erased })))
	case "halt":
		must(w.Halt(w.t.Context(), admin, api.HaltRequest{Connector: rest}))
	case "resume":
		must(w.Resume(w.t.Context(), admin, api.HaltRequest{Connector: rest}))
	case "backup":
		w.backUp()
	case "restore":
		w.kill()
		w.database = "backup"
		must(0, w.start())
	case "claim", "carry", "report":
		return w.runWorkerCommand(verb, rest)
	case "delegate", "issue", "recall", "advance", "withdraw", "case", "add-claim", "promote", "offer", "package":
		return w.runAuthorityCommand(verb, head, tail)
	case "runtime", "retire", "route", "clearance":
		return w.runRoutingCommand(verb, head, tail)
	case "turn", "lineage", "account", "close-run", "steer", "batch":
		return w.runConversationCommand(verb, head, tail)
	case "meanwhile": // while the next command waits for a policy service
		time.AfterFunc(time.Millisecond+50*time.Microsecond, func() { w.runCommand(head, tail) })
	case "because":
		return w.refusal
	case "said":
		return string(canon.Encode(w.last))
	case "fault", "down", "up", "amend", "land", "mark", "dedupe", "reads", "limit", "early", "advise", "ledger":
		return w.runTargetCommand(verb, head, tail)
	default:
		return w.runIntentCommand(verb, w.intents[must(strconv.Atoi(strings.TrimPrefix(head, "#")))-1], strings.Fields(tail))
	}
	return ""
}

// runTargetCommand configures or inspects the simulated target.
func (w *world) runTargetCommand(verb, head, tail string) string {
	t := w.target
	t.mu.Lock()
	defer t.mu.Unlock()
	switch verb {
	case "fault":
		t.faults = append(t.faults, strings.Fields(head+" "+tail)...)
	case "down", "up":
		t.down[head] = verb == "down"
	case "amend":
		t.amend(head, parseYAML("{"+tail+"}").(canon.Object))
	case "land":
		t.commit(t.late[0], "settled")
		t.late = t.late[1:]
	case "mark":
		t.ledger[0]["status"] = head
	case "advise":
		t.advice = parseYAML("answer: " + head + " " + tail).(canon.Object)["answer"]
	case "dedupe":
		t.dedupes = true
	case "limit":
		t.limits = map[string]*rateLimit{head: {lasts: must(api.ParseDuration(tail))}}
	case "early":
		return strconv.Itoa(t.early)
	case "reads":
		return strconv.Itoa(t.reads)
	case "ledger":
		return t.String()
	}
	return ""
}

// runWorkerCommand acts as a worker. The carry and report commands use the most recent lease.
func (w *world) runWorkerCommand(verb, rest string) string {
	worker := api.Worker{ID: "workload:" + rest, Connectors: []string{"teller"}}
	switch verb {
	case "claim":
		token := must(w.authService().EnrolWorker(w.t.Context(), admin, worker)).Token
		worker = *must(w.authService().Worker(w.t.Context(), token))
		if rest == "replaced" { // replace its token during the claim
			time.AfterFunc(time.Second, func() { must(w.authService().EnrolWorker(w.t.Context(), admin, worker)) })
		}
		lease, err := w.Claim(w.t.Context(), engine.Claim{Worker: worker})
		if lease == nil {
			return joinWords("nothing", formatDenial(err))
		}
		w.lease = lease
		return w.intentLabel(lease.WorkOrder.Intent)
	case "carry":
		targetConnector{target: w.target}.Do(w.t.Context(), canon.Object{"json": must(canon.Parse(w.lease.WorkOrder.Request))})
		return ""
	}
	worker.ID = w.lease.WorkOrder.Audience
	ack := must(w.Report(w.t.Context(), worker, api.Outcome{
		Lease: w.lease.Lease, WorkOrderHash: w.lease.WorkOrderHash, Delivery: api.DeliveryAnswered,
		Result:     canon.Bytes(canon.Object{"ok": rest == "ok"}),
		RetryAfter: api.Duration(map[string]time.Duration{"busy": 20 * time.Second}[rest]),
	}))
	return map[bool]string{true: "late", false: "in time"}[ack.Late]
}

// propose makes a proposal. Fields that start with $ belong to the proposal itself, and the rest are its arguments.
func (w *world) propose(action, fields string, waits bool) string {
	args := parseYAML("{" + fields + "}").(canon.Object)
	take := func(name string) string { text, _ := args[name].(string); delete(args, name); return text }
	p := api.Proposal{Action: action, Purpose: take("$purpose"), Case: take("$case")}
	request := engine.Request{Grant: w.grant(), Key: take("$key")}
	p.SinceLastRead = take("$since") != ""
	if take("$state") != "" {
		p.StateHash = w.stateHash
	}
	p.Run, p.Model = take("$run"), take("$model")
	p.Turn, _ = strconv.ParseInt(strings.TrimPrefix(take("$turn"), "t"), 10, 64)
	p.Claims = strings.Fields(take("$claims"))
	p.CaseVersion, _ = strconv.ParseInt(strings.TrimPrefix(take("$version"), "v"), 10, 64)
	if n := take("$repeat"); n != "" {
		p.RepeatOf = w.intents[must(strconv.Atoi(n[1:]))-1]
	}
	p.Args = canon.Bytes(args)
	if waits {
		request.Wait = time.Millisecond
	}
	d, err := w.Propose(w.t.Context(), request, p)
	if !waits && d.Intent != nil {
		return w.intentLabel(d.Intent.ID)
	}
	return w.formatDecision(d, err)
}

func (w *world) formatDecision(d api.Decision, err error) string {
	w.last = d
	if err != nil {
		return formatDenial(err)
	}
	said := joinWords(strconv.Itoa(d.Status()), string(d.Decision), map[bool]string{true: "duplicate"}[d.Duplicate],
		codes(d.Reasons), string(d.Result))
	if d.Intent != nil {
		said = joinWords(said, w.intentLabel(d.Intent.ID), string(d.Intent.State))
	}
	return said
}

// runIntentCommand acts on an intent, as the named person or else as the agent.
func (w *world) runIntentCommand(verb, id string, more []string) string {
	ctx := w.t.Context()
	i := must(w.ShowIntent(ctx, admin, id))
	opinion := api.Opinion{Digest: i.Digest}
	if slices.Contains(more, "other-digest") {
		opinion.Digest = must(w.ShowIntent(ctx, admin, w.intents[0])).Digest
	}
	var err error
	switch verb {
	case "show":
	case "json":
		i, err = w.WaitForIntent(ctx, w.grant(), id, 0)
		return joinWords(formatDenial(err), strings.ReplaceAll(string(canon.Encode(i)), id, "ID"))
	case "remarks":
		return joinWords(i.Review.Remarks...)
	case "events":
		events, _, err := w.Timeline(ctx, admin, id, 0, 500)
		var types []string
		for _, e := range must(events, err) {
			types = append(types, e.Type)
		}
		return joinWords(slices.Compact(types)...)
	case "compensate":
		return w.formatDecision(w.Compensate(ctx, engine.Request{Grant: w.grant(), Wait: time.Millisecond}, id))
	case "cancel":
		if len(more) == 0 {
			i, err = w.CancelAsAgent(ctx, w.grant(), id)
		} else {
			i, err = w.Cancel(ctx, w.person(more[0]), id, "")
		}
	case "reconcile":
		i, err = w.ReadBackAsAgent(ctx, w.grant(), id)
	case "sign":
		opinion.Passkey = w.assertion(id, more)
		fallthrough
	case "approve":
		i, err = w.Approve(ctx, w.person(more[0]), id, opinion)
	case "reject":
		i, err = w.Reject(ctx, w.person(more[0]), id, opinion)
	case "unapprove":
		i, err = w.RevokeApproval(ctx, w.person(more[0]), id, "")
	case "resolve":
		resolution := api.Resolution{Outcome: more[1], Note: "looked", Force: slices.Contains(more, "force")}
		if slices.Contains(more, "seen") {
			resolution.Revision = i.Revision
		}
		i, err = w.Resolve(ctx, w.person(more[0]), id, resolution)
	default:
		w.t.Fatalf("there is no command %q", verb)
	}
	if err != nil {
		return formatDenial(err)
	}
	return joinWords(string(i.State), codes(i.Reasons))
}

func (w *world) intentLabel(id string) string {
	if !slices.Contains(w.intents, id) {
		w.intents = append(w.intents, id)
	}
	return fmt.Sprint("#", slices.Index(w.intents, id)+1)
}

func formatDenial(err error) string {
	if denial, ok := errors.AsType[*kernel.Denial](err); ok {
		return [...]string{"invalid", "unknown", "forbidden", "not found", "conflict", "mismatch"}[denial.Kind]
	}
	must(0, err)
	return ""
}

func codes(why []api.Reason) string {
	var all []string
	for _, r := range why {
		all = append(all, string(r.Code))
	}
	return joinWords(all...)
}

func joinWords(all ...string) string {
	return strings.Join(strings.Fields(strings.Join(all, " ")), " ")
}
