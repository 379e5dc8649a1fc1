package git_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector/git"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

// The ledger counts pushes as they arrive, since a repository would hide a second one.
func TestConnectorContract(t *testing.T) {
	t.Parallel()
	connectortest.Run(t, func(t *testing.T) connectortest.Subject {
		r := newRepository(t, map[string]string{"flood": strings.Repeat("x", 2<<20), "echo": connectortest.Secret})
		var ledger atomic.Int64
		backend, begun, ended := r.backend(), make(chan struct{}), make(chan struct{})
		target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			sent, _ := io.ReadAll(request.Body)
			request.Body = io.NopCloser(bytes.NewReader(sent))
			switch user, password, _ := request.BasicAuth(); {
			case user != "me" || password != connectortest.Secret:
				w.WriteHeader(http.StatusUnauthorized)
				return
			case bytes.Contains(sent, []byte("refs/heads/slow")):
				close(begun)
				<-request.Context().Done()
				close(ended)
				return
			case bytes.Contains(sent, []byte("refs/heads/effect")):
				ledger.Add(1)
			}
			backend.ServeHTTP(w, request)
		}))
		t.Cleanup(target.Close)
		push := pushOf(t, r.open(), "effect", r.base, adding("a"))
		return connectortest.Subject{
			Kind: git.New(nil), Addr: target.Listener.Addr().String(),
			Settings: `{url: "http://ADDR", max_reply: 65536, user: me, password: "${{ env.SECRET }}"}`,
			Effect:   canon.Text(object{"push": push}), Commit: "refs/heads/effect", Ledger: func() int { return int(ledger.Load()) },
			Slow:  canon.Text(object{"push": with(push, object{"branch": "slow"})}),
			Begun: func() { <-begun }, Ended: func() { <-ended },
			Flood: `{"file": {"at": "main", "path": "flood"}}`, Echo: `{"file": {"at": "main", "path": "echo"}}`,
		}
	})
}
