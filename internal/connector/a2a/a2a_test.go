package a2a_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/a2a"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func remote(t *testing.T, handler http.HandlerFunc) *connectortest.Connector {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return connectortest.Open(t, a2a.Kind, "{url: "+server.URL+"/rpc/}")
}

const (
	send       = `{"send":{"key":"k","text":"go"}}`
	byKey      = `{"task":{"key":"k"}}`
	done       = `{"id":"t","contextId":"k","status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[{"parts":[{"text":"fine"},{"data":{"n":9007199254740993}}]}]}`
	childToken = "dsa_abcdefghijklmnopqrstuvwxyz"
)

func TestRepliesAreConvertedToResults(t *testing.T) {
	for _, c := range []struct{ request, reply, want string }{
		{send, `{"result":{"task":` + done + `}}`, `true completed t fine {"n":9007199254740993}`},
		{send, `{"result":{"message":{"parts":[{"text":"` + childToken + `"}]}}}`, `true message  [redacted] null`},
		{send, `{"error":{"code":-32602,"message":"no"}}`, `false   no null`},
		{send, `{"result":{}}`, `false    null`},
		{send, `<html>`, `false    null`},
		{`{"task":{"id":"t"}}`, `{"result":` + done + `}`, `true completed t fine {"n":9007199254740993}`},
		{byKey, `{"result":{"tasks":[` + done + `]}}`, `true completed t fine {"n":9007199254740993}`},
		{byKey, `{"result":{"tasks":[` + done + `,` + done + `]}}`, `true several   null`},
		// None of these shows that the work was not done.
		{byKey, `{"result":{"tasks":[]}}`, `false no_task   null`},
		{byKey, `{"result":{"tasks":[{"id":"x","contextId":"other"}]}}`, `false    null`},
		{byKey, `{"result":{"tasks":[],"nextPageToken":"more"}}`, `false    null`},
		{byKey, `{"error":{"code":-32601,"message":"no"}}`, `false   no null`},
	} {
		o := remote(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, c.reply)
		}).Do(t.Context(), connectortest.Request(c.request)).Redacted()
		Want(t, "answered "+c.want, o.Delivery, o.Result["ok"], o.Result["state"], o.Result["task"], o.Result["text"], string(canon.Bytes(o.Result["body"])))
	}
}

func TestDelegatedGrantIsSentInHeaderOrNothingIsSent(t *testing.T) {
	got := make(chan string, 3)
	c := remote(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- fmt.Sprint(r.URL.Path, " ", r.Header.Get(a2a.GrantHeader), " ", strings.Contains(string(body), childToken))
		panic(http.ErrAbortHandler)
	})
	delegating := connectortest.Request(`{"send":{"key":"k","text":"go","grant":{}}}`)
	delegator := func(err error) context.Context {
		return connector.WithDelegator(t.Context(), func(context.Context, string, any) (string, error) { return childToken, err })
	}
	Want(t, "not_sent not_sent 0", c.Do(t.Context(), delegating).Delivery, c.Do(delegator(errors.New("wider")), delegating).Delivery, len(got))
	Want(t, "unanswered /rpc/ "+childToken+" false 0", c.Do(delegator(nil), delegating).Delivery, Receive(t, got), len(got))
}

func TestInvalidCallsAreRejectedAtLoad(t *testing.T) {
	for call, want := range map[string]string{
		`effect: read, execute: {connector: remote, send: {key: k, text: go}}`:                                          "cannot be a read",
		`effect: read, execute: {connector: remote}`:                                                                    "exactly one of",
		`effect: irreversible, readback: none, execute: {connector: remote, send: {text: go}}`:                          "intent.key",
		`effect: irreversible, readback: none, execute: {connector: remote, send: {key: k, grant: {agent: "agent:a"}}}`: "how long its grant lasts",
	} {
		text := "version: 1\nconnectors: {remote: {a2a: {url: https://agent.example}}}\nactions: {ask: {input: {type: object}, " + call + "}}"
		if _, err := release.Parse("doorsill.yaml", []byte(text), release.Options{Kinds: []*connector.Kind{a2a.Kind}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", call, err, want)
		}
	}
}

// documentedRelease wraps the example in docs/a2a.md in a release.
func documentedRelease(t *testing.T) string {
	return "version: 1\npolicy: [{name: all, actions: '*', then: allow}]\n" + strings.NewReplacer(
		"# …", "effect: irreversible\n    input: {required: [facility], properties: {facility: {type: string}}}",
		"grant: {", "# grant: {",
	).Replace(Documented(t, "../../../docs/a2a.md"))
}

func TestDocumentedReadback(t *testing.T) {
	for reply, want := range map[string]string{
		`{"tasks":[]}`: "unavailable",
		`{"tasks":[{"id":"t","contextId":"k","status":{"state":"TASK_STATE_FAILED"}}]}`:    "diverged",
		`{"tasks":[{"id":"t","contextId":"k","status":{"state":"TASK_STATE_REJECTED"}}]}`:  "rejected",
		`{"tasks":[{"id":"t","contextId":"k","status":{"state":"TASK_STATE_COMPLETED"}}]}`: "applied",
	} {
		Want(t, want, readBack(t, documentedRelease(t), nil, "ListTasks", reply))
	}
	Want(t, "applied", readBack(t, documentedRelease(t), canon.Object{"task": "t"}, "GetTask", done))
}

func TestReadbackCannotFindWorkAbsent(t *testing.T) {
	text := strings.Replace(documentedRelease(t), `rejected: result.state == "rejected"`,
		`rejected: result.state in ["rejected", "failed"]`+"\n      "+`absent: result.state == "absent"`, 1)
	Want(t, "unavailable", readBack(t, text, nil, "ListTasks", `{"tasks":[]}`))

	r := Must(release.Parse("doorsill.yaml", []byte(text), release.Options{Kinds: []*connector.Kind{a2a.Kind}}))(t)
	defer r.Close()
	var warned []string
	for _, warning := range r.Warnings {
		warned = append(warned, strings.TrimPrefix(warning.Field, "actions.analysis.request."))
	}
	Want(t, "[readback.rejected readback.absent]", warned)
}

// readBack runs a release's readback against an agent that supports one method, and returns the finding.
func readBack(t *testing.T, text string, answer canon.Object, method, result string) contract.Finding {
	agent := remote(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		if strings.Contains(string(body), method) {
			_, _ = io.WriteString(w, `{"result":`+result+`}`)
		}
	})
	r := Must(release.Parse("doorsill.yaml", []byte(text), release.Options{Kinds: []*connector.Kind{a2a.Kind}}))(t)
	defer r.Close()
	action := r.Actions["analysis.request"]
	return outbound.Run(action.ReadBack(action.Vars(contract.Subject{Key: "k"}), answer), func(_ string, request canon.Object) connector.Outcome {
		return agent.Do(t.Context(), request)
	}).Result().Finding
}
