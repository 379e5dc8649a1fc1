package forgetest

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// upgrading checks that the pack's first released contracts are blocked. It then leaves an intent in doubt under an
// edited copy of them, and checks that the intent is still verified after an upgrade to the current pack.
func upgrading(t *testing.T, s *Site) {
	released := servertest.Must(os.ReadFile("../testdata/v0.1.0/" + s.Pack + "@1.yaml"))(t)
	_, actions, _ := strings.Cut(string(released), "\nactions:")
	s.Serve(s.release, "use: ["+s.Pack+"@1]", "actions:"+actions)
	r, args := s.Repo(t), Object{"title": "Ours", "body": agentText}
	withheld := r.Ask("issue.create", args)
	servertest.Want(t, "blocked contract_changed 0", withheld.Decision, withheld.Reasons[0].Code, r.count("/issues"))

	s.Serve(s.release, "use: ["+s.Pack+"@1]", "actions:"+strings.Replace(actions, s.Pack+".issue.create:\n", s.Pack+".issue.create:\n    approval: always\n", 1))
	held := make(chan Object, 1)
	s.InterceptWrite(func(w http.ResponseWriter, sent Object, _ func() int) {
		held <- sent
		w.WriteHeader(http.StatusBadGateway)
	})
	i := r.waiting("issue.create", args)
	servertest.Must(s.Admin.Approve(t.Context(), i.ID, api.Opinion{Digest: i.Digest}))(t)
	sent := servertest.Receive(t, held)

	s.Serve(s.release)
	r.As(r.Own, "POST", "/issues", sent)
	r.wantState(r.readBack(i), api.Verified)
	again := r.Ask("issue.create", args)
	servertest.Want(t, "true "+i.ID+" 1", again.Duplicate, again.Intent.ID, r.count("/issues"))
}
