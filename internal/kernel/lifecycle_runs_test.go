package kernel_test

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/kernel/text"
	"github.com/doorsill/doorsill/internal/service/runs"
)

var intentID = regexp.MustCompile(`int_\w+`)

// runConversationCommand runs the transcript commands for runs and batches.
func (w *world) runConversationCommand(verb, name, rest string) string {
	ctx, service := w.t.Context(), runs.New(w.Store, w.Releases())
	told := func(a api.Account, err error) string {
		return joinWords(formatDenial(err),
			intentID.ReplaceAllStringFunc(strings.Join(strings.Fields(a.Text), " "), w.intentLabel))
	}
	switch verb {
	case "turn":
		return w.turn(name, rest)
	case "batch":
		return w.batch(name, rest)
	case "account":
		return told(service.Checkpoint(ctx, w.grant(), name))
	case "close-run":
		return told(service.Close(ctx, w.grant(), name))
	case "steer":
		r, err := service.Resume(ctx, w.person(rest), kernel.RunID("person:clerk", name))
		return joinWords(formatDenial(err), r.Status)
	}
	l := w.last.Lineage
	return joinWords(text.When(l.Turn != 0, fmt.Sprint("t", l.Turn)), text.When(l.Offered != nil && *l.Offered, "offered"),
		string(l.Relation), text.When(l.Warning != "", "warned"), text.When(w.last.Lasting, "lasting"))
}

func (w *world) turn(run, fields string) string {
	var asked api.NewTurn
	must(0, canon.Decode(canon.Bytes(parseYAML("{"+fields+"}")), &asked))
	t, err := w.OpenTurn(w.t.Context(), w.grant(), run, asked)
	if err != nil {
		return formatDenial(err)
	}
	said, between := fmt.Sprint("t", t.Number), ", not "
	for _, a := range t.Actions {
		said += " " + a.Name
	}
	for _, a := range t.Withheld {
		said, between = said+between+a.Name+":"+string(a.Reason.Code), " "
	}
	return said
}

// batch proposes a comma-separated list of actions, such as "set VALUE" and "note TEXT".
func (w *world) batch(id, list string) string {
	var proposals []api.Proposal
	for one := range strings.SplitSeq(list, ", ") {
		action, value, _ := strings.Cut(one, " ")
		args := map[string]canon.Object{"set": {"account": "X", "value": value}, "note": {"text": value}}[action]
		proposals = append(proposals, api.Proposal{Action: action, Args: canon.Bytes(args)})
	}
	decisions, err := w.ProposeBatch(w.t.Context(), engine.Request{Grant: w.grant(), Key: id, Wait: time.Second}, proposals)
	var said []string
	for _, d := range decisions {
		said = append(said, codes(d.Reasons))
		if d.Intent != nil {
			said[len(said)-1] = w.intentLabel(d.Intent.ID) + " " + string(d.Intent.State)
		}
	}
	return joinWords(formatDenial(err), strings.Join(said, ", "))
}
