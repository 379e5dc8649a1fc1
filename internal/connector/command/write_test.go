//go:build linux

package command_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestReportedDiffMatchesGitApplyAndWrite(t *testing.T) {
	t.Parallel()
	need(t, "git")
	files := []string{"text", "1\n2\n3\n", "crlf", "a\r\nb\r\n", "bare", "x", "empty", "", "binary", "\x00\x01", "dir/deep/file", "f\n", "with space", "s\n"}
	for name, script := range map[string]string{
		"text":          `sed -i s/2/two/ text; printf 'c\r\n' >>crlf; echo >>bare; echo new >empty; echo more >>'with space'`,
		"come and go":   `rm -r text empty binary dir; touch new; mkdir -p a/b; printf 'no end' >a/b/c; : >bare`,
		"binary":        `seq 2000 | gzip -n >binary; printf 'caf\351\n' >text; printf '\0' >zero`,
		"modes":         `chmod +x text empty; echo y >bare; chmod +x bare; echo x >run; chmod +x run`,
		"links":         `ln -s text one; ln -sf dir/deep bare; ln -s ../../crlf dir/deep/up; ln text twin`,
		"file and dir":  `rm -r dir text; echo d >dir; mkdir text; echo t >text/t`,
		"dir to link":   `mv dir moved; ln -s moved dir`,
		"strange names": `for n in 'a b ' '"q"' 'back\slash' é -x "$(printf 'new\nline')" "$(printf 'tab\t\377')"; do echo x >"./$n"; touch "./$n.empty"; done`,
	} {
		t.Run(name, func(t *testing.T) {
			p, twin := open(t, "writable: true", files...), open(t, "", files...)
			untouched, seen := p.files(), p.sh(script)
			st.Want(t, fmt.Sprint("answered true: exit code 0 ", untouched), seen, p.files())
			patched := twin.do("patch", seen.body["change"])
			st.Want(t, fmt.Sprint("answered true: done ", seen.body["change"]), patched, patched.body["change"])

			git := exec.Command("git", "apply")
			git.Dir, git.Stdin = twin.dir, strings.NewReader(seen.body["change"].(string))
			if out, err := git.CombinedOutput(); err != nil {
				t.Fatalf("%s\n%s", out, seen.body["change"])
			}
			written := p.sh(script, "write", true, "revision", seen.body["revision"])
			st.Want(t, fmt.Sprint("answered true: exit code 0 ", twin.files()), written, p.files())
			if now := twin.do().body["revision"]; now == seen.body["revision"] || now != written.body["new_revision"] {
				t.Errorf("the revision went from %s to %s, and the write says %s", seen.body["revision"], now, written.body["new_revision"])
			}
		})
	}
}

const patch = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new\n"

func TestPatchIsAppliedToTheCopy(t *testing.T) {
	need(t, "git")
	p := open(t, "writable: true, exclude: .env", "a", "old\n")
	revision := p.do().body["revision"]
	a := p.sh("cat a; touch b", "patch", patch)
	st.Want(t, fmt.Sprintf("new\n %s sha256:%x [a b] [a=old\n]", revision, sha256.Sum256([]byte(patch))), a.body["stdout"], a.body["revision"], a.body["patch_digest"], a.body["changed"], p.files())
	st.Want(t, "new\n", p.sh("cat a", "patch", strings.TrimSpace(patch)).body["stdout"])

	create := func(name string) string { return "--- /dev/null\n+++ b/" + name + "\n@@ -0,0 +1 @@\n+x\n" }
	for bad, want := range map[string]string{
		strings.Replace(patch, "old", "other", 1): "does not apply", create("../x"): "does not apply",
		create(".git/hooks/x"): "does not apply", create(".env"): `makes ".env", which the connector excludes`,
	} {
		a := p.sh("touch ran", "patch", bad, "write", true)
		st.Want(t, "answered false false false [a=old\n]", a.Delivery, a.Result["ok"], a.Result["ran"], a.Result["written"], p.files())
		contains(t, a.body["problem"], want)
	}
	// Git would accept each of these, and write something other than what it says.
	for bad, want := range map[string]string{
		patch + "+dropped\n": "line 6: the hunk at line 3 is miscounted", strings.Replace(create("x"), "b/x", "src/x", 1): "after a/ or b/",
		"--- a/a\n+++ b/a\n@@ -7,0 +8 @@\n+x\n": "no lines of context", "\ufeff" + patch: "byte order mark",
	} {
		a := p.do("patch", bad, "write", true)
		st.Want(t, "not_sent [a=old\n]", a.Delivery, p.files())
		contains(t, a.Detail, want)
	}
	st.Want(t, "answered true: done [a=new\n]", p.do("patch", patch, "write", true), p.files())
}

