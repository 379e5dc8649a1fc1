package http

import (
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/connector"
)

func TestRequestEncoding(t *testing.T) {
	for call, want := range map[string]string{
		`{"get":"/"}`:                              "GET /api/",
		`{"post":"/a/"}`:                           "POST /api/a/ 0",
		`{"delete":"/a%2Fb/é x?q=é"}`:              "DELETE /api/a%2Fb/%C3%A9%20x?q=%C3%A9",
		`{"get":"/~!$&'()*+,;=:@[]_-/\"<>\\^{|}"}`: "GET /api/~!$&'()*+,;=:@[]_-/%22%3C%3E%5C%5E%7B%7C%7D",
		`{"get":"/a?z=1","query":{"b":[2,null,true],"a&":"x y=","n":null}}`: "GET /api/a?z=1&a%26=x+y%3D&b=2&b=true",
		`{"put":"/a","json":{"b":9007199254740993,"a":1.50}}`:               `PUT /api/a 30 application/json {"a":1.5,"b":9007199254740993}`,
		`{"patch":"/a","json":null,"headers":{"content-type":"x/y"}}`:       "PATCH /api/a 4 x/y null",
		`{"post":"/a","form":{"n":null,"i":[null,{"p":"a&b"},2]}}`:          "POST /api/a 32 application/x-www-form-urlencoded i%5B0%5D%5Bp%5D=a%26b&i%5B1%5D=2",
	} {
		s := serve(t, nil)
		wantOK(t, do(connect(t, object{"url": s.URL + "/api/"}), parsed(t, call)))
		r := s.received()[0]
		got := strings.Join([]string{r.Method, r.RequestURI, r.Header.Get("Content-Length"), r.Header.Get("Content-Type"), r.body}, " ")
		equal(t, call, strings.TrimSpace(got), want)
	}
}

func TestConnectorHeaderOverridesCallHeader(t *testing.T) {
	s := serve(t, nil)
	c := connect(t, object{"url": s.URL, "headers": object{"X-Tenant": " ours\n", "X-Version": canon.Number("4.0")}})
	wantOK(t, do(c, object{"get": "/", "headers": object{"x-tenant": "theirs", "If-Match": canon.Int(31)}}))
	for name, want := range map[string]string{"X-Tenant": "ours", "X-Version": "4.0", "If-Match": "31", "Accept-Encoding": "gzip"} {
		equal(t, name, strings.Join(s.received()[0].Header[name], ","), want)
	}
}

func TestInvalidRequestsAreNotSent(t *testing.T) {
	s := serve(t, nil)
	c := connect(t, object{"url": s.URL})
	for call, want := range map[string]string{
		`{}`:                                      "exactly one",
		`{"get":"/","post":"/"}`:                  "exactly one",
		`{"get":"a"}`:                             "get: must be a path",
		`{"get":7}`:                               "get: must be a path",
		`{"get":"//a"}`:                           "get: a path segment",
		`{"get":"/a/.."}`:                         "get: a path segment",
		`{"get":"/a/./b"}`:                        "get: a path segment",
		`{"get":"/a/.%2E/b"}`:                     "get: a path segment",
		`{"get":"/a/..%2Fb"}`:                     "get: a path segment",
		`{"get":"/a/..%5Cb"}`:                     "get: a path segment",
		`{"get":"/a/..;x/b"}`:                     "get: a path segment",
		`{"get":"/a#b"}`:                          "get: may not contain",
		`{"get":"/a\r\nb"}`:                       "get: may not contain",
		`{"get":"/a?b=5%"}`:                       "get: has a %",
		`{"get":"/","json":1}`:                    "json: cannot be sent with get",
		`{"put":"/","json":1,"form":{}}`:          "form: cannot be used together with json",
		`{"put":"/","form":"a=b"}`:                "form: must be a mapping",
		`{"put":"/","form":{"a":[{"b][":1}]}}`:    "form.a: a nested key",
		`{"get":"/","query":{"a":[[1]]}}`:         "query.a: must be text",
		`{"get":"/","headers":{"A":"b\r\nC: d"}}`: "headers.A: may not contain a line break",
		`{"get":"/","headers":{"A":"b "}}`:        "headers.A: may not start or end",
		`{"get":"/","headers":{"A":null}}`:        "headers.A: must be text",
		`{"get":"/","headers":{"A b":"c"}}`:       "headers.A b: is not a header name",
		`{"get":"/","headers":{"A":1,"a":2}}`:     "headers.a: is given twice",
		`{"get":"/","headers":{"host":"b"}}`:      "headers.host: is set by the connector",
	} {
		wantError(t, Kind.CheckRequest(parsed(t, call)), want)
		equal(t, call, do(c, parsed(t, call)).Delivery, connector.NotSent)
	}
	equal(t, "connections", s.connections.Load(), 0)
}

func TestEmbedEscapesOrRejectsValues(t *testing.T) {
	const refused = "refused"
	price, _ := money.New("5", "GBP")
	for _, c := range []struct {
		before string
		value  any
		want   string
	}{
		{"/a/", "b/c", "b%2Fc"},
		{"/a/", "b?c#d e", "b%3Fc%23d%20e"},
		{"/a/", "%2e", "%252e"},
		{"/a/", canon.Number("9007199254740993"), "9007199254740993"},
		{"/a/", []any{"b/c", true}, "b%2Fc/true"},
		{"/a/v1", ".", "."},
		{"/a/v1", "", ""},
		{"/a?q=", "../b&c=d e", "..%2Fb%26c%3Dd+e"},
		{"/a?q=", "", ""},
		{"/a?q=", price, strings.ReplaceAll(price.String(), " ", "+")},
		{"", "/a", refused},
		{"/a/", "", refused},
		{"/a/", ".", refused},
		{"/a/", "..", refused},
		{"/a/", "../b", refused},
		{"/a/.", ".", refused},
		{"/a/", nil, refused},
		{"/a/", object{}, refused},
		{"/a/", []any{}, refused},
		{"/a/v", []any{"b", ""}, refused},
		{"/a/", []any{"b", ".."}, refused},
		{"/a?q=", nil, refused},
		{"/a?q=", []any{"b"}, refused},
	} {
		got, err := Kind.Embed("get", c.before, c.value)
		if err != nil {
			got = refused
		}
		equal(t, c.before+" with "+canon.Text(c.value), got, c.want)
	}
	for i, field := range Kind.Fields {
		equal(t, field+" escapes", Kind.Escapes(field), i < 5)
	}
}
