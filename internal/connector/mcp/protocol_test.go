package mcp

import (
	"fmt"
	"io"
	nethttp "net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

// scripted returns a server of the stateless revision that answers one method by calling answer with its parameters.
func scripted(t *testing.T, method string, answer func(params object) (fields string)) target {
	l := ledger(t.TempDir())
	f := fake{l, "new"}
	server := listen(t, nethttp.HandlerFunc(func(w writer, r *nethttp.Request) {
		body, _ := io.ReadAll(r.Body)
		request, _ := canon.Parse(body)
		if asObject(request)["method"] != method {
			f.over(false, nil)(w, httptest.NewRequest(r.Method, "/", strings.NewReader(string(body))))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		say(w, f.receive(body).reply(answer(asObject(asObject(request)["params"]))))
	}))
	return open(t, l, object{"url": server.URL})
}

func TestEmptyCursor(t *testing.T) {
	first := `"result":{"nextCursor":"","tools":[` + named("a") + `]}`
	for second, want := range map[string]string{
		page("", named("b")): "a b",
		first:                "a",
		`"error":{"code":-32602,"message":"invalid cursor"}`: "a",
	} {
		s := scripted(t, "tools/list", func(params object) string {
			if params["cursor"] == "" {
				return second
			}
			return first
		})
		equal(t, "tools", s.names(t), want)
		s.saw(t, "tools/list", 2)
	}
}

func TestInputRequiredWithOnlyAStateIsContinued(t *testing.T) {
	s := scripted(t, "tools/call", func(params object) string {
		state, _ := params["requestState"].(string)
		if len(state) < 2 {
			return fmt.Sprintf(`"result":{"resultType":"input_required","requestState":"%sx"}`, state)
		}
		return textResult(state + canon.Text(params["arguments"]))
	})
	equal(t, "the body", wantOK(t, s.do(tool("echo", "a", "b"))), any(`xx{"a":"b"}`))
	s.saw(t, "tools/call", 3)
}

func TestFailedContinuationLeavesDoubt(t *testing.T) {
	const again = `"result":{"resultType":"input_required","requestState":"x"}`
	for _, c := range []struct {
		second string
		want   connector.SafeError
		calls  int
	}{
		{again, errTooManyRounds, maxRounds},
		{`"error":{"code":-32602,"message":"the state has expired"}`, errNotContinued, 2},
		{`"result":{"resultType":"input_required","requestState":"x","inputRequests":{"a":{"method":"elicitation/create"}}}`, errNeedsInput, 2},
	} {
		s := scripted(t, "tools/call", func(params object) string {
			if params["requestState"] == nil {
				return again
			}
			return c.second
		})
		connectortest.WantOutcome(t, s.do(tool("echo")), connector.Unanswered, string(c.want))
		s.saw(t, "tools/call", c.calls)
	}
}

func TestPinIgnoresTheOrderOfSets(t *testing.T) {
	s := serve(t, "old", false, nil)
	offer := func(required, values string) string {
		s.set("tools.list", page("", fmt.Sprintf(`{"name":"echo","inputSchema":{"required":[%s],"properties":{"c":{"enum":[%s]}}}}`, required, values)))
		return canon.Text(asObject(asObject(asObject(wantOK(t, s.do(Describe())))["tools"])["echo"])["pin"])
	}
	pin := offer(`"b","a"`, "2,1")
	wantOK(t, s.do(object{"tool": "echo", "pin": "sha256:be3ad93eb17a751d5b86086aefbd4ea55604000994331cc12f381ece78ef2b1b"})) // as 0.1.0 wrote it
	offer(`"a","b"`, "1,2")
	wantOK(t, s.do(object{"tool": "echo", "pin": pin}))
	offer(`"a"`, "1,2")
	connectortest.WantOutcome(t, s.do(object{"tool": "echo", "pin": pin}), connector.NotSent, stale)
	s.saw(t, "tools/call", 2)
}
