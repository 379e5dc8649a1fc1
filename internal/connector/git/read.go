package git

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/doorsill/doorsill/internal/base/canon"
)

const heads = "refs/heads/"

// kinds maps the mode of a tree entry to its name in results.
var kinds = map[string]string{
	"000000": "none", "100644": "file", "100755": "executable", "120000": "symlink", "160000": "submodule", "040000": "folder",
}

// tip returns the commit that a branch points to, or "" if there is no such branch.
func (j *job) tip(branch string) (string, error) {
	out, err := j.git("", "for-each-ref", "--format=%(objectname) %(refname)", heads+branch)
	for line := range strings.Lines(out) { // the pattern also matches the branches beneath that name
		if id, is := strings.CutSuffix(line, " "+heads+branch+"\n"); is {
			return id, err
		}
	}
	return "", err
}

// branchesContaining lists the branches that have a commit in their history. A commit that the remote has dropped may
// still be in the cache, but is on no branch.
func (j *job) branchesContaining(commit string) ([]string, error) {
	kind, err := j.git(commit+"\n", "cat-file", "--batch-check=%(objecttype)")
	if kind != "commit\n" {
		return nil, err
	}
	out, err := j.git("", "for-each-ref", "--format=%(refname:lstrip=2)", "--contains", commit, heads)
	return strings.FieldsFunc(strings.ToValidUTF8(out, "\ufffd"), func(r rune) bool { return r == '\n' }), err
}

// requireOnBranch is [job.branchesContaining], but fails if there is no such branch.
func (j *job) requireOnBranch(commit string) ([]string, error) {
	branches, err := j.branchesContaining(commit)
	if err == nil && len(branches) == 0 {
		err = refuse(missing, "no branch of the repository has the commit %s", commit)
	}
	return branches, err
}

// resolve returns the commit that a branch name or a commit id refers to.
func (j *job) resolve(at string) (string, error) {
	if objectID.MatchString(at) {
		_, err := j.requireOnBranch(at)
		return at, err
	}
	commit, err := j.tip(at)
	if err == nil && commit == "" {
		err = refuse(missing, "there is no branch %s; give a branch's name or a commit's full id", at)
	}
	return commit, err
}

func (j *job) head(c call) (canon.Object, error) {
	commit, err := j.tip(c["branch"])
	return canon.Object{"commit": commit}, err
}

// entry is a line of git ls-tree.
type entry struct{ kind, id, size, path string }

func (j *job) entries(args ...string) (all []entry, err error) {
	out, err := j.git("", slices.Concat([]string{"ls-tree", "-z", "--long"}, args)...)
	if err != nil {
		return nil, err
	}
	for line := range strings.SplitSeq(out, "\x00") {
		if about, name, is := strings.Cut(line, "\t"); is {
			f := strings.Fields(about)
			all = append(all, entry{kinds[f[0]], f[2], f[3], name})
		}
	}
	return all, nil
}

// find looks up the call's path at its commit. It does not follow links or enter submodules.
func (j *job) find(c call) (commit string, e entry, err error) {
	name := cmp.Or(c["path"], ".")
	commit, err = j.resolve(c["at"])
	if err != nil || name == "." {
		return commit, entry{kind: "folder", id: commit, path: name}, err
	}
	found, err := j.entries(commit, "--", name)
	if len(found) != 1 {
		return "", e, cmp.Or(err, refuse(missing, "there is no %q at %s", name, c["at"]))
	}
	return commit, found[0], nil
}

func (j *job) file(c call) (canon.Object, error) {
	commit, e, err := j.find(c)
	if err != nil || e.kind == "folder" || e.kind == "submodule" {
		return nil, cmp.Or(err, refuse(invalid, "%q is a %s, not a file", e.path, e.kind))
	}
	text, err := j.git("", "cat-file", "blob", e.id)
	if err != nil || !isText(text) {
		return nil, cmp.Or(err, refuse(invalid, "%q is binary, or not UTF-8", e.path))
	}
	return canon.Object{"commit": commit, "kind": e.kind, "text": text}, nil
}

func isText(content string) bool {
	return utf8.ValidString(content) && !strings.ContainsRune(content, 0)
}

func (j *job) list(c call) (canon.Object, error) {
	commit, folder, err := j.find(c)
	if err != nil || folder.kind != "folder" {
		return nil, cmp.Or(err, refuse(invalid, "%q is not a folder", folder.path))
	}
	args := []string{folder.id}
	if c["recursive"] == "true" {
		args = []string{"-r", folder.id}
	}
	all, err := j.entries(args...)
	listed := []any{}
	for _, e := range all {
		item := canon.Object{"path": path.Join(folder.path, strings.ToValidUTF8(e.path, "\ufffd")), "kind": e.kind}
		if e.size != "-" {
			item["size"] = canon.Number(e.size)
		}
		listed = append(listed, item)
	}
	return canon.Object{"commit": commit, "entries": listed}, err
}
