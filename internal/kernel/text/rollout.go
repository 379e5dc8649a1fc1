package text

import (
	"fmt"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// ReleaseActor returns the display name of whoever pushed or activated a release.
func ReleaseActor(by string) string { return Either(by == kernel.InProcess, "--config", by) }

// ActiveRelease describes which release is active, and who activated it.
func ActiveRelease(r api.Rollout) string {
	return r.Active + ", activated by " + ReleaseActor(r.By) +
		When(!r.Commanded && r.By != kernel.InProcess, " and then unpinned")
}

// TrialStatus describes the release on trial: whether it is a shadow, or a canary for a share of requestors.
func TrialStatus(t api.Trial) string {
	switch {
	case t.Release == "":
		return "none"
	case t.Share == 0:
		return t.Release + " shadows it"
	}
	return fmt.Sprintf("%s governs %d%% of requestors", t.Release, t.Share)
}
