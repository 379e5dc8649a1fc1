package git

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/deadline"
)

// commit creates the commit to push. Its bytes depend only on the call, so every attempt, on any machine, creates the
// same commit.
func (j *job) commit(c call) (string, error) {
	tree, err := j.patchedTree(c)
	if err != nil {
		return "", err
	}
	if tree != c["tree"] {
		return "", refuse(invalid, "the patch makes the tree %s, and not %s", tree, c["tree"])
	}
	when, _ := time.Parse(time.RFC3339, c["time"])
	who := fmt.Sprintf("%s %d +0000", c["author"], when.Unix())
	message := strings.TrimSpace(strings.ReplaceAll(c["message"], "\r\n", "\n"))
	object := fmt.Sprintf("tree %s\nparent %s\nauthor %s\ncommitter %[3]s\n\n%s\n", c["tree"], c["base"], who, message)
	id, err := j.git(object, "hash-object", "-t", "commit", "-w", "--stdin")
	return strings.TrimSpace(id), err
}

// pushed looks for the commit that a push creates in its branch's history.
func (j *job) pushed(c call) (canon.Object, error) {
	head, err := j.tip(c["branch"])
	if err != nil {
		return nil, err
	}
	body := canon.Object{"found": false, "commit": "", "head": head}
	branches, err := j.branchesContaining(c["base"])
	if !slices.Contains(branches, c["branch"]) {
		return body, err
	}
	commit, err := j.commit(c)
	if err != nil {
		return nil, err
	}
	branches, err = j.branchesContaining(commit)
	if slices.Contains(branches, c["branch"]) {
		body["found"], body["commit"] = true, commit
	}
	return body, err
}

func (j *job) push(c call) (canon.Object, error) {
	if expect := c["expect"]; expect != "" && expect != c["base"] {
		return nil, refuse(invalid, "the patch is against %s, and %s is at %s; a push adds one commit, and drops none",
			c["base"], c["branch"], expect)
	}
	if _, err := j.requireOnBranch(c["base"]); err != nil {
		return nil, err
	}
	commit, err := j.commit(c)
	if err == nil {
		err = j.checkNoConfiguredHooks()
	}
	// A failed push does not say how far it got. A dry run sends nothing, so if the remote is down or the credential is
	// read-only, the call fails here without doubt.
	if err == nil {
		err = j.send(c, commit, "--dry-run")
	}
	if err = cmp.Or(err, deadline.Err(j.ctx)); err != nil {
		return nil, err
	}
	j.sent = true
	return canon.Object{"commit": commit}, j.send(c, commit, "--no-dry-run")
}

var (
	// This deliberately does not match git's third status, "remote failure", which means only that no report arrived.
	rejectionLine = regexp.MustCompile(`(?m)^!\t\S+\t\[(?:remote )?rejected\] \((.*)\)$`)
	remoteMessage = regexp.MustCompile(`(?m)^remote: *(\S.*?) *$`)
)

// send pushes the commit with --force-with-lease, so that the remote compares the branch with expect and moves it
// atomically.
func (j *job) send(c call, commit, mode string) error {
	ref := heads + c["branch"]
	out, err := j.gitRemote(j.isolationEnv(), "push", mode, "--porcelain", "--force-with-lease="+ref+":"+c["expect"],
		"--receive-pack="+j.serviceCommand("receive-pack"), "--", j.url, commit+":"+ref)
	f, failed := errors.AsType[*gitError](err)
	verdict := rejectionLine.FindStringSubmatch(out)
	switch {
	case !failed || verdict == nil:
		return err
	case verdict[1] == "stale info":
		return refuse(moved, "the branch %s has moved, or was made or deleted, since it was read", c["branch"])
	}
	messages := []string{verdict[1]}
	for _, line := range remoteMessage.FindAllStringSubmatch(f.stderr, -1) {
		messages = append(messages, line[1])
	}
	return refusal{rejected, "the remote rejected the push", strings.ToValidUTF8(strings.Join(messages, "; "), "\ufffd")}
}

// checkNoConfiguredHooks rejects a folder whose configuration defines hooks. Since version 2.54, git runs those
// regardless of hooksPath.
func (j *job) checkNoConfiguredHooks() error {
	if j.protocol != "file" {
		return nil
	}
	for _, suffix := range []string{"/.git", "", ".git/.git", ".git"} { // each place where git looks for it
		if _, err := os.Stat(filepath.FromSlash(j.url + suffix)); err != nil {
			continue
		}
		_, err := j.git("", "--git-dir="+j.url+suffix, "config", "--get-regexp", `^hook\..*\.command$`)
		if f, failed := errors.AsType[*gitError](err); !failed || f.status != 1 {
			return cmp.Or(err, refuse(rejected, "the repository's configuration defines hooks, "+
				"which a push to its folder would run here; use an ssh url"))
		}
	}
	return nil
}
