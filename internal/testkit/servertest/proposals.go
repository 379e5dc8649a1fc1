package servertest

import (
	"fmt"

	"github.com/doorsill/doorsill/api"
)

// Pay returns a proposal for a payment. Over 500 it needs two controllers, and the budget is 2000.
func Pay(invoice, account string, pounds int) api.Proposal {
	return api.Proposal{Action: "pay", Args: fmt.Appendf(nil, `{"invoice":%q,"account":%q,"amount":{"currency":"GBP","value":"%d"}}`, invoice, account, pounds)}
}

// Do returns a proposal for one of the actions that take a text argument.
func Do(action string, text any) api.Proposal {
	return api.Proposal{Action: action, Args: fmt.Appendf(nil, `{"text":"%v"}`, text)}
}

// Outcome sums up a decision, as in "200 verified" or "403 budget_exhausted".
func Outcome(d api.Decision) string {
	switch {
	case d.Intent != nil:
		return fmt.Sprint(d.Status(), " ", d.Intent.State)
	case len(d.Reasons) > 0:
		return fmt.Sprint(d.Status(), " ", d.Reasons[0].Code)
	}
	return fmt.Sprint(d.Status())
}
