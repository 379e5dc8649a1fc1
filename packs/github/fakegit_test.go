package github_test

import (
	"cmp"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
)

type repository struct {
	name     string
	settings object
	branches map[string]*commit
	commits  map[string]*commit
	// topics has issues and pull requests, which share their numbers.
	topics []*topic
}

// commit is a git commit. In this fake, commits can only add files.
type commit struct {
	sha              string
	parents          []*commit
	files            map[string]string
	statuses, checks []object
}

func newRepository(name string, id int) *repository {
	r := &repository{name: name, branches: map[string]*commit{}, commits: map[string]*commit{}, settings: object{
		"id": id, "full_name": name, "description": nil, "default_branch": "main", "private": false, "archived": false,
		"html_url": "https://github.example/" + name,
	}}
	r.commit("main", map[string]string{"README.md": "hello\n"})
	return r
}

func digest(of ...any) string { return fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, of...))) }

func (r *repository) commit(branch string, files map[string]string, merged ...*commit) *commit {
	c := &commit{sha: digest(r.name, len(r.commits)), files: maps.Clone(files)}
	if parent := cmp.Or(r.branches[branch], r.branches["main"]); parent != nil {
		c.parents = append([]*commit{parent}, merged...)
		maps.Copy(c.files, parent.files)
	}
	r.branches[branch], r.commits[c.sha] = c, c
	return c
}

func (r *repository) resolve(ref string) *commit { return cmp.Or(r.commits[ref], r.branches[ref]) }

// history returns the commit and its ancestors, oldest first.
func (c *commit) history() (all []*commit) {
	for _, parent := range c.parents {
		all = append(all, parent.history()...)
	}
	return append(all, c)
}

func (c *commit) view() object {
	return object{"sha": c.sha, "commit": object{"message": "Add a file\n\nIt was missing."}}
}

// added names the files that base lacks.
func (c *commit) added(base *commit) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.files)), func(name string) bool { return base.files[name] != "" })
}

func (c *commit) diff(base *commit) (text string) {
	for _, name := range c.added(base) {
		text += fmt.Sprintf("diff --git a/%s b/%[1]s\nnew file mode 100644\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+%s", name, c.files[name])
	}
	return text
}

func (r request) wantsDiff() bool { return r.Header.Get("Accept") == "application/vnd.github.diff" }

// atCommit wraps a handler that needs the commit named in the path.
func atCommit(answer func(request, *commit) any) func(request) any {
	return func(r request) any {
		if c := r.resolve(r.PathValue("ref")); c != nil {
			return answer(r, c)
		}
		return notFound
	}
}

var gitRoutes = map[string]func(request) any{
	"GET ":   func(r request) any { return r.settings },
	"PATCH ": func(r request) any { maps.Copy(r.settings, r.sent); return r.settings },
	"GET /branches/{ref...}": atCommit(func(_ request, c *commit) any {
		return object{"commit": c.view(), "protected": false}
	}),
	"GET /git/ref/heads/{ref...}": atCommit(func(_ request, c *commit) any { return object{"object": object{"sha": c.sha}} }),
	"GET /commits": func(r request) any {
		var listed []object
		for _, c := range slices.Backward(r.resolve(r.FormValue("sha")).history()) {
			parents := []object{}
			for _, parent := range c.parents {
				parents = append(parents, object{"sha": parent.sha})
			}
			listed = append(listed, object{"sha": c.sha, "parents": parents})
		}
		return r.page(listed)
	},
	"POST /statuses/{ref}": atCommit(func(r request, c *commit) any {
		c.statuses = append(c.statuses, merge(object{"description": nil, "target_url": nil}, r.sent))
		return created(r.sent)
	}),
	"GET /commits/{ref}/status": atCommit(func(r request, c *commit) any {
		return object{"total_count": len(c.statuses), "statuses": r.page(c.statuses)}
	}),
	"GET /commits/{ref}/check-runs": atCommit(func(r request, c *commit) any {
		return object{"total_count": len(c.checks), "check_runs": r.page(c.checks)}
	}),
	"GET /contents":           contents,
	"GET /contents/{path...}": contents,
	"GET /compare/{refs}":     compare,
}

func contents(r request) any {
	c, name := r.resolve(cmp.Or(r.FormValue("ref"), "main")), r.PathValue("path")
	if c == nil {
		return notFound
	}
	if text, is := c.files[name]; is {
		file := object{"type": "file", "sha": digest(text), "size": len(text), "encoding": "none", "content": ""}
		if len(text) <= 1<<20 { // in lines of 60
			file["encoding"], file["content"] = "base64", regexp.MustCompile(".{1,60}").ReplaceAllString(base64.StdEncoding.EncodeToString([]byte(text)), "$0\n")
		}
		return file
	}
	var entries []object
	for file, text := range c.files {
		if path.Dir(file) == path.Clean(name) {
			entries = append(entries, object{"type": "file", "path": file, "size": len(text)})
		}
	}
	if entries == nil {
		return notFound
	}
	return entries
}

func compare(r request) any {
	from, to, _ := strings.Cut(r.PathValue("refs"), "...")
	base, head := r.resolve(from), r.resolve(to)
	switch {
	case base == nil || head == nil:
		return notFound
	case r.wantsDiff():
		return head.diff(base)
	}
	commits := []object{}
	for _, c := range head.history() {
		if !slices.Contains(base.history(), c) {
			commits = append(commits, c.view())
		}
	}
	return object{"commits": commits}
}

func mergePull(r request, t *topic) any {
	head := r.headOf(t)
	switch {
	case t.fields["state"] != "open" || t.draft || t.conflicts:
		return refusal{http.StatusMethodNotAllowed, "Pull Request is not mergeable"}
	case r.text("sha") != "" && r.text("sha") != head.sha:
		return refusal{http.StatusConflict, "Head branch was modified. Review and try the merge again."}
	case cmp.Or(r.text("merge_method"), "merge") == "merge":
		t.merged = r.commit(t.base, head.files, head)
	case r.text("merge_method") == "rebase":
		for _, c := range head.history()[len(t.firstBase.history()):] {
			t.merged = r.commit(t.base, c.files)
		}
	default:
		t.merged = r.commit(t.base, head.files)
	}
	t.mergedBy = r.user
	t.setState(r, "closed")
	return object{"merged": true, "sha": t.merged.sha}
}
