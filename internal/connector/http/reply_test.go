package http

import (
	"compress/gzip"
	"fmt"
	nethttp "net/http"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

func answer(t *testing.T, handle nethttp.HandlerFunc) connector.Outcome {
	return do(connect(t, object{"url": serve(t, handle).URL, "max_reply": canon.Int(2000)}), object{"get": "/"})
}

func gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	say(w, text)
	_ = w.Close()
	return out.String()
}

const (
	okHead   = "HTTP/1.1 200 OK\r\n"
	gzipHead = okHead + "Content-Encoding: gzip\r\n\r\n"
)

func TestResult(t *testing.T) {
	got := answer(t, raw("HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 201 Made\r\nX-A: 1\r\nx-a: caf\xe9\r\n\r\n{}"))
	equal(t, "result", canon.Text(got.Result), `{"body":{},"headers":{"x-a":"1, caf�"},"links":{},"ok":true,"status":201}`)
	equal(t, "status", got.Result["status"], any(canon.Number("201")))
}

func TestBody(t *testing.T) {
	full := strings.Repeat("x", 2000)
	for reply, want := range map[string]any{
		okHead + "\r\n": nil,
		okHead + "\r\n12345678901234567890123.10": canon.Number("12345678901234567890123.10"),
		okHead + "\r\n" + `{"a":1,"a":2}`:         `{"a":1,"a":2}`,
		okHead + "\r\nca\xfff":                    "ca\uFFFDf",
		okHead + "\r\n" + full:                    full,
		gzipHead + gzipped(full):                  full,
		gzipHead:                                  nil,
	} {
		equal(t, "body", wantOK(t, answer(t, raw(reply)))["body"], want)
	}
}

func TestIncompleteReplyIsUnanswered(t *testing.T) {
	const tooLarge = "HTTP 200, but the reply is larger than max_reply"
	for reply, detail := range map[string]string{
		okHead + "\r\n" + strings.Repeat("x", 2001):             tooLarge,
		gzipHead + gzipped(strings.Repeat("x", 2001)):           tooLarge,
		gzipHead + gzipped(strings.Repeat("x", 1<<20)):          tooLarge,
		gzipHead + strings.Repeat(gzipped(""), 1000):            tooLarge,
		gzipHead + gzipped("some text")[:15]:                    "HTTP 200, but the reply is not valid gzip",
		gzipHead + "this is plain text":                         "HTTP 200, but the reply is not valid gzip",
		okHead + "Content-Length: 9\r\n\r\n123":                 "HTTP 200, but the reply was cut short",
		okHead + "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n": "HTTP 200, but the reply was cut short",
		okHead + "Content-Type: application/json\r\n\r\n[1, 2":  "HTTP 200, but the reply was cut short",
		okHead + "X-A: 1\r\n":                                   "the connection closed before an answer",
		okHead + "X-A: " + strings.Repeat("x", maxHead):         "the reply's headers are too large",
		strings.Repeat("HTTP/1.1 100 Go\r\n\r\n", maxHead/10):   "the reply's headers are too large",
		"SSH-2.0 hello\r\n":                                     "the reply is malformed",
	} {
		connectortest.WantOutcome(t, answer(t, raw(reply)), connector.Unanswered, detail)
	}
}

func TestRetryAfter(t *testing.T) {
	const date = "\r\nDate: Mon, 02 Jan 2006 15:04:05 GMT"
	for header, want := range map[string]time.Duration{
		"7": 7 * time.Second, "-7": 0, "soon": 0, "99999999999999999999999": 1<<63 - 1,
		"Mon, 02 Jan 2006 15:05:05 GMT" + date: time.Minute,
		"Mon, 02 Jan 2006 15:05:05 GMT":        0,
	} {
		got := answer(t, raw("HTTP/1.1 503 Busy\r\nRetry-After: "+header+"\r\n\r\n"))
		connectortest.WantOutcome(t, got, connector.Answered, "HTTP 503")
		equal(t, header, got.RetryAfter, want)
	}
}

func TestLinks(t *testing.T) {
	s := serve(t, func(w writer, r request) {
		w.Header()["Link"] = []string{
			`<?page=2&ids=1,2;3>; title="a, <b>; rel=no"; REL="Next last", <other#top>;rel=sibling`,
			`<http://` + r.Host + `/api/a%2Fb c>; rel=self, </later>; rel=next, </api?x>; rel=root`,
			`</api2/x>; rel=near, <../../x>; rel=up, <https://` + r.Host + `/api/x>; rel=scheme`,
			`<//example.com/api/x>; rel=away, </api/%zz>; rel=broken, </api/%2e%2e/x>; rel=dots`,
		}
	})
	c := connect(t, object{"url": s.URL + "/api"})
	first := object{"post": "/v1/items", "query": object{"page": "1"}, "json": "q"}
	result := wantOK(t, do(c, first))
	equal(t, "links", canon.Text(result["links"]), canon.Text(object{
		"next": "/v1/items?page=2&ids=1,2;3", "last": "/v1/items?page=2&ids=1,2;3", "sibling": "/v1/other",
		"self": "/a%2Fb%20c", "root": "/?x", "near": s.URL + "/api2/x", "up": s.URL + "/x",
		"scheme": fmt.Sprintf("https://%s/api/x", s.Listener.Addr()), "away": "http://example.com/api/x",
		"broken": "invalid:/api/%zz", "dots": "/%2e%2e/x",
	}))

	next, err := Kind.NextPage(first, result, "next")
	equal(t, "error", err, nil)
	wantOK(t, do(c, next))
	equal(t, "second page", s.received()[1].RequestURI+" "+s.received()[1].body, `/api/v1/items?page=2&ids=1,2;3 "q"`)
	equal(t, "first request", canon.Text(first), `{"json":"q","post":"/v1/items","query":{"page":"1"}}`)
	if none, err := Kind.NextPage(first, result, "prev"); none != nil || err != nil {
		t.Errorf("a missing link gave %v, %v", none, err)
	}
	for _, rel := range []string{"near", "up", "scheme", "away", "broken", "dots"} {
		_, err := Kind.NextPage(first, result, rel)
		wantError(t, err, rel)
	}
}
