package git_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/git"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestHTTPS(t *testing.T) {
	r := newRepository(t, project)
	backend := r.backend()
	target := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch user, _, _ := request.BasicAuth(); {
		case user == "stranger":
			w.WriteHeader(http.StatusUnauthorized)
		case user == "reader" && strings.Contains(request.URL.String(), "receive-pack"):
			w.WriteHeader(http.StatusForbidden)
		case user == "mover":
			http.Redirect(w, request, "/elsewhere"+request.URL.String(), http.StatusFound)
		case user == "lost":
			http.NotFound(w, request)
		case user == "unlucky" && request.URL.Path == "/git-receive-pack":
			w.WriteHeader(http.StatusBadGateway)
		default:
			backend.ServeHTTP(w, request)
		}
	}))
	defer target.Close()
	push, ca := pushOf(t, r.open(), "work", r.base, edit), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: target.Certificate().Raw})
	as := func(user string) string {
		return summarize(call(t, open(t, `{url: %q, user: %s, password: "${{ env.SECRET }}", tls: {ca: %q}}`, target.URL, user, ca), "push", push))
	}
	for user, want := range map[string]string{
		"stranger": "not_sent: the remote does not allow this", "reader": "not_sent: the remote does not allow this", "mover": "not_sent: the remote answered with a redirect",
		"lost": "not_sent: there is no repository", "unlucky": "unanswered: the remote answered with an HTTP error",
	} {
		wantContains(t, as(user), want)
	}
	wantContains(t, summarize(call(t, open(t, `{url: %q}`, target.URL), "push", push)), "not_sent: the remote's certificate failed verification")
	st.Want(t, "", r.tip("work"))

	// A wrapper script for git records each command line.
	program := st.Must(exec.LookPath("git"))(t)
	t.Setenv("PATH", filepath.Dir(r.write("bin/git", fmt.Sprintf("#!/bin/sh\necho \"$@\" >>%s/argv\nexec %s \"$@\"\n", r.dir, program)))+":"+os.Getenv("PATH"))
	st.Want(t, as("writer"), `{"commit":"`+r.tip("work")+`"}`)
	argv := string(st.Must(os.ReadFile(filepath.Join(r.dir, "argv")))(t))
	st.Want(t, "true false false", strings.Contains(argv, "push"), strings.Contains(argv, connectortest.Secret),
		strings.Contains(argv, base64.StdEncoding.EncodeToString([]byte("writer:"+connectortest.Secret))))
}

func TestMissingRepositoryOrGitIsReported(t *testing.T) {
	r, head := newRepository(t, nil), object{"branch": "main"}
	wantContains(t, summarize(call(t, open(t, `{url: nowhere}`), "head", head)), "not_sent: there is no repository at that address")
	c := r.open()
	t.Setenv("PATH", t.TempDir())
	wantContains(t, summarize(call(t, c, "head", head)), "not_sent: git is not installed")
}

func loadResult(t *testing.T, text string) string {
	r, err := release.Parse("doorsill.yaml", []byte("version: 1\n"+text), release.Options{Kinds: []*connector.Kind{git.New(nil)}})
	if err != nil {
		return err.Error()
	}
	t.Cleanup(r.Close)
	return "reaches " + r.Connectors["repo"].Address
}

func TestSettings(t *testing.T) {
	const ssh = `, ssh: {key: "-----BEGIN PRIVATE KEY-----", known_hosts: "example.com ssh-ed25519 AAAA"}`
	for settings, want := range map[string]string{
		`url: "https://Example.com:443/a.git/"`:            "reaches https://example.com/a.git",
		`url: "git@example.com:acme/a.git"` + ssh:          "reaches git@example.com:acme/a.git",
		`url: "ssh://git@[::1]:2222/~me/a"` + ssh:          "reaches ssh://git@[::1]:2222/~me/a",
		`url: ./repos/a/`:                                  "reaches repos/a",
		`url: ""`:                                          "url: is empty",
		`url: "ext::true"`:                                 "is not a supported address",
		`url: "git://example.com/a"`:                       "is not a supported address",
		`url: "ssh://-oOption=x/a"`:                        "is not a supported address",
		`url: "example.com:--option"`:                      "is not a supported address",
		`url: "https://me:hunter22@example.com/a"`:         "may not contain a user, a password or a query",
		`url: "https://example.com/a", user: me`:           "password: is missing",
		`url: "https://example.com/a", password: hunter22`: "user: is missing",
		`url: "https://example.com/a"` + ssh:               "ssh: is for a url that uses ssh",
		`url: a, user: me`:                                 "user: is for a url that uses http",
		`url: "git@example.com:a"`:                         "ssh: is missing",
		`url: "example.com:a", ssh: {key: id_ed25519}`:     "contains no private key; give the text, not a path",
	} {
		got := loadResult(t, "connectors: {repo: {git: {"+settings+"}}}")
		wantContains(t, got, want)
		if strings.Contains(got, "hunter22") {
			t.Errorf("an error shows the password: %s", got)
		}
	}
}

func TestCallsAreCheckedAsTheyAreWritten(t *testing.T) {
	for action, want := range map[string]string{
		`read, execute: {connector: repo}`:                                          "needs exactly one of head, file",
		`read, execute: {connector: repo, file: {at: main}}`:                        "file.path: is missing",
		`read, execute: {connector: repo, head: {branch: "-f"}}`:                    "cannot be the name of a branch",
		`read, execute: {connector: repo, list: {at: main, recursive: deep}}`:       "must be true or false",
		`read, execute: {connector: repo, push: {}}`:                                "cannot be a read; use pushed",
		`reversible, readback: none, execute: {connector: repo, head: {branch: x}}`: "changes nothing",
	} {
		wantContains(t, loadResult(t, "connectors: {repo: {git: {url: a}}}\nactions: {act: {input: {type: object}, effect: "+action+"}}"), want)
	}
}
