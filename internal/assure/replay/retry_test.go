package replay_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/assure/replay"
	"github.com/doorsill/doorsill/internal/server"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestARetryRecordedWithoutArgumentsIsMissingAndNotChanged(t *testing.T) {
	t.Parallel()
	site := st.Start(t, server.Config{})
	for range 30 {
		site.Propose(st.Do("note", strings.Repeat("x", 400_000)), st.Patience)
	}
	lines := st.Must(site.Admin.Export(t.Context()))(t)
	export := st.Must(io.ReadAll(lines))(t)
	st.Check(t, errors.Join(lines.Close(), site.Stop(t.Context())))
	live := options
	live.Environ = site.Config.Environ
	report := st.Must(replay.Replay(t.Context(), bytes.NewReader(export), replay.Options{Load: live}))(t)
	st.Check(t, report.Close())
	st.Want(t, "0 true 30", report.Changed, report.Missing > 0, report.Same+report.Missing)
}
