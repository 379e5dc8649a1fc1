package text

import (
	"fmt"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// ReleaseActor is who pushed or activated a release.
func ReleaseActor(by string) string {
	if by == kernel.InProcess {
		return "--config"
	}
	return by
}

// ActiveRelease says which release governs, and how it came to.
func ActiveRelease(r api.Rollout) string {
	return r.Active + ", activated by " + ReleaseActor(r.By) + When(!r.Commanded && r.By != kernel.InProcess, " and then unpinned")
}

// TrialStatus says what the release on trial does.
func TrialStatus(t api.Trial) string {
	switch {
	case t.Release == "":
		return "none"
	case t.Share == 0:
		return t.Release + " shadows it"
	}
	return fmt.Sprintf("%s governs %d%% of requestors", t.Release, t.Share)
}
