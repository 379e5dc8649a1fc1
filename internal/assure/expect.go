package assure

import (
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

// Difference is a field whose actual value is not the expected one.
type Difference struct {
	Field    string `json:"field"`
	Expected any    `json:"expected"`
	Actual   any    `json:"actual"`
}

// outcome is what can be observed after a step.
type outcome struct {
	decision *api.Decision
	intent   *api.Intent
	refusal  error
	ledger   []string
}

// validateExpectation reports errors in the `expect` block of a step with the given verb.
func validateExpectation(n *yamlfile.Node, verb string) {
	fields := []string{"state", "reasons", "says", "summary", "attempts", "result", "refused", "ledger"}
	if verb == "propose" || verb == "compensate" {
		fields = append(fields, "decision", "duplicate")
	}
	n.NotEmpty("say what is expected, or remove this").AllowKeys(fields...)
	n.Get("decision").Choice(names(api.Admitted, api.NeedsApproval, api.Conflict, api.Paused, api.Blocked)...)
	n.Get("state").Choice(names(api.States()...)...)
	n.Get("reasons").Texts()
	n.Get("says").NotEmpty("give text that a reason must contain").Text()
	n.Get("summary").Text()
	n.Get("attempts").Int(0, 1000, 0)
	n.Get("duplicate").Bool()
	n.Get("refused").Bool()
	validateLedger(n.Get("ledger"))
}

func names[T ~string](all ...T) []string { return text.Map(all, func(v T) string { return string(v) }) }

// reasonCodes returns the code of each reason.
func reasonCodes(reasons []api.Reason) []string {
	return text.Map(reasons, func(r api.Reason) string { return string(r.Code) })
}

// stringSet returns the distinct strings as a sorted JSON list.
func stringSet(all []string) any { return canon.Set(canon.Value(append([]string{}, all...)).([]any)) }

// reasons returns the decision's reasons, or the intent's if the decision has none.
func (o outcome) reasons() []api.Reason {
	switch {
	case o.decision != nil && len(o.decision.Reasons) > 0:
		return o.decision.Reasons
	case o.intent != nil:
		return o.intent.Reasons
	}
	return nil
}

// because returns the refusal or the reasons as lines of text.
func (o outcome) because() (lines []string) {
	if o.refusal != nil {
		return []string{o.refusal.Error()}
	}
	if o.decision != nil && o.decision.Duplicate {
		lines = []string{"it joined an earlier intent"}
	}
	for _, r := range o.reasons() {
		lines = append(lines, string(r.Code)+": "+r.Message)
	}
	return lines
}

// actual returns the value of each field that an `expect` block can name, where it applies.
func (o outcome) actual() canon.Object {
	got := canon.Object{
		"refused": o.refusal != nil, "reasons": stringSet(reasonCodes(o.reasons())),
		"says":   strings.Join(o.because(), "; "),
		"ledger": canon.Value(o.ledger),
	}
	var result []byte
	if d := o.decision; d != nil {
		got["decision"], got["duplicate"], result = string(d.Decision), d.Duplicate, d.Result
	}
	if i := o.intent; i != nil {
		got["state"] = string(i.State)
		got["summary"] = i.Summary
		got["attempts"] = canon.Int(int64(len(i.Attempts)))
		result = i.Result
	}
	got["result"], _ = canon.Parse(result)
	return got
}

// differences compares the outcome with an `expect` block. An unexpected refusal is also a difference.
func (o outcome) differences(expect *yamlfile.Node) (all []Difference) {
	got := o.actual()
	if o.refusal != nil && !expect.Get("refused").Exists() {
		all = append(all, Difference{"refused", false, true})
	}
	for _, field := range expect.Fields() {
		want, is := field.Value(), got[field.Key]
		switch field.Key {
		case "reasons":
			want = stringSet(field.Texts())
		case "says":
			if strings.Contains(canon.Text(is), field.Text()) {
				continue
			}
		case "result":
			is = pickExpected(is, want)
		}
		if !slices.Equal(canon.Bytes(want), canon.Bytes(is)) {
			all = append(all, Difference{field.Key, want, is})
		}
	}
	return all
}

// pickExpected returns value without the object fields, at any depth, that expected does not have.
func pickExpected(value, expected any) any {
	switch want := expected.(type) {
	case canon.Object:
		if fields, is := value.(canon.Object); is {
			part := canon.Object{}
			for key := range want {
				part[key] = pickExpected(fields[key], want[key])
			}
			return part
		}
	case []any:
		if items, is := value.([]any); is && len(items) == len(want) {
			items = slices.Clone(items)
			for k := range items {
				items[k] = pickExpected(items[k], want[k])
			}
			return items
		}
	}
	return value
}
