package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/cli/screen"
)

// showReview writes what a person needs in order to judge an intent, the consequence first.
func (a *app) showReview(i api.Intent) {
	r := cmp.Or(i.Review, &api.Review{})
	a.out.Field("Consequence", i.Summary)
	a.out.Field("Action", i.Action+", "+r.Effect)
	a.showResources(i.Resource, i.Resources)
	if r.Amount != nil {
		a.out.Field("Amount", r.Amount.String())
	}
	a.out.Field("State", stateWords(i.State))
	a.out.Field("Expires", moment(i.ExpiresAt))
	a.out.Gap()
	a.out.Field("Who", r.Agent+" for "+r.Requestor, "under "+r.Grant)
	a.out.Field("Purpose", r.Purpose)
	a.out.Field("Repeats", i.RepeatOf)
	a.out.Field("Undoes", i.Compensates)
	a.out.Field("Arguments", screen.Outline(r.Args)...)
	a.showFacts(r.Facts, r.Assumed)
	a.showRequest(r.Connector, r.Request, r.Notes)
	a.out.Gap()
	a.out.Field("Approvals", slices.Concat(each(r.Quorums, quorumLine), each(r.Approvals, func(given api.Approval) string {
		return "given by " + given.By + " at " + moment(given.At) + when(given.Digest != i.Digest, ", for an earlier digest") + prefixed(": ", given.Note)
	}))...)
	a.out.Field("Reasons", reasonLines(i.Reasons)...)
	a.out.Field("Result", screen.Outline(i.Result)...)
	a.out.Field("Intent", i.ID)
	a.out.WholeField("Digest", i.Digest)
}

func quorumLine(q api.Quorum) string { return q.Rule + " asks for " + quorumWords(q) }

// showOutcome writes where an intent stands.
func (a *app) showOutcome(i api.Intent) {
	a.out.Field("Intent", i.ID)
	a.out.Field("Consequence", i.Summary)
	a.out.Field("State", stateWords(i.State))
	a.out.Field("Why", reasonLines(i.Reasons)...)
	a.out.Field("Result", screen.Outline(i.Result)...)
}

func (a *app) showResources(first string, all []string) {
	if len(all) == 0 {
		all = []string{first}
	}
	a.out.Field("Resource", all...)
}

func (a *app) showFacts(facts []byte, assumed []string) {
	if string(facts) != "{}" {
		a.out.Field("Facts", screen.Outline(facts)...)
	}
	a.out.Field("Assumed", prefixed("NOT READ, but taken from on_unavailable: ", strings.Join(assumed, ", ")))
}

func (a *app) showRequest(connector string, request, notes []byte) {
	a.out.Field("Request", append([]string{prefixed("through ", connector)}, screen.Outline(request)...)...)
	a.out.Field("Review", screen.Outline(notes)...)
}
