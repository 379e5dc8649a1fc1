package kernel

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// AssemblyFailedEvent is the event for a model's reply that yielded no candidates. Of p it takes the run, turn and versions.
// Nothing of the reply is kept, since a fragment is no proposal.
func AssemblyFailedEvent(grant *Grant, p api.Proposal, format api.Format, why api.Code) Event {
	data := canon.Object{"grant": grant.ID, "requestor": grant.Requestor, "agent": grant.Agent, "format": string(format), "failure": string(why)}
	addVersions(data, p.Versions)
	if p.Run != "" {
		data["run"] = RunID(grant.Requestor, p.Run)
	}
	if p.Turn != 0 {
		data["turn"] = canon.Int(p.Turn)
	}
	return Event{Type: evidence.AssemblyFailed, Subject: grant.ID, Tags: []SearchTag{{ByPrincipal, grant.Agent}, {ByPrincipal, grant.Requestor}}, Data: data}
}
