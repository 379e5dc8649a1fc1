package rollout_test

import (
	"fmt"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// BenchmarkShadow times a verified payment, alone and with a release that shadows it.
func BenchmarkShadow(b *testing.B) {
	roomy := []string{"2000 GBP", "9000000 GBP"}
	for _, name := range []string{"alone", "shadowed"} {
		b.Run(name, func(b *testing.B) {
			s := Start(b, server.Config{})
			s.Serve(editRelease(roomy))
			if name == "shadowed" {
				pushed := Must(s.Admin.PushRelease(b.Context(), newPush(b, editRelease(roomy, stricter))))(b)
				Must(s.Admin.TryRelease(b.Context(), pushed.Manifest.ID, api.NewTrial{}))(b)
			}
			for n := 0; b.Loop(); n++ {
				Want(b, "200 verified", Outcome(s.Propose(Pay(fmt.Sprint(n), fmt.Sprint(n), 1), Patience)))
			}
			b.ReportMetric(float64(Must(s.Admin.Rollout(b.Context()))(b).Skipped), "skipped")
		})
	}
}
