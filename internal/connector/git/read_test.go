package git_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/git"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestReads(t *testing.T) {
	r := newRepository(t, project)
	c, later := r.open(), r.commit("fix/one", r.base, map[string]string{"src/deep/c": "c"})
	for request, want := range map[string]string{
		`{"head": {"branch": "fix/one"}}`:                               `{"commit":"LATER"}`,
		`{"head": {"branch": "fix"}}`:                                   `{"commit":""}`,
		`{"file": {"at": "main", "path": "dos.txt"}}`:                   `{"commit":"BASE","kind":"file","text":"one\r\n"}`,
		`{"file": {"at": "LATER", "path": "src/deep/c"}}`:               `{"commit":"LATER","kind":"file","text":"c"}`,
		`{"file": {"at": "main", "path": "link"}}`:                      `"kind":"symlink","text":"src"}`,
		`{"file": {"at": "main", "path": "link/b.txt"}}`:                `missing: there is no "link/b.txt" at main`,
		`{"file": {"at": "main", "path": ":(glob)a*"}}`:                 `missing: `,
		`{"file": {"at": "main", "path": "--help"}}`:                    `missing: `,
		`{"file": {"at": "main", "path": "src"}}`:                       `invalid: "src" is a folder`,
		`{"file": {"at": "main", "path": "image"}}`:                     `invalid: "image" is binary`,
		`{"file": {"at": "main", "path": "./a.txt"}}`:                   `not_sent: path: "./a.txt" is not a path from the repository's root`,
		`{"file": {"at": "main", "path": "../a.txt"}}`:                  `not_sent: path: `,
		`{"file": {"at": "main", "path": "/a.txt"}}`:                    `not_sent: path: `,
		`{"file": {"at": "` + later[:8] + `", "path": "a.txt"}}`:        `missing: there is no branch ` + later[:8] + `; give a branch's name or a commit's full id`,
		`{"list": {"at": "` + strings.Repeat("0", 40) + `"}}`:           `missing: no branch of the repository has the commit`,
		`{"list": {"at": "fix/one", "path": "src"}}`:                    `[{"kind":"file","path":"src/b.txt","size":2},{"kind":"folder","path":"src/deep"}]`,
		`{"list": {"at": "fix/one", "path": "src", "recursive": true}}`: `{"kind":"file","path":"src/deep/c","size":1}]`,
		`{"list": {"at": "main"}}`:                                      `{"kind":"executable","path":"run","size":5},{"kind":"folder","path":"src"}]`,
		`{"list": {"at": "main", "path": "run"}}`:                       `invalid: "run" is not a folder`,
	} {
		ids := strings.NewReplacer("BASE", r.base, "LATER", later)
		wantContains(t, summarize(c.Do(t.Context(), connectortest.Request(ids.Replace(request)))), ids.Replace(want))
	}

	r.git("", "update-ref", "refs/pull/1/head", later)
	r.git("", "update-ref", "-d", "refs/heads/fix/one")
	r.git("", "update-ref", "refs/heads/fix", r.base)
	wantContains(t, summarize(call(t, c, "list", object{"at": later})), "missing: ")
	wantContains(t, summarize(call(t, c, "apply", object{"base": later, "patch": edit})), "missing: ")
	st.Want(t, r.base, body(t, c, "head", object{"branch": "fix"})["commit"])
	r.git("delete refs/heads/fix\ndelete refs/heads/main\ndelete refs/pull/1/head\n", "update-ref", "--stdin")
	st.Want(t, `{"commit":""}`, summarize(call(t, c, "head", object{"branch": "main"})))
}

func TestInvalidBranchNamesAreRejected(t *testing.T) {
	check := git.New(nil).CheckRequest
	for _, name := range []string{
		"", "-f", "--upload-pack=x", "HEAD", "@", "refs/heads/x", "main~1", "main^", "a:b", "a..b", "a@{1}", "a b", "a\n", "a*", "a?", "a[", `a\b`,
		"/a", "a/", "a//b", ".a", "a/.b", "a.", "a.lock", "a.lock/b", "a\u202eb", strings.Repeat("A", 40), strings.Repeat("x", 201),
	} {
		wantContains(t, fmt.Sprint(check(object{"head": object{"branch": name}})), "cannot be the name of a branch")
		wantContains(t, fmt.Sprint(check(object{"list": object{"at": name}})), "is neither the name of a branch nor")
		wantContains(t, fmt.Sprint(check(object{"apply": object{"base": name, "patch": edit}})), "is not a full id")
	}
	for _, name := range []string{"main", "agent/fix-1.2", "a@b", "+x", "größe", "a.locks", strings.Repeat("x", 200)} {
		st.Check(t, check(object{"head": object{"branch": name}}))
	}
}

func TestTheCacheIsSharedRepairedAndRemoved(t *testing.T) {
	r, temporary, options := newRepository(t, project), t.TempDir(), release.Options{Kinds: []*connector.Kind{git.New(nil)}}
	load := func() *release.Release {
		return st.Must(release.Parse("doorsill.yaml", fmt.Appendf(nil, "version: 1\nconnectors: {repo: {git: {url: %q}}}", r.dir), options))(t)
	}
	old, current := load(), load()
	defer old.Close()
	first, second := &connectortest.Connector{Connector: old.Connectors["repo"]}, &connectortest.Connector{Connector: current.Connectors["repo"]}
	t.Setenv("TMPDIR", temporary)
	found := func(pattern string) []string { return st.Must(filepath.Glob(filepath.Join(temporary, pattern)))(t) }
	main := object{"branch": "main"}
	var calls sync.WaitGroup
	for range 4 {
		calls.Go(func() { wantContains(t, summarize(call(t, first, "head", main)), r.base) })
		calls.Go(func() {
			wantContains(t, summarize(call(t, second, "apply", object{"base": r.base, "patch": edit})), "+two")
		})
	}
	calls.Wait()
	st.Want(t, "1 0", len(found("*")), len(found("*/job-*")))

	st.Check(t, os.WriteFile(filepath.Join(found("*")[0], "refs/heads/main.lock"), nil, 0o600))
	later := r.commit("main", r.base, nil)
	wantContains(t, summarize(call(t, first, "head", main)), "not_sent: git failed")
	wantContains(t, summarize(call(t, first, "head", main)), later)
	st.Check(t, os.RemoveAll(found("*")[0]))
	wantContains(t, summarize(call(t, first, "head", main)), later)

	old.Close()
	st.Want(t, "1", len(found("*")))
	current.Close()
	st.Want(t, "0", len(found("*")))
	wantContains(t, summarize(call(t, first, "head", main)), later)
}
