package server_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const (
	traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	traceparent = "00-" + traceID + "-00f067aa0ba902b7-01"
)

// send makes a request and returns the response body. The headers are alternating names and values.
func send(t *testing.T, method, url, token, body string, headers ...string) string {
	t.Helper()
	request := Must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))(t)
	for pair := range slices.Chunk(append(headers, "Authorization", "Bearer "+token, "Accept",
		"application/json, text/event-stream"), 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	Check(t, err)
	defer response.Body.Close()
	return string(Must(io.ReadAll(response.Body))(t))
}

func TestTraceContextPropagatesFromEveryDoorToEveryCall(t *testing.T) {
	s := Start(t, server.Config{})
	headers, passed := []string{
		"traceparent", traceparent, "tracestate", "a=1",
	}, fmt.Sprint(slices.Repeat([]string{traceparent + " a=1"}, 3))
	rest := func(name string, headers ...string) {
		send(t, "POST", s.URLs.Agent+"/v0/intents?wait=1m", s.Agent.Token,
			fmt.Sprintf(`{"action":"pay","args":%s}`, Pay(name, name, 1).Args), headers...)
	}
	mcp := func(name, meta string, headers ...string) {
		call := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":%s,"_meta":{%s}}}`, Pay(name, name, 1).Args, meta)
		send(t, "POST", s.URLs.Agent+"/mcp", s.Agent.Token, call,
			append(headers, "Mcp-Session-Id", "earlier", "Mcp-Protocol-Version", "2025-11-25")...)
	}
	rest("rest", headers...)
	Want(t, passed, s.Target.Traces())
	mcp("header", "", headers...)
	Want(t, passed, s.Target.Traces())
	mcp("meta", `"traceparent":"`+traceparent+`","tracestate":"a=1"`, "traceparent",
		"00-"+strings.Repeat("1", 32)+"-00f067aa0ba902b7-01")
	Want(t, passed, s.Target.Traces())
	rest("unreadable", "traceparent", "00-"+strings.Repeat("0", 32)+"-00f067aa0ba902b7-01", "tracestate", "a=1")
	Want(t, `[" " " " " "]`, fmt.Sprintf("%q", s.Target.Traces()))

	parcel := Do("ship", "parcel")
	parcel.Traceparent = traceparent
	s.Propose(parcel, 0)
	Want(t, traceparent, Must(s.Worker().Claim(t.Context(), api.Claim{}, Patience))(t).WorkOrder.Traceparent)
	Want(t, "4", len(Must(s.Admin.Search(t.Context(), api.Search{Trace: traceID}, client.Page{}))(t).Stories))
}

func TestSpansShareOneTraceAndContainNoContent(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
	defer otel.SetTracerProvider(noop.NewTracerProvider())
	s := Start(t, server.Config{})
	for _, p := range []api.Proposal{
		Pay("private", "private", 1), {Action: "private"}, {Action: "note", Args: []byte(`{"private":1}`)},
	} {
		p.Traceparent, p.Purpose = traceparent, "private"
		s.Propose(p, Patience)
	}
	Check(t, s.Stop(t.Context()))
	names, sent := map[string]int{}, strings.Join(s.Target.Traces(), "")
	for _, span := range tracetest.SpanStubsFromReadOnlySpans(spans.Ended()) {
		if text := fmt.Sprint(span.Name, span.Attributes, span.Events, span.Status); strings.Contains(text,
			"private") || strings.Contains(text, Secret) {
			t.Errorf("a span has content: %s", text)
		}
		if span.SpanContext.TraceID().String() == traceID {
			names[fmt.Sprint(span.Name, "/", strings.Contains(sent, span.SpanContext.SpanID().String()))]++
		}
	}
	Want(t, "map[call bank/true:3 propose/false:3 readback/false:1 send/false:1]", names)
}

func TestMetrics(t *testing.T) {
	pgtest.Each(t, func(t *testing.T, database string) {
		s := Start(t, server.Config{Database: database})
		for _, p := range []api.Proposal{
			Pay("private", "a", 1), Pay("private", "a", 1), Pay("b", "b", 900), {Action: "private"}, Do("note", Doubtful),
		} {
			s.Propose(p, Patience)
		}
		Must(s.Admin.Halt(t.Context(), api.HaltRequest{Connector: "paced"}))(t)
		scraped := send(t, "GET", s.URLs.Operator+"/metrics", s.Admin.Token, "")
		for _, line := range []string{
			`decisions_total{action="pay",decision="admitted",duplicate="true"} 1`,
			`decisions_total{action="",decision="blocked",duplicate="false"} 1`,
			`attempts_total{action="note",outcome="in_doubt"} 1`,
			`readbacks_total{action="pay",finding="applied"} 1`,
			`open_intents{state="escalated"} 1`,
			`oldest_intent_age_seconds{state="awaiting_approval"} \d+\.\d+`,
			`oldest_intent_age_seconds{state="unknown"} 0`,
			`call_duration_seconds_count{connector="bank",delivery="answered"} 5`,
			`halted{connector="paced"} 1`,
		} {
			if !regexp.MustCompile(`(?m)^doorsill_` + line + `$`).MatchString(scraped) {
				t.Errorf("%s is not among:\n%s", line,
					strings.Join(regexp.MustCompile(`(?m)^doorsill_.*`).FindAllString(scraped, -1), "\n"))
			}
		}
		Want(t, "false false", strings.Contains(scraped, "private"),
			strings.Contains(send(t, "GET", s.URLs.Operator+"/metrics", s.Agent.Token, ""), "doorsill_"))
	})
}
