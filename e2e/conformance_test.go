package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// serve imports the fixture and serves it. It returns the URL of /mcp behind a proxy that adds a grant's token.
func (u *user) serve(f *fixture) string {
	const free = "127.0.0.1:0"
	release := filepath.Join(u.home, "fixture.yaml")
	u.doorsill("import", "mcp", "--name", "fixture", "--config", release, "--url", f.url)
	c := u.command(binary, "serve", "--json", "--config", release, "--agent-addr", free, "--worker-addr", free, "--operator-addr", free)
	out := Must(c.StdoutPipe())(u.t)
	Check(u.t, c.Start())
	u.t.Cleanup(func() { Check(u.t, errors.Join(c.Process.Signal(syscall.SIGTERM), c.Wait())) })
	var doors server.Doors
	Check(u.t, json.NewDecoder(out).Decode(&doors))

	// Only a new release changes the door's tools.
	f.changeTools.Store(new(func() {
		text, err := os.ReadFile(release)
		edited := strings.Replace(string(text), "For conformance", "For conformance again", 1)
		writeErr := os.WriteFile(release, []byte(edited), 0o600)
		signalErr := c.Process.Signal(syscall.SIGHUP)
		if err := errors.Join(err, writeErr, signalErr); err != nil {
			u.t.Error(err)
		}
	}))

	token, door := u.doorsill("grants", "create", "--requestor", "tester", "--agent", "runner", "--action", "*"), Must(url.Parse(doors.Agent))(u.t)
	proxy := httptest.NewServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(door)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+token)
		if r.Out.Body != nil { // otherwise a quick reply closes the body while it is being forwarded, and is aborted
			body, _ := io.ReadAll(r.Out.Body)
			r.Out.Body = io.NopCloser(bytes.NewReader(body))
		}
	}})
	u.t.Cleanup(func() { proxy.CloseClientConnections(); proxy.Close() })
	return proxy.URL + "/mcp"
}

// expectedFailures reads the scenarios and checks that conformance.yaml lists for a revision, and returns the verdict
// under which each is counted.
func expectedFailures(t *testing.T, revision string) map[string]string {
	var file map[string][]struct {
		Reason    string
		Scenarios []string
	}
	Check(t, yaml.Unmarshal(Must(os.ReadFile("conformance.yaml"))(t), &file))
	all := map[string]string{}
	for _, group := range file[revision] {
		for _, name := range group.Scenarios {
			switch {
			case group.Reason == "":
				t.Errorf("%s is listed with no reason", name)
			case strings.Contains(name, ":"):
				all[name] = "passed where applicable"
			default:
				all[name] = "not applicable"
			}
		}
	}
	return all
}

type check struct{ ID, Status, ErrorMessage string }

var resultFolder = regexp.MustCompile(`^server-(.+)-\d{4}-\d\d-\d\dT`)

// runConformance runs the official conformance runner, and returns the failed checks of each scenario.
func (u *user) runConformance(endpoint string, which ...string) map[string][]check {
	results := u.t.TempDir()
	out, err := u.command("node", append([]string{official(u.t, "conformance"), "server", "--url", endpoint, "--output-dir", results}, which...)...).Output()
	if !errors.As(err, new(*exec.ExitError)) { // the runner also exits nonzero for scenarios that do not apply
		Check(u.t, err)
	}
	all := map[string][]check{}
	for _, folder := range Must(os.ReadDir(results))(u.t) {
		checks := Must(os.ReadFile(filepath.Join(results, folder.Name(), "checks.json")))(u.t)
		all[resultFolder.FindStringSubmatch(folder.Name())[1]] = faults(decode[[]check](u.t, string(checks)))
	}
	if begun := strings.Count(string(out), "=== Running scenario"); len(all) == 0 || len(all) < begun {
		u.t.Fatalf("%d scenarios began, and %d have results:\n%s", begun, len(all), out)
	}
	return all
}

// timingSensitive is retried, because it waits only half a second for some replies and a busy machine may miss that.
const timingSensitive = "server-stateless"

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			u, listed := newUser(t), expectedFailures(t, revision)
			endpoint := u.serve(startFixture(t))
			results := u.runConformance(endpoint, "--requirements", revision) // this also runs the scenarios that it does not score
			unlisted := func(c check) bool { return listed[timingSensitive+":"+c.ID] == "" }
			for try := 0; try < 2 && slices.ContainsFunc(results[timingSensitive], unlisted); try++ {
				maps.Copy(results, u.runConformance(endpoint, "--scenario", timingSensitive, "--spec-version", revision))
			}
			passing, counts := maps.Clone(listed), map[string]int{}
			for scenario, faults := range results {
				verdict := "passed"
				for _, c := range faults {
					one := scenario + ":" + c.ID
					verdict = cmp.Or(listed[scenario], listed[one])
					if verdict == "" {
						t.Errorf("%s is a %s: %.500s", one, c.Status, c.ErrorMessage)
					}
					delete(passing, scenario)
					delete(passing, one)
				}
				counts[cmp.Or(verdict, "failed")]++
			}
			for name := range passing {
				t.Errorf("%s is listed in conformance.yaml, but did not fail", name)
			}
			t.Log(counts)
		})
	}
}

// faults returns the checks that failed or warned. A scenario in which none of its own checks ran has not passed
// either.
func faults(checks []check) []check {
	shown := slices.ContainsFunc(checks, func(c check) bool { return c.Status == "SUCCESS" && c.ID != "wire-schema-valid" })
	found := slices.DeleteFunc(checks, func(c check) bool { return c.Status != "FAILURE" && c.Status != "WARNING" })
	if !shown && len(found) == 0 {
		return []check{{Status: "SKIP", ErrorMessage: "no check ran"}}
	}
	return found
}
