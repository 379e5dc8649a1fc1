package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

func (a *app) explainCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "explain ID",
		Short: "Explain what happened to an intent, using only the record",
		Long: `Show who requested and proposed an action, the facts, policy and approvals behind the decision, what
was sent, and the outcome. ID is an intent's id, or any id listed by "doorsill search".`,
		Example:           "  doorsill explain ID\n  doorsill explain ID --from record.jsonl --key KEY",
		ValidArgsFunction: a.completeIntents(""),
	}
	from := a.recordSourceFlags(c)
	return a.setRun(a.serverFlags(c), func(ctx context.Context, args []string) error {
		envelope, entries, err := from.loadEnvelope(ctx, args[0])
		return a.reply(envelope, err, func() { a.out.showExplanation(envelope, entries) })
	})
}

func (a *app) evidenceEnvelopeCommand() *cobra.Command {
	c := &cobra.Command{
		Use:               "envelope [ID]",
		Short:             "Print everything about an intent as one JSON document",
		ValidArgsFunction: a.completeIntents(""),
	}
	from := a.recordSourceFlags(c)
	schema := c.Flags().Bool("schema", false, "print the JSON Schema of an envelope instead")
	return a.setRun(a.serverFlags(c), func(ctx context.Context, args []string) error {
		a.json = true
		switch {
		case *schema == (len(args) == 1):
			return usageErrorf("give an ID, or --schema")
		case *schema:
			return a.reply(json.RawMessage(evidence.EnvelopeSchema), nil, nil)
		}
		envelope, _, err := from.loadEnvelope(ctx, args[0])
		return a.reply(envelope, err, nil)
	})
}

func (out printer) showExplanation(e *evidence.Envelope, entries []evidence.Entry) {
	who, what := e.Authority, cmp.Or(e.Action.Summary, e.Action.Name, "an action that is not offered")
	verb := either(e.State.Decision != "", "proposed", "read the state for")
	out.Line("On %s, %s, acting for %s, %s: %s.", formatTime(e.Identity.CreatedAt), who.Agent, who.Requestor, verb, what)
	out.Line("%s", describeOutcome(e))
	if !e.State.ErasedAt.IsZero() {
		out.Line("Its content was erased on %s.", formatTime(e.State.ErasedAt))
	}
	out.BlankLine()
	out.showDocument("Asked", e.Action.Args, joined(", ", e.Action.Name, e.Action.Effect))
	out.Field("For", prefixed("the purpose ", e.Context.Purpose),
		prefixed("the case ", describeCase(e.Context.Case, e.Context.CaseVersion)),
		prefixed("undoing ", e.Identity.Compensates), prefixed("repeating ", e.Identity.RepeatOf))
	out.Field("Claims", citationLines(e.Context.Citations)...)
	out.showFacts(e.Context.Facts, e.Context.Assumed)
	var grant api.Grant
	_ = json.Unmarshal(who.Terms, &grant) // the terms may have been erased
	out.Field("Authority", slices.Concat([]string{"the grant " + who.Grant}, each(grant.Ancestors, ancestorLine),
		[]string{"the release " + e.Action.Release, prefixed("the rules that matched: ", commaList(who.Rules))})...)
	out.showAdvice(who.Advice)
	out.Field("Approvals", slices.Concat(each(who.Quorums, quorumLine), each(who.Approvals, func(o evidence.Opinion) string {
		return fmt.Sprintf("%s %s at %s%s", o.By, o.Said, formatTime(o.At),
			preApprovalSuffix(o.Advance)+text.SignedBy(o.Passkey.Fingerprint())+prefixed(": ", o.Note))
	}))...)
	if sent := e.Evidence.Attempts; len(sent) > 0 {
		through := fmt.Sprintf("%s through %s, by %s%s", count(len(sent), "attempt"), sent[0].Connector,
			strings.Join(who.Workloads, " and "), prefixed(", under the key ", e.Identity.Key))
		out.showDocument("Sent", sent[0].Request, through)
	}
	if seen := e.Evidence.Observed; seen != nil {
		out.showDocument("Observed", seen.Saw, "the last readback "+text.Finding(seen.Finding))
	}
	out.showDocument("Result", e.Evidence.Reference)
	out.Field("Why", reasonLines(e.State.Reasons)...)
	out.Field("Trace", e.Context.Traceparent)
	out.Field("Timeline", timelineLines(each(entries, func(entry evidence.Entry) api.Event {
		event, _ := evidence.ParseEvent(entry.Event) // it parsed when the envelope was built
		return api.Event{Type: string(event.Type), Time: event.Time, Data: canon.Bytes(event.Data), Content: entry.Content}
	}))...)
}

func describeOutcome(e *evidence.Envelope) string {
	switch s := e.State; {
	case s.State != "":
		return fmt.Sprintf("It is %s.", describeState(s.State))
	case e.Identity.Joins != "":
		return "It was a duplicate of " + e.Identity.Joins + ", and nothing was sent."
	case s.Decision == "" || s.Decision == api.Admitted:
		return "It was a read, which changed nothing."
	default:
		return fmt.Sprintf("The decision was %s, and nothing was sent.", s.Decision)
	}
}
