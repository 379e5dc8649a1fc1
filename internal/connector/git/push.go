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

// commit makes the commit of a push. Its bytes come from the call alone, so every attempt, on any machine, makes the same.
func (j *job) commit(c call) (string, error) {
	if tree, err := j.patched(c); err != nil || tree != c.text["tree"] {
		return "", cmp.Or(err, refuse(invalid, "the patch makes the tree %s, and not %s", tree, c.text["tree"]))
	}
	when, _ := time.Parse(time.RFC3339, c.text["time"])
	who := fmt.Sprintf("%s %d +0000", c.text["author"], when.Unix())
	message := strings.TrimSpace(strings.ReplaceAll(c.text["message"], "\r\n", "\n"))
	object := fmt.Sprintf("tree %s\nparent %s\nauthor %s\ncommitter %[3]s\n\n%s\n", c.text["tree"], c.text["base"], who, message)
	id, err := j.git(object, "hash-object", "-t", "commit", "-w", "--stdin")
	return strings.TrimSpace(id), err
}

// pushed looks for the commit of a push in its branch's history.
func (j *job) pushed(c call) (canon.Object, error) {
	head, err := j.tip(c.text["branch"])
	if err != nil {
		return nil, err
	}
	body := canon.Object{"found": false, "commit": "", "head": head}
	if branches, err := j.holding(c.text["base"]); !slices.Contains(branches, c.text["branch"]) {
		return body, err
	}
	commit, err := j.commit(c)
	if err != nil {
		return nil, err
	}
	branches, err := j.holding(commit)
	if slices.Contains(branches, c.text["branch"]) {
		body["found"], body["commit"] = true, commit
	}
	return body, err
}

func (j *job) push(c call) (canon.Object, error) {
	if expect := c.text["expect"]; expect != "" && expect != c.text["base"] {
		return nil, refuse(invalid, "the patch is against %s, and %s is at %s; a push adds one commit, and drops none", c.text["base"], c.text["branch"], expect)
	}
	if _, err := j.published(c.text["base"]); err != nil {
		return nil, err
	}
	commit, err := j.commit(c)
	if err == nil {
		err = j.hookless()
	}
	// A push that fails does not say how far it got. A rehearsal sends nothing, so
	// a remote that is down, or lets this credential only read, leaves no doubt.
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
	// A third word, "remote failure", says only that no report came.
	turnedDown = regexp.MustCompile(`(?m)^!\t\S+\t\[(?:remote )?rejected\] \((.*)\)$`)
	remoteSaid = regexp.MustCompile(`(?m)^remote: *(\S.*?) *$`)
)

// send has the remote compare the branch with what is expected, and move it, in one step.
func (j *job) send(c call, commit, mode string) error {
	ref := heads + c.text["branch"]
	out, err := j.reach(j.own(), "push", mode, "--porcelain", "--force-with-lease="+ref+":"+c.text["expect"],
		"--receive-pack="+j.serving("receive-pack"), "--", j.url, commit+":"+ref)
	f, failed := errors.AsType[*failure](err)
	verdict := turnedDown.FindStringSubmatch(out)
	switch {
	case !failed || verdict == nil:
		return err
	case verdict[1] == "stale info":
		return refuse(moved, "the branch %s has moved, or was made or deleted, since it was read", c.text["branch"])
	}
	said := []string{verdict[1]}
	for _, line := range remoteSaid.FindAllStringSubmatch(f.stderr, -1) {
		said = append(said, line[1])
	}
	return refusal{rejected, "the remote turned the push down", strings.ToValidUTF8(strings.Join(said, "; "), "\ufffd")}
}

// hookless refuses a folder whose configuration defines hooks, which git runs since 2.54 wherever hooksPath points.
func (j *job) hookless() error {
	if j.protocol != "file" {
		return nil
	}
	for _, suffix := range []string{"/.git", "", ".git/.git", ".git"} { // each place where git looks for it
		if _, err := os.Stat(filepath.FromSlash(j.url + suffix)); err != nil {
			continue
		}
		_, err := j.git("", "--git-dir="+j.url+suffix, "config", "--get-regexp", `^hook\..*\.command$`)
		if f, failed := errors.AsType[*failure](err); !failed || f.status != 1 {
			return cmp.Or(err, refuse(rejected, "the repository's configuration defines hooks, which a push to its folder would run here; reach it by ssh"))
		}
	}
	return nil
}
