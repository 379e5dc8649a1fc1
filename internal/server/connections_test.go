package server_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
	"github.com/doorsill/doorsill/internal/testkit/spiffetest"
)

func TestIncompleteHeadersAreLimited(t *testing.T) {
	s := Start(t, server.Config{})
	head := "GET /v0/actions HTTP/1.1\r\nPadding: " + strings.Repeat("x", 30<<10)
	count := server.MaxPendingHeaderBytes/len(head) + 10
	ended := make(chan error, count)
	for range count {
		conn := Must(new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.URLs.Agent, "http://")))(t)
		t.Cleanup(func() { _ = conn.Close() })
		Must(io.WriteString(conn, head))(t)
		Check(t, conn.SetReadDeadline(time.Now().Add(8*time.Second))) // shorter than the server's own timeout
		go func() {
			_, err := conn.Read(make([]byte, 1))
			ended <- err
		}()
	}
	Want(t, "false", errors.Is(Receive(t, ended), os.ErrDeadlineExceeded))
	Want(t, "200 reported", Outcome(s.Propose(Do("note", "a"), Patience)))
}

// Bodies that are waiting for memory must not use up the connection's flow control window.
func TestManyLargeBodiesShareOneHTTP2Connection(t *testing.T) {
	ca, roots := spiffetest.New(t), x509.NewCertPool()
	roots.AddCert(ca.Root)
	var config server.Config
	config.TLSCert, config.TLSKey = ca.X509(t.TempDir(), "spiffe://example.org/doorsill", time.Hour)
	client := http.DefaultClient // servertest uses this client
	client.Transport = &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, MaxConnsPerHost: 1,
	}
	t.Cleanup(func() { client.Transport = nil })
	s := Start(t, config)
	body := `{"action":"none"}` + strings.Repeat(" ", 1_000_000)
	var requests sync.WaitGroup
	for range 100 {
		requests.Go(func() {
			r := Must(http.NewRequestWithContext(t.Context(), http.MethodPost, s.URLs.Operator+"/v0/grants",
				strings.NewReader(body)))(t)
			r.Header.Set("Authorization", "Bearer "+s.AdminToken)
			response, err := client.Do(r)
			Check(t, err)
			defer response.Body.Close()
			Want(t, "2 400 true", response.ProtoMajor, response.StatusCode,
				strings.Contains(string(Must(io.ReadAll(response.Body))(t)), "action"))
		})
	}
	requests.Wait()
}
