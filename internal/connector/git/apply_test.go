package git_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

var project = map[string]string{
	"a.txt": "one\n\nthree\n", "dos.txt": "one\r\n", "src/b.txt": "b\n", "100755 run": "true\n", "120000 link": "src",
	"image": "\x00\x01\n", "latin": "caf\xe9\n\n\nend\n", "bare": "no newline", ".gitattributes": "* -diff text eol=crlf whitespace=trailing-space\n",
}

const (
	header = "--- a/a.txt\n+++ b/a.txt\n"
	edit   = header + "@@ -1,3 +1,3 @@\n-one\n+two\n \n three\n"
)

func TestPatchIsDescribedByTheTreeThatItMakes(t *testing.T) {
	t.Parallel()
	r := newRepository(t, project)
	c := r.open()
	tree := body(t, c, "apply", object{"base": r.base, "patch": edit})["tree"]
	st.Want(t, r.git("", "rev-parse", r.commit("by-hand", r.base, map[string]string{"a.txt": "two\n\nthree\n"})+"^{tree}"), tree)

	const changed = "a.txt:file>file"
	for name, want := range map[string]struct{ patch, changes, diff string }{
		"an edit, whatever the attributes say": {edit, changed, "@@ -1,3 +1,3 @@\n-one\n+two\n \n three\n"},
		"a blank line that lost its space":     {strings.Replace(edit, "\n \n", "\n\n", 1) + "\n\n", changed, "+two\n \n"},
		"without its last newline":             {strings.TrimSuffix(adding("n"), "\n"), "n:none>file", "@@ -0,0 +1 @@\n+new\n"},
		"in a fence, after prose":              {"Here it is:\n- a point\n```diff\n" + edit + "```\n", changed, "+two\n"},
		"from git format-patch":                {"Subject: x\n\n---\n a.txt | 2 +-\n\ndiff --git a/a.txt b/a.txt\n" + edit + "-- \n2.39.5\n\n", changed, "+two\n"},
		"a wrong line number":                  {strings.Replace(edit, "+1,3", "+9,3", 1), changed, "@@ -1,3 +1,3 @@"},
		"a file with CRLF":                     {"--- a/dos.txt\n+++ b/dos.txt\n@@ -1 +1 @@\n-one\r\n+two \r\n", "dos.txt:file>file", "-one\r\n+two \r\n"},
		"a file with no last newline":          {"--- a/bare\n+++ b/bare\n@@ -1 +1 @@\n-no newline\n\\ No newline at end of file\n+x\n", "bare:file>file", "\\ No newline"},
		"lines that look like headers":         {"--- /dev/null\n+++ b/n\n@@ -0,0 +1,2 @@\n+++ /etc/x\n+GIT binary patch\n", "n:none>file", "+++ /etc/x"},
		"a name that looks like an option":     {adding("--force é"), "--force é:none>file", "+++ b/--force é"},
		"a rename":                             {"diff --git a/image b/ci/x\nrename from image\nrename to ci/x\n", "ci/x:none>file image:file>none", "rename from image"},
		"a copy":                               {"diff --git a/src/b.txt b/c\ncopy from src/b.txt\ncopy to c\n", "c:none>file", "+b\n"},
		"a header that names another file":     {"diff --git a/a.txt b/a.txt\nrename from run\nrename to ci\n", "ci:none>executable run:executable>none", "rename to ci"},
		"a mode":                               {"diff --git a/a.txt b/a.txt\nold mode 100644\nnew mode 100755\n", "a.txt:file>executable", "new mode 100755"},
		"a symlink":                            {"diff --git a/l b/l\nnew file mode 120000\n" + adding("l"), "l:none>symlink", "new file mode 120000"},
		"a symlink, with no mode given":        {"--- a/link\n+++ b/link\n@@ -1 +1 @@\n-src\n\\ No newline at end of file\n+../x\n", "link:symlink>symlink", "+../x"},
		"a submodule": {
			"diff --git a/m b/m\nnew file mode 160000\n--- /dev/null\n+++ b/m\n@@ -0,0 +1 @@\n+Subproject commit " + r.base + "\n", "m:none>submodule", "+Subproject commit",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := body(t, c, "apply", object{"base": r.base, "patch": want.patch})
			var changes, paths []any
			for _, change := range got["changes"].([]any) {
				f := change.(object)
				changes, paths = append(changes, fmt.Sprint(f["path"], ":", f["before"], ">", f["after"])), append(paths, f["path"])
			}
			st.Want(t, want.changes, changes...)
			st.Want(t, canon.Text(paths)+" [by-hand main]", canon.Text(got["paths"]), got["branches"])
			wantContains(t, got["diff"].(string), want.diff)
			st.Want(t, fmt.Sprint(strings.Count(want.patch, "\\ No newline")), strings.Count(got["diff"].(string), "\\ No newline"))
		})
	}
}

func TestBadPatchIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	r := newRepository(t, project)
	c := r.open()
	const leaves = "invalid: the patch leaves the repository's files: "
	for _, bad := range [][2]string{
		{" \n", "patch: is empty"},
		{"Change one to two.\n", "names no file"},
		{strings.Replace(edit, "-one", "-uno", 1), "invalid: the patch does not apply to " + r.base + ": patch failed: a.txt:1; a.txt: patch does not apply"},
		{strings.ReplaceAll(edit, "a.txt", "z.txt"), "z.txt: does not exist"},
		{adding("a.txt"), "a.txt: already exists"},
		{strings.Replace(edit, "+two", "+one", 1), "invalid: the patch changes nothing"},
		{adding("n") + "+dropped by git\n", "line 5: the hunk at line 3 is miscounted: it has more lines"},
		{adding("n") + "\nstray\n+dropped by git\n", "line 7: the hunk at line 3 is miscounted"},
		{strings.ReplaceAll(edit, ",3", ",4"), "the hunk at line 3 is miscounted: it has fewer lines"},
		{strings.Replace(edit, " three", "three", 1), "line 7: the hunk at line 3 is miscounted"},
		{strings.Replace(edit, "+1,3", "+1,2", 1), "the hunk at line 3 is miscounted"},
		{header + "@@ ... @@\n-one\n+two\n", "line 3: a hunk must begin with"},
		{adding("n") + header + "-one\n+two\n", "line 7: a hunk must begin with"},
		{"diff --git a/a.txt b/a.txt\n-one\n+two\n" + adding("n"), "line 2: a file's changes must follow"},
		{edit + "Only in b: new.txt\n", "line 8: names a file without its content"},
		{header + "@@ -1,0 +2 @@\n+two\n", "no lines of context"},
		{strings.ReplaceAll(edit, "\n", "\r\n"), "line 1: ends in CRLF"},
		{"\ufeff" + edit, "byte order mark"},
		{strings.TrimSuffix(edit, " three\n"), "the hunk at line 3 is miscounted: it has fewer lines"},
		{"diff --git a/image b/image\nGIT binary patch\nliteral 0\nHcmV?d00001\n\n", "patch: is binary"},
		{"diff --git a/image b/image\nBinary files a/image and b/image differ\n", "patch: is binary"},
		{strings.Replace(adding("n"), "new", "\x00", 1), "is binary"},
		{"diff --git a/image b/n\ncopy from image\ncopy to n\n", "invalid: the patch touches a file that is binary"},
		{"--- a/latin\n+++ b/latin\n@@ -3,2 +3,2 @@\n \n-end\n+fin\n", "not UTF-8"},
		{strings.Replace(adding("n"), "b/n", `"b/\351"`, 1), "not UTF-8"},
		{strings.Replace(adding("n"), "new", strings.Repeat("x", 512<<10), 1), "is larger than 512 KiB"},
		{strings.Repeat(adding("n"), 1001), "more than 1000 files"},
		{adding("../x"), leaves},
		{adding("src/../x"), leaves},
		{adding(".git/hooks/x"), leaves},
		{adding("src/.GIT/config"), leaves},
		{adding("git~1/config"), leaves},
		{adding("link/x"), leaves + "affected file 'link/x' is beyond a symbolic link"},
		{"diff --git a/l b/l\nnew file mode 120000\n" + adding("l") + "diff --git a/l/x b/l/x\nnew file mode 100644\n" + adding("l/x"), leaves},
		{"diff --git a/a.txt b/x\nrename from a.txt\nrename to /x\n", leaves},
		{adding("/x"), leaves},
		{adding("a.txt/x"), "invalid: the patch does not apply"},
		{strings.Replace(adding("x"), "b/x", "/tmp/x", 1), `line 2: "+++ /tmp/x" must give its path from the repository's root`},
		{strings.Replace(adding("x"), "b/x", "src/x", 1), "after a/ or b/"},
	} {
		wantContains(t, summarize(call(t, c, "apply", object{"base": r.base, "patch": bad[0]})), bad[1])
	}
	small := open(t, `{url: %q, max_reply: 400}`, r.dir)
	wantContains(t, summarize(call(t, small, "apply", object{"base": r.base, "patch": edit + adding("n")})), "too_large: ")
}
