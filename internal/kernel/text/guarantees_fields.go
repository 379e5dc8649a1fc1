package text

import (
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/release/contract"
)

// Field is a label with lines of text. A field without lines is not shown.
type Field struct {
	Label string
	Lines []string
}

func field(label string, lines ...string) Field {
	return Field{label, slices.DeleteFunc(lines, func(line string) bool { return line == "" })}
}

// Requirements lists what an action requires of a proposal besides its arguments.
type Requirements struct {
	Needs        []string `json:"needs,omitempty"`
	Purposes     []string `json:"purposes,omitempty"`
	CaseStatuses []string `json:"case_statuses,omitempty"`
	Claims       []string `json:"claims,omitempty"`
	After        []string `json:"after,omitempty"`
}

// Fields describes the requirements for display.
func (r Requirements) Fields() []Field {
	return []Field{
		field("needs", strings.Join(r.Needs, ", ")),
		field("after", Prefixed("only in a run in which these have succeeded: ", strings.Join(r.After, ", "))),
		field("purposes", strings.Join(r.Purposes, ", ")),
		field("case", Prefixed("one that is ", strings.Join(r.CaseStatuses, " or "))),
		field("claims", Map(r.Claims, func(kind string) string {
			return "a " + kind + " that is in effect for the purpose"
		})...),
	}
}

// Fields describes the guarantees for display.
func (g Guarantees) Fields() (fields []Field) {
	if g.Effect != contract.Read {
		fields = []Field{
			field("write", conditionalText[g.ConditionalWrite]),
			field("readback", describeReadback(g)),
			field("resend", describeResend(g)...),
			field("cancel", When(g.Interruptible, "cuts the attempt under way short")),
		}
	}
	fields = append(fields, g.Requirements.Fields()...)
	return append(fields,
		field("approval", When(g.AlwaysApprove, "always, whatever the rules say")),
		field("rules", append(Map(g.Rules, describeRule), When(len(g.Rules) == 0, "none, so every proposal is blocked"))...),
		field("services", Map(g.Services, describeService)...),
		field("budgets", append(Map(g.Budgets, describeBudget), When(len(g.Budgets) == 0, "none"))...),
	)
}

var conditionalText = map[bool]string{
	true:  "conditional: the target refuses it if the state has changed",
	false: "not conditional: state is checked only up to the gate",
}

func describeReadback(g Guarantees) string {
	if g.Readback == nil {
		return "none: it can be reported, never verified"
	}
	return "through " + strings.Join(g.Readback, " and ") + map[string]string{
		"same":    ", by the same path as the write",
		"other":   ", at another address than the write, though one system may be behind both",
		"unknown": "; whether by another path depends on a missing value",
	}[g.ReadbackPath]
}

func describeResend(g Guarantees) []string {
	if len(g.SafeResend) == 0 {
		return []string{"never, once an attempt is in doubt"}
	}
	return Map(g.SafeResend, func(basis string) string {
		switch basis {
		case "replay":
			return "safe for " + g.DedupesFor.String() + ", to ask the target for the key's outcome (replay)"
		case "dedupes_for":
			return "safe for " + g.DedupesFor.String() + ": the target drops a repeated key (dedupes_for)"
		case "conditional":
			return "safe: the target refuses the second write (conditional)"
		}
		return "safe if still absent " + g.SettlesWithin.String() + " after the deadline (settles_within)"
	})
}

func describeRule(rule clause) string {
	line := rule.Name + ": " + rule.Then + Prefixed(" when ", OneLine(rule.When))
	if rule.Quorum != nil {
		line += "; " + Quorum(*rule.Quorum)
	}
	return line
}

func describeService(rule clause) string {
	ask := rule.Ask
	return rule.Name + ": asks " + ask.Connector + Prefixed(" by AuthZEN at ", ask.AuthZEN) + Prefixed(" by OPA at ", ask.OPA) +
		When(ask.Keys != nil, ", for a signed answer") + ", which can only tighten; if it wants approval, " +
		Quorum(*rule.Quorum)
}

func describeBudget(b clause) string {
	return b.Name + ": " + OneLine(b.Amount) + OneLine(b.Count) + " in " + b.Window + Prefixed(" per ", OneLine(b.Per))
}
