package mcp

import (
	"fmt"
	nethttp "net/http"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

// Each secret holds "hunter2".
func wantNoSecret(t *testing.T, texts map[string]string) {
	t.Helper()
	for place, text := range texts {
		if strings.Contains(text, "hunter2") || !strings.Contains(text, redact.Mark) {
			t.Errorf("the %s is %s", place, text)
		}
	}
}

func TestChildSecretsAreRedacted(t *testing.T) {
	l, logs := ledger(t.TempDir()), new(logBuffer)
	l.set("key", "first-hunter2-line\nsecond-hunter2-line\n")
	environ := []string{"A=hunter2-from-a", "B=hunter2-from-b", "C=hunter2-from-c", "GH_TOKEN=hunter2-inherited", "DB_PASS=hunter2-pass", "MYSQL_PWD=hunter2-mysql", "PLACE=" + string(l)}
	r := mustLoad(t, l, with(Options{Environ: environ, Inherit: true, Log: logs.logger()}), object{
		"command": append(command("old", l), "--token", "hunter2-flag", "--api-key=hunter2-joined", "--as=${{ env.C }}", "${{ env.PLACE }}",
			"postgres://ada:hunter2-password@db/app", "--header", "Authorization: Bearer hunter2-in-header", "https://api.test/?key=hunter2-in-query"),
		"env": object{"ONE": "${{ env.A }}", "TWO": "x ${{ env.B }} y", "PEM": `${{ file("key") }}`, "API_KEY": "hunter2-literal", "MODE": "ordinary"},
	})
	parts := "hunter2-from-b hunter2-from-c hunter2-password hunter2-in-header hunter2-in-query hunter2-joined\n"
	got := doWithin(patience, &connectortest.Connector{Connector: r.Connectors["up"]}, tool("environment", "print", parts+strings.Repeat("x", chunkSize-1)+"first-hunter2-line"))
	wantOK(t, got)
	connectortest.Await(t, patience, "the log", func() bool { return strings.Contains(logs.String(), "that is all") })
	wantNoSecret(t, map[string]string{"outcome": fmt.Sprint(got.Redacted()), "log": logs.String(), "stored release": string(r.Source)})
	equal(t, "whether the name of a secret is shown", strings.Contains(got.Redacted().TargetText(), "GH_TOKEN="+redact.Mark), true)
	for _, public := range []string{"MODE=ordinary", string(l)} {
		equal(t, "whether outcome and log have "+public, strings.Contains(got.TargetText(), public) && strings.Contains(logs.String(), public), true)
	}
}

func TestURLSecretsAreRedacted(t *testing.T) {
	server := listen(t, nethttp.HandlerFunc(func(w writer, r *nethttp.Request) {
		w.WriteHeader(nethttp.StatusForbidden)
		say(w, fmt.Sprintf(`{"error":{"code":1,"message":%q}}`, fmt.Sprint(r.URL, r.URL.Query(), r.Header)))
	}))
	for _, path := range []string{"/${{ env.A }}/mcp", "/mcp?api_key=hunter2-in-query"} {
		r := mustLoad(t, ledger(t.TempDir()), with(Options{Environ: []string{"A=hunter2-from-a", "B=hunter2-from-b"}}),
			object{"url": server.URL + path, "headers": object{"Authorization": "Bearer hunter2-literal", "X-Team": "${{ env.B }}"}})
		wantNoSecret(t, map[string]string{"outcome": fmt.Sprint(doWithin(patience, &connectortest.Connector{Connector: r.Connectors["up"]}, tool("echo"))), "stored release": string(r.Source)})
	}
}
