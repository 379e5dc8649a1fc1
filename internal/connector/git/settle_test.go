package git_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/server"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const noSettleRelease = `
version: 1
connectors:
  repo: {git: {url: "REMOTE", timeout: 3s}}
actions:
  push:
    effect: irreversible
    input: {type: object}
    execute: {connector: repo, push: FIELDS}
    readback: {connector: repo, pushed: FIELDS, absent: "!result.body.found", applied: result.body.found}
    recovery: {settles_within: 0s, attempts: 1, escalate_after: 5s}
policy:
  - {name: all, actions: ["*"], then: allow}
`

// The socket belongs to git, so the operating system may deliver a push after git has been killed.
func TestPushThatMayStillArriveIsNotCalledFailed(t *testing.T) {
	t.Parallel()
	r := newRepository(t, map[string]string{"a": "a"})
	backend, delayed := r.backend(), make(chan *http.Request, 1)
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		sent, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(sent))
		if bytes.Contains(sent, []byte("refs/heads/late")) {
			delayed <- request.Clone(t.Context())
			panic(http.ErrAbortHandler)
		}
		backend.ServeHTTP(w, request)
	}))
	defer remote.Close()
	s := st.Start(t, server.Config{})
	s.Serve(noSettleRelease, "REMOTE", remote.URL, "FIELDS", canon.Text(pushOf(t, r.open(), "late", r.base, adding("b"))))
	id := s.Propose(api.Proposal{Action: "push", Args: []byte("{}")}, 1).Intent.ID
	st.Want(t, "escalated", st.Must(s.Agent.Intent(t.Context(), id, st.Patience))(t).State)
	backend.ServeHTTP(httptest.NewRecorder(), st.Receive(t, delayed))
	st.Must(s.Admin.Reconcile(t.Context(), id))(t)
	st.Want(t, "verified true", st.Must(s.Agent.Intent(t.Context(), id, 0))(t).State, r.tip("late") != "")
}
