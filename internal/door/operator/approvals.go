package operator

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/engine"
)

func advanceRoutes(d *door.Door[api.Person], a *engine.Engine) {
	post(d, door.Route{Pattern: "POST /v0/approvals", ID: "approve-in-advance", Summary: "Approve exact arguments before they are proposed, for one use"}, a.PreApprove)
	on(d, door.Route{Pattern: "DELETE /v0/approvals/{id}", ID: "withdraw-approval", Summary: "Withdraw an approval in advance"}, a.WithdrawPreApproval)
	list(d, door.Route{Pattern: "GET /v0/approvals", ID: "list-approvals", Summary: "List approvals in advance, newest first"}, a.ListPreApprovals,
		func(found []api.Advance, next string) api.AdvancePage {
			return api.AdvancePage{Approvals: found, Next: next}
		})
}
