package release_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/release"
)

const withSecrets = `
version: 1
connectors:
  api:
    http:
      url: ${{ env.URL }}/${{ env.HOOK }}
      headers:
        Authorization: Basic ${{ base64.encode(bytes("me:" + env["PASSWORD"])) }}
        X-Signature: ${{ file("secret.txt") }}
        X-Api-Key: %s
`

func loadSecrets(t *testing.T, url, tag string) (*release.Release, release.Options) {
	t.Helper()
	options := release.Options{Kinds: kinds, Environ: []string{"URL=" + url, "HOOK=hush-hook" + tag, "PASSWORD=hush/password" + tag}}
	return loadPath(t, write(t, "doorsill.yaml", fmt.Sprintf(withSecrets, "hush-literal"+tag), "secret.txt",
		"hush-file"+tag+"\r\n"), options), options
}

func TestSecretReachesOnlyTheTarget(t *testing.T) {
	received := make(chan string, 1)
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		echo := strings.Join([]string{r.URL.Path, password, r.Header.Get("X-Signature"), r.Header.Get("X-Api-Key")}, " ")
		received <- echo
		w.Header().Set("X-Echo", echo)
		w.Header().Set("Set-Cookie", "id=hush-cookie")
		_ = json.NewEncoder(w).Encode(map[string]any{echo: r.Header.Get("Authorization")})
	}))
	defer target.Close()
	r, options := loadSecrets(t, target.URL, "")
	outcome := outbound.Do(t.Context(), r.Connectors["api"], canon.Object{"get": "/x"}).Redacted()
	if outcome.Delivery != connector.Answered {
		t.Fatal(outcome.Detail)
	}
	if got := <-received; got != "/hush-hook/x hush/password hush-file hush-literal" {
		t.Errorf("the target got %s", got)
	}
	if got := canon.Text(outcome.Result["body"]); got != `{"/[redacted]/x [redacted] [redacted] [redacted]":"[redacted]"}` {
		t.Errorf("the body is %s", got)
	}
	if kept := canon.Text(outcome.Result) + string(r.Source) + r.Warnings.Error(); strings.Contains(kept, "hush") {
		t.Errorf("a secret is in %s", kept)
	}
	if rotated, _ := loadSecrets(t, target.URL, "-2"); rotated.Digest != r.Digest {
		t.Error("rotating a secret changes the digest")
	}
	restored, err := release.Restore(r.Source, options)
	if err != nil || restored.Digest != r.Digest {
		t.Fatal("the restored release differs", err)
	}
	if outcome := outbound.Do(t.Context(), restored.Connectors["api"], canon.Object{"get": "/x"}); outcome.Delivery != connector.NotSent {
		t.Errorf("a call went out without its credential: %v", outcome)
	}
}

func TestLoadErrorNeverQuotesSecret(t *testing.T) {
	for _, setting := range []string{
		`url: ${{ env.SECRET }}`,
		`headers: {A: "${{ double(env.SECRET) }}"}`,
		`headers: {A: "${{ money(env.SECRET + ' GBP') }}"}`,
		`headers: {A: "${{ env[env.SECRET] }}"}`,
		`headers: {A: "${{ file(env.SECRET) }}"}`,
		`headers: {A: "${{ env.SECRET }}\nx\n"}`,
		`tls: {ca: "${{ env.SECRET }}"}`,
	} {
		text := "version: 1\nconnectors:\n  api:\n    http:\n      " + setting
		_, err := release.Load(write(t, "doorsill.yaml", text), release.Options{Kinds: kinds, Environ: []string{"SECRET=hush_hush"}})
		if err == nil || !strings.Contains(err.Error(), ":5: ") || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gives %v", setting, err)
		}
	}
}

func TestMissingVariableIsWarningOnlyIfLenient(t *testing.T) {
	const message = "headers.Authorization: the environment variable TOKEN is not set"
	if _, err := release.Load(write(t, "doorsill.yaml", small),
		release.Options{Kinds: kinds, Environ: []string{"TOKEN="}}); err == nil || !strings.Contains(err.Error(), message) {
		t.Errorf("strictly: %v", err)
	}
	if r := load(t, small); !strings.Contains(r.Warnings.Error(), message) || r.Connectors["site"].Destination != "" {
		t.Errorf("leniently: %v, %q", r.Warnings, r.Connectors["site"].Destination)
	}
}

// Version 0.1.0 did not treat DB_PASS as a credential, and stored its value.
func TestRestoreDoesNotMaskNewlyDetectedCredential(t *testing.T) {
	const text = "version: 1\nconnectors:\n  up: {mcp: {command: [server], env: {%s: hush-literal}}}\n"
	if r := load(t, fmt.Sprintf(text, "DB_PASS")); strings.Contains(string(r.Source), "hush") {
		t.Errorf("a new release is stored as %s", r.Source)
	}
	stored := strings.Replace(string(load(t, fmt.Sprintf(text, "DB_MODE")).Source), "DB_MODE", "DB_PASS", 1)
	restored, err := release.Restore([]byte(stored), release.Options{Kinds: kinds, Offline: true})
	if err != nil {
		t.Fatal(err)
	}
	if string(restored.Source) != stored {
		t.Errorf("%s is restored as %s", stored, restored.Source)
	}
}
