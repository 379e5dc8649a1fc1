package command

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector/patch"
)

// Linux allows 128 KiB for one argument and, with a small stack, no more than that for all of them.
const (
	maxArgv      = 100 << 10
	maxArguments = 2000
)

// call is a validated request.
type call struct {
	argv                   []string
	stdin, patch, revision string
	write                  bool
	// parsedPatch is the patch after validation, in the form that git is given.
	parsedPatch patch.Patch
}

func readCall(request canon.Object) (c call, err error) {
	for _, field := range []string{"run", "paths"} {
		if err := c.add(field, request[field]); err != nil {
			return c, fmt.Errorf("%s: %w", field, err)
		}
	}
	if len(c.argv) > maxArguments || len(strings.Join(c.argv, " ")) > maxArgv {
		return c, fmt.Errorf("a command may have %d arguments, and %s in all", maxArguments, sizeText(maxArgv))
	}
	for _, field := range []string{"stdin", "patch", "revision"} {
		if _, isText := request[field].(string); !isText && request[field] != nil {
			return c, fmt.Errorf("%s: must be text", field)
		}
	}
	c.stdin, _ = request["stdin"].(string)
	c.patch, _ = request["patch"].(string)
	c.revision, _ = request["revision"].(string)
	if c.patch != "" { // an empty patch is valid, since git diff prints one if nothing changed
		if c.parsedPatch, err = patch.Read(c.patch); err != nil {
			return c, fmt.Errorf("patch: %w", err)
		}
	}
	if request["revision"] == "" {
		return c, errors.New("revision: is empty; give the one that a read gave")
	}
	c.write = request["write"] == true
	if c.write && c.argv == nil && c.patch == "" {
		return c, errors.New("write: there is nothing to write; give run or patch")
	}
	return c, nil
}

// add appends the items of the field run or paths to argv.
func (c *call) add(field string, value any) error {
	_, isList := value.([]any)
	items := canon.List(value)
	invalidRun := field == "run" && value != nil && (!isList || len(items) == 0 || items[0] == "")
	pathsWithoutRun := field == "paths" && items != nil && c.argv == nil
	if invalidRun || pathsWithoutRun {
		return errors.New(runHint)
	}
	for _, item := range items {
		word, err := argument(item)
		if err == nil && field == "paths" {
			err = checkPath(word)
		}
		if err != nil {
			return err
		}
		c.argv = append(c.argv, word)
	}
	return nil
}

func checkPath(word string) error {
	if path.IsAbs(word) {
		return fmt.Errorf("%.80q must be relative to the workspace", word)
	}
	_, err := embed("paths", "", word)
	return err
}

func argument(value any) (string, error) {
	switch value.(type) {
	case string, bool, canon.Number:
		if word := canon.Text(value); !strings.Contains(word, "\x00") {
			return word, nil
		}
		return "", errors.New("an argument cannot contain a NUL byte")
	}
	return "", errors.New("an argument must be text, a number or a bool; a list or an optional goes in paths")
}

// embed rejects a template's value that would be read as an option, or would escape from the folder that the text
// before it names.
func embed(_, before string, value any) (string, error) {
	word, err := argument(value)
	joined := before[strings.LastIndex(before, "/")+1:] + word
	switch {
	case err != nil:
	case word == "" && (before == "" || strings.HasSuffix(before, "/")):
		err = errors.New("is empty")
	case before == "" && word[0] == '-':
		err = fmt.Errorf("%.80q would be read as an option; for a file, put ./ before it", word)
	case slices.Contains(strings.Split(word+"/"+joined, "/"), ".."):
		err = fmt.Errorf(`%.80q may not have a ".." segment`, word)
	}
	return word, err
}

const runHint = "give the program and its arguments as a list under run, as in [make, test]; no shell splits them"

var (
	shells     = []string{"sh", "ash", "bash", "dash", "ksh", "zsh"}
	scriptFlag = regexp.MustCompile(`^-[a-zA-Z]*c[a-zA-Z]*$`)
)

func checkCall(node *yamlfile.Node, read bool) {
	run, write := node.Get("run"), node.Get("write")
	if write.Bool() && read {
		write.Errorf("changes the workspace, and this call is a read; remove it")
	}
	for _, field := range []string{"stdin", "patch", "revision"} {
		node.Get(field).Text()
	}
	for _, item := range node.Get("paths").OneOrMore() {
		if err := checkPath(item.Text()); err != nil && !item.HasTemplate() {
			item.Errorf("%v", err)
		}
	}
	if !run.Exists() {
		if node.Get("paths").Exists() || node.Get("stdin").Exists() || !read && !node.Get("patch").Exists() {
			node.Require("run", runHint)
		}
		return
	}
	if !run.IsList() || len(run.Items()) == 0 {
		run.Errorf(runHint)
		return
	}
	// Once a shell has been named, the argument after its -c is a script, which must not contain a template.
	shell, script := false, false
	for i, item := range run.Items() {
		word, err := argument(item.Scalar())
		switch {
		case err != nil || word != fmt.Sprint(item.Scalar()): // 3.10 would be sent as 3.1
			item.Errorf("must be text; put it in quotes")
		case i == 0 && (item.HasTemplate() || word == ""):
			item.Errorf("must name the program in plain text; give each program an action of its own")
		case script && item.HasTemplate():
			item.Errorf(`a shell would run this value as code; pass it after the script, as in [sh, -c, 'wc "$1"', sh, "${{ args.file }}"]`)
		}
		script = shell && scriptFlag.MatchString(word) || script && strings.HasPrefix(word, "-")
		shell = shell || slices.Contains(shells, path.Base(word))
	}
	if script {
		run.Errorf("the shell needs its script after -c")
	}
}
