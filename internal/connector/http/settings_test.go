package http

import (
	"fmt"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

// wantErrors reads a file, and compares the positions of its errors, written as "line:field".
func wantErrors(t *testing.T, yaml, want string, read func(*yamlfile.Node)) {
	t.Helper()
	var diags yamlfile.Diagnostics
	read(yamlfile.Parse("f", []byte(yaml), &diags))
	var places []string
	for _, diag := range diags.Sorted() {
		places = append(places, fmt.Sprintf("%d:%s", diag.Line, diag.Field))
	}
	if strings.Join(places, " ") != want || strings.Contains(diags.Error(), "hunter2") {
		t.Errorf("%s\ngave\n%v\nwant %q", yaml, diags, want)
	}
}

func TestInvalidSettingsAreReported(t *testing.T) {
	const url, oauth = "url: https://a.test\n", "oauth:\n  token_url: https://a.test/t?p=1\n  client_id: 7\n  client_secret: hunter2\n"
	cert, _ := newCertificate(t)
	_, otherKey := newCertificate(t)
	for yaml, want := range map[string]string{
		url + "timeout: 5s\nmax_reply: 67108864\n" + oauth: "",
		"timeout: 5s":                   "1:url",
		"url: hunter2":                  "1:url",
		"url: [hunter2]":                "1:url",
		"url: ftp://hunter2":            "1:url",
		"url: https://a:hunter2@a.test": "1:url",
		"url: https://a.test?hunter2":   "1:url",
		"url: https://a.test/#hunter2":  "1:url",
		"url: https://a.test/a/..":      "1:url",
		"url: https://a.test:70000":     "1:url",
		url + "max_reply: 67108865":     "2:max_reply",
		url + "header: {}":              "2:header",
		url + "headers:\n  Host: a\n  A: [b]\n  C: \"hunter2\\nx\"":      "3:headers.Host 4:headers.A 5:headers.C",
		url + "tls:\n  ca: hunter2\n  insecure: true":                    "3:tls.ca 4:tls.insecure",
		url + "tls:\n  key: hunter2":                                     "2:tls.cert",
		url + "tls:\n  cert: hunter2\n  key: hunter2":                    "3:tls.cert",
		url + fmt.Sprintf("tls:\n  cert: %q\n  key: %q", cert, otherKey): "4:tls.key",
		url + "oauth:\n  scope: a\n  client_id: ''":                      "2:oauth.client_secret 2:oauth.token_url 3:oauth.scope 4:oauth.client_id",
		url + oauth + "  params: {scope: a}":                             "6:oauth.params.scope",
		url + oauth + "headers: {authorization: hunter2}":                "2:oauth",
	} {
		wantErrors(t, yaml, want, func(n *yamlfile.Node) { Kind.Open(n) })
	}
}

func TestUnknownValuesGiveNoErrorsAndNoCalls(t *testing.T) {
	_, key := newCertificate(t)
	yaml := fmt.Sprintf("url: x\nheaders: {X-Key: x}\ntls: {ca: x, cert: x, key: %q}\noauth: x", key)
	wantErrors(t, yaml, "", func(n *yamlfile.Node) {
		for _, unknown := range []*yamlfile.Node{n.Get("url"), n.Get("headers").Get("X-Key"), n.Get("tls").Get("ca"), n.Get("tls").Get("cert"), n.Get("oauth")} {
			unknown.Mute()
		}
		o := Kind.Open(n)
		equal(t, "secrets", len(o.Secrets), 0)
		connectortest.WantOutcome(t, do(o.Connector, object{"get": "/"}), connector.NotSent, string(errUnbuildable))
	})
}

func TestDestination(t *testing.T) {
	for url, want := range map[string]string{
		"HTTPS://API.Example.test:443/V1/": "https://api.example.test/V1",
		"http://a.test:443/\n":             "http://a.test:443",
		"http://[::1]:80/a%2Fb c":          "http://[::1]/a%2Fb%20c",
		"https://bücher.test":              "https://xn--bcher-kva.test",
	} {
		equal(t, url, opened(t, object{"url": url}).Destination, want)
	}
}

func TestSecrets(t *testing.T) {
	headers := object{"authorization": "Bearer  abc\n", "Cookie": "s=1", "X-Api-Key": "k1", "Accept": "text/plain"}
	secrets := opened(t, object{"url": "https://a.test", "headers": headers}).Secrets
	equal(t, "secrets", strings.Join(secrets, "|"), "s=1|k1|Bearer  abc|abc")
	for place, want := range map[[2]string]bool{
		{"url", ""}: false, {"url", "https://"}: false, {"url", "https://a.test:"}: false, {"url", "https://a.test/"}: true,
		{"tls.ca"}: false, {"tls.key"}: true, {"oauth.scopes[0]"}: false, {"oauth.client_id"}: false,
		{"oauth.client_secret"}: true, {"oauth.params.audience"}: true, {"headers.X-A"}: true, {"timeout"}: false,
	} {
		equal(t, fmt.Sprint(place), Kind.Secret(place[0], place[1]), want)
	}
}

func TestInvalidCallsAreReported(t *testing.T) {
	for yaml, want := range map[string]string{
		"connector: a\nget: /a/${{ x }}?u=${{ y }}&v=http://b\nquery: ${{ q }}\nheaders: ${{ h }}": "",
		"post: /search\nform: ${{ f }}\nheaders:\n  A: |-\n    ${{ a +\n    b }}":                  "",
		"connector: a":                                  "1:",
		"get: /a\npost: /b":                             "1:",
		"ok: x\ndelete: /a":                             "2:delete",
		"get: ${{ path }}":                              "1:get",
		"get: /a/../${{ x }}":                           "1:get",
		"get: /a\njson: {}":                             "2:json",
		"post: /a\njson: 1\nform: {}":                   "3:form",
		"get: /a\nquery: a=b":                           "2:query",
		"get: /a\nquery:\n  a: {b: c}":                  "3:query.a",
		"get: /a\nheaders:\n  Content-Length: ${{ n }}": "3:headers.Content-Length",
	} {
		wantErrors(t, yaml, want, func(n *yamlfile.Node) { Kind.CheckCall(n, true) })
	}
	wantErrors(t, "delete: /a", "", func(n *yamlfile.Node) { Kind.CheckCall(n, false) })
}
