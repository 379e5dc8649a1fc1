package text

import (
	"fmt"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Bringer is who pushed or activated a release.
func Bringer(by string) string {
	if by == kernel.InProcess {
		return "--config"
	}
	return by
}

// Active says which release governs, and how it came to.
func Active(r api.Rollout) string {
	return r.Active + ", activated by " + Bringer(r.By) + When(!r.Commanded && r.By != kernel.InProcess, " and then unpinned")
}

// OnTrial says what the release on trial does.
func OnTrial(t api.Trial) string {
	switch {
	case t.Release == "":
		return "none"
	case t.Share == 0:
		return t.Release + " shadows it"
	}
	return fmt.Sprintf("%s governs %d%% of requestors", t.Release, t.Share)
}
