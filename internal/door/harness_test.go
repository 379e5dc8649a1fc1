package door_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) { pgtest.MainParallel(m) }

// doors is a running server, with a credential for each door.
type doors struct {
	*Site
	agent, operator, worker client.Door
}

func startDoors(t testing.TB, config server.Config) doors {
	s := Start(t, config)
	return doors{s, client.Door(s.Agent), client.Door(s.Admin), client.Door(s.Worker())}
}

func onBothDatabases(t *testing.T, test func(*testing.T, doors)) {
	pgtest.Each(t, func(t *testing.T, url string) { test(t, startDoors(t, server.Config{Database: url})) })
}

// call is a raw HTTP request. Unlike the client package, it can send malformed input.
type call struct {
	door        client.Door
	route, body string
	header      http.Header
}

func (c call) String() string { return fmt.Sprintf("%.100q %.200q %.100q", c.route, c.body, c.header) }

type reply struct {
	status int
	header http.Header
	body   string
}

func (c call) do(t testing.TB) reply { return c.stream(t, strings.NewReader(c.body)) }

func (c call) stream(t testing.TB, body io.Reader) reply {
	t.Helper()
	method, path, _ := strings.Cut(c.route, " ")
	r := Must(http.NewRequestWithContext(t.Context(), method, c.door.URL+path, body))(t)
	r.Header.Set("Authorization", "Bearer "+c.door.Token)
	maps.Copy(r.Header, c.header)
	response, err := http.DefaultTransport.RoundTrip(r)
	Check(t, err)
	defer response.Body.Close()
	return reply{response.StatusCode, response.Header, string(Must(io.ReadAll(response.Body))(t))}
}

// raw starts a POST on a new connection. The text in rest follows the Host and Authorization headers.
func raw(t testing.TB, at client.Door, path, rest string) *net.TCPConn {
	conn := Must(net.Dial("tcp", strings.TrimPrefix(at.URL, "http://")))(t)
	t.Cleanup(func() { _ = conn.Close() })
	Must(fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer %s\r\n%s", path, at.Token, rest))(t)
	return conn.(*net.TCPConn)
}

// defect returns "" if the reply is a success, a decision with reasons or a problem with a 4xx status. Otherwise it
// says what is wrong.
func (r reply) defect() string {
	var problem api.Problem
	var decision api.Decision
	switch kind := r.header.Get("Content-Type"); {
	case r.status >= 500, r.status/100 == 3:
		return "a request must not be able to cause this status"
	case r.status == http.StatusNoContent, r.status == http.StatusOK && kind == "application/jsonl":
	case !json.Valid([]byte(r.body)) || !utf8.ValidString(r.body):
		return "the body is not JSON"
	case kind == "application/problem+json":
		_ = json.Unmarshal([]byte(r.body), &problem)
		if problem.Status != r.status || problem.Title == "" || problem.Detail == "" || len(r.body) > 8<<10 {
			return "the problem is incomplete or too long"
		}
	case kind != "application/json":
		return "the content type is " + kind
	case r.status >= 300:
		_ = json.Unmarshal([]byte(r.body), &decision)
		if decision.Candidate == "" || decision.Status() != r.status {
			return "the body is not a decision with that status"
		}
	}
	return ""
}

// expect makes the call, and checks that the reply is well formed, contains the text and has the status. A zero status
// matches any.
func (c call) expect(t testing.TB, status int, text string) reply {
	t.Helper()
	return c.do(t).check(t, c, status, text)
}

func (r reply) check(t testing.TB, to any, status int, text string) reply {
	t.Helper()
	if defect := r.defect(); defect != "" || status != 0 && r.status != status || !strings.Contains(r.body, text) {
		t.Errorf("%v\ngot %d %.400q, want %d with %q; %s", to, r.status, r.body, status, text, defect)
	}
	return r
}

func (d doors) post(body string) call { return call{d.agent, "POST /v0/intents", body, nil} }

func (d doors) note(args string) call { return d.post(`{"action":"note","args":{` + args + `}}`) }

func (d doors) pay(account, value string) call {
	return d.post(fmt.Sprintf(`{"action":"pay","args":{"invoice":"%x","account":"%s","amount":{"currency":"GBP","value":%s}}}`,
		rand.Uint64(), account, value))
}

func (d doors) grant(terms string) call {
	return call{d.operator, "POST /v0/grants", `{"requestor":"person:a","agent":"agent:a","actions":["*"],` + terms + `}`, nil}
}
