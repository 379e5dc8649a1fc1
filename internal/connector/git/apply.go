package git

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector/patch"
)

// patchedTree applies the patch to the base commit, and returns the id of the resulting tree.
func (j *job) patchedTree(c call) (tree string, err error) {
	p, err := patch.Read(c["patch"])
	if err == nil {
		_, err = j.git("", "read-tree", c["base"])
	}
	if err != nil {
		return "", err
	}
	_, err = j.git(p.Text, "apply", "--cached", "--whitespace=nowarn")
	if f, failed := errors.AsType[*gitError](err); failed && f.status > 0 {
		message := strings.NewReplacer("error: ", "", "fatal: ", "", "\n", "; ", j.repository, "").Replace(f.Error())
		detail := "the patch does not apply to " + c["base"]
		if strings.Contains(message, "invalid path") || strings.Contains(message, "beyond a symbolic link") {
			detail = "the patch leaves the repository's files"
		}
		return "", refusal{invalid, detail, strings.ToValidUTF8(message, "\ufffd")}
	}
	if err != nil {
		return "", err
	}
	tree, err = j.git("", "write-tree")
	return strings.TrimSpace(tree), err
}

// apply reports what a patch would change. It compares the trees before and after, and trusts nothing that the patch
// says about itself.
func (j *job) apply(c call) (canon.Object, error) {
	branches, err := j.requireOnBranch(c["base"])
	if err != nil {
		return nil, err
	}
	tree, err := j.patchedTree(c)
	if err != nil {
		return nil, err
	}
	compare := func(options ...string) (string, error) {
		return j.git("", slices.Concat([]string{"diff-tree", "-r", "--ignore-submodules=none"}, options, []string{c["base"], tree})...)
	}
	raw, err := compare("--raw", "-z", "--no-renames")
	if raw == "" || err != nil {
		return nil, cmp.Or(err, refuse(invalid, "the patch changes nothing"))
	}
	// With --text, no attribute can hide a change behind "Binary files differ".
	diff, err := compare("--patch", "--find-renames", "--full-index", "--text", "--no-ext-diff", "--no-textconv")
	if err != nil || !isText(diff) {
		return nil, cmp.Or(err, refuse(invalid, "the patch touches a file that is binary or not UTF-8, or whose name is not UTF-8; "+
			"only changes to text can be reviewed"))
	}
	var paths, changes []any
	for pair := range slices.Chunk(strings.Split(strings.TrimSuffix(raw, "\x00"), "\x00"), 2) {
		modes := strings.Fields(strings.TrimPrefix(pair[0], ":"))
		paths = append(paths, pair[1])
		changes = append(changes, canon.Object{"path": pair[1], "before": kinds[modes[0]], "after": kinds[modes[1]]})
	}
	return canon.Object{"tree": tree, "diff": diff, "paths": paths, "changes": changes, "branches": canon.Value(branches)}, nil
}