func TestCommandOutputFilesAreNotTrusted(t *testing.T) {
	outside := open(t, "", "private", "of the host")
	p := open(t, "writable: true, scratch: 16MiB, max_output: 1KiB, exclude: .env", ".git/config", "ours", "a", "1")
	a := p.sh(fmt.Sprintf("ln -s %[1]s dir; ln -s %[1]s/private file", outside.dir))
	st.Want(t, "[dir file]", a.body["changed"])
	if strings.Contains(fmt.Sprint(a.Result), "of the host") {
		t.Errorf("a link was followed: %s", a.body["change"])
	}
	for script, want := range map[string]string{
		"ln -s " + outside.dir + " x": "leads out", "ln -s ../x x": "leads out", "ln -s . here; ln -s here/.. x": "leads out", "ln -s .git/config x": "leads out",
		"truncate -s 10M x y":                              "larger than scratch",
		"truncate -s 10M x; ln x y":                        "larger than scratch",
		"mkdir -p " + strings.Repeat("d/", 65):             "64 folders deep",
		"cd ..; mv workspace x; ln -s / workspace; exit 3": "exit code 3",
	} {
		a := p.sh("echo 2 >a; "+script, "write", true)
		st.Want(t, "answered false false [.git/config=ours a=1]", a.Delivery, a.Result["ok"], a.Result["written"], p.files())
		contains(t, a, want)
	}
	for _, script := range []string{"seq 1000 >x", "truncate -s 9M x"} {
		a := p.sh(script)
		st.Want(t, "answered true: exit code 0 [x] <nil>", a, a.body["changed"], a.body["change"])
	}
	st.Want(t, "<nil>", p.sh("touch $(seq 1000)").body["changed"])

	a = p.sh("mkdir -p .git d/.GIT; echo x | tee .git/config d/.GIT/config .env >b; mkfifo pipe; chmod 6777 b", "write", true)
	st.Want(t, "[b] [.git/config=ours a=1 b*=x\n]", a.body["changed"], p.files())
	st.Want(t, "----------", st.Must(os.Stat(filepath.Join(p.dir, "b")))(t).Mode()&^0o777)
}

func TestTooManyFilesAreRefused(t *testing.T) {
	t.Parallel()
	need(t, "perl")
	a := open(t, "timeout: 5m").sh(`perl -e 'open F, ">$_" for 0..200000'`)
	st.Want(t, "answered false: the files that the command wrote cannot be read: it has more than 200000 files and folders", a)
}

func BenchmarkACall(b *testing.B) {
	for _, count := range []int{0, 5000} {
		b.Run(fmt.Sprint(count, " files of 8 KiB"), func(b *testing.B) {
			p := open(b, "")
			for n := range count {
				p.put(fmt.Sprint("src/", n%100, "/", n), strings.Repeat("x", 8<<10))
			}
			for b.Loop() {
				st.Want(b, "answered true: exit code 0", p.do("run", []any{"true"}))
			}
		})
	}
}

func TestLinkInTheWorkspaceIsReplacedAndNotWrittenThrough(t *testing.T) {
	outside, p := open(t, "", "private", "of the host"), open(t, "writable: true")
	st.Check(t, os.Symlink(outside.dir, filepath.Join(p.dir, "dir")))
	st.Check(t, os.Symlink(outside.dir+"/private", filepath.Join(p.dir, "file")))
	a := p.sh("cat file dir/private; rm file dir; mkdir dir; printf x | tee file >dir/private", "write", true)
	st.Want(t, " [dir/private=x file=x] [private=of the host]", a.body["stdout"], p.files(), outside.files())
}

func TestWriteKeepsWhatItDidNotChange(t *testing.T) {
	p := open(t, "writable: true, exclude: '*.pyc'", "secret", "1", "gone/a.pyc", "kept", "gone/a.py", "")
	name, then := filepath.Join(p.dir, "secret"), time.Unix(1e9, 0)
	st.Check(t, os.Chmod(name, 0o600))
	st.Check(t, os.Chtimes(name, then, then))
	owner := os.Geteuid()
	if owner == 0 {
		owner = 1234
		st.Check(t, os.Chown(name, owner, owner))
	}
	a := p.sh("stat -c %Y secret; printf 2 >secret; chmod +x secret; rm -r gone; mkdir made", "write", true)
	info := st.Must(os.Stat(name))(t)
	st.Want(t, fmt.Sprint("1000000000\n [gone/a.pyc=kept secret*=2] -rwx------ ", owner), a.body["stdout"], p.files(), info.Mode(), info.Sys().(*syscall.Stat_t).Uid)
	st.Want(t, "3", len(st.Must(os.ReadDir(p.dir))(t)))
}

func TestWriteIsConditional(t *testing.T) {
	st.Want(t, "not_sent <nil>: the workspace is not writable; set writable: true on the connector", open(t, "").sh("touch a", "write", true))

	p, slow := open(t, "writable: true", "a", "1"), uniqueSleep()
	revision := p.do().body["revision"]
	p.put("a", "2")
	a := p.sh("touch b", "write", true, "revision", revision)
	st.Want(t, "answered false: the workspace is no longer at the expected revision false", a, a.Result["ran"])

	late := st.Later(func() answer { return p.sh(slow+"; touch b", "write", true) })
	await(t, slow, 1)
	p.put("a", "3")
	st.Check(t, syscall.Kill(st.Must(strconv.Atoi(running(slow)[0]))(t), syscall.SIGTERM))
	st.Want(t, "answered false: nothing was written: the workspace changed while the command ran [a=3]", st.Receive(t, late), p.files())
}

func TestOnlyOneWriteAtRevisionSucceeds(t *testing.T) {
	p := open(t, "writable: true")
	revision, won := p.do().body["revision"], 0
	var answers []<-chan answer
	for n := range 6 {
		answers = append(answers, st.Later(func() answer { return p.sh(fmt.Sprint("touch ", n), "write", true, "revision", revision) }))
	}
	for _, a := range answers {
		if st.Receive(t, a).Result["written"] == true {
			won++
		}
	}
	st.Want(t, "1 1", won, len(p.files()))
}
