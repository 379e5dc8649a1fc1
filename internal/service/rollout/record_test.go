package rollout_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure/replay"
	"github.com/doorsill/doorsill/internal/assure/scorecard"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// The canary release is never activated, so only starting its trial can put its files in the record.
func TestRolloutRecordSupportsReplayAndDrill(t *testing.T) {
	s := start(t)
	var outcomes []string
	pay := func(by site, model string, pounds int) api.Decision {
		invoice := fmt.Sprint(len(outcomes))
		p := Pay(invoice, invoice, pounds)
		p.Model, p.Run = model, "r"
		d := by.Propose(p, Patience)
		outcomes = append(outcomes, Outcome(d))
		return d
	}
	pay(s, "old", 200)
	s.try(s.push(stricter), 0)
	pay(s, "old", 200)
	in, out := s.canaryTokens(s.try(s.push(stricter, changedRequest, addSection("versions: {model: new}")), 50))
	shared := pay(s.withAgent(in), "new", 200)
	Want(t, "verified", s.withAgent(in).Approve(shared.Intent).State)
	pay(s.withAgent(in), "old", 1)
	pay(s.withAgent(out), "old", 200)
	s.rollBack()
	pay(s.withAgent(in), "old", 200)

	s.activate(s.push(addSection("versions: {model: new}")))
	Must(s.Agent.OpenTurn(t.Context(), "r", api.NewTurn{Versions: api.Versions{Model: "old"}}))(t)
	pay(s, "", 1) // inherits the model of its turn
	pay(s, "new", 1)
	s.rollBack()
	pay(s, "", 1)
	Want(t, "200 verified,200 verified,202 awaiting_approval,403 version_undeclared,"+
		"200 verified,200 verified,403 version_undeclared,200 verified,200 verified", strings.Join(outcomes, ","))

	lines := Must(s.Admin.Export(t.Context()))(t)
	export, err := io.ReadAll(lines)
	Check(t, errors.Join(err, lines.Close()))
	options := server.ReleaseOptions(mcp.Options{})
	options.Lenient = true
	under := func(r *release.Release) (changes []string) {
		report := Must(replay.Replay(t.Context(), bytes.NewReader(export), replay.Options{Release: r, Load: options}))(t)
		for c := range report.Changes() {
			changes = append(changes, fmt.Sprint(c.Resources, c.Was.Decision, ">", c.Now.Decision))
		}
		Want(t, "9 0 <nil>", report.Decisions, report.Missing, report.Close())
		return changes
	}
	Want(t, "[]", under(nil))
	first := Must(release.Parse("doorsill.yaml", []byte(Release), options))(t)
	defer first.Close()
	Want(t, "[[account:2]needs_approval>admitted [account:3]blocked>admitted [account:6]blocked>admitted]", under(first))

	archive := Must(replay.Open(t.Context(), bytes.NewReader(export), replay.Options{Load: options}))(t)
	made := Must(archive.Scenario(t.Context(), shared.Intent.ID))(t)
	Want(t, "true true <nil>", made.Whole, strings.Contains(made.Text, "model: new"), archive.Close())

	drill := scorecard.NewDrill(options, "")
	Check(t, evidence.Read(bytes.NewReader(export), drill.Visit))
	answered := Must(drill.Finish())(t)
	Want(t, "true 7", answered.OK, answered.Intents)
}
