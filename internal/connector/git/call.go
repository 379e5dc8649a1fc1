package git

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector/patch"
)

// verb is one operation that a call can ask for.
type verb struct {
	required, optional []string
	do                 func(*job, call) (canon.Object, error)
}

var pushFields = []string{"branch", "expect", "base", "patch", "tree", "message", "author", "time"}

var verbs = map[string]verb{
	"head":   {required: []string{"branch"}, do: (*job).head},
	"file":   {required: []string{"at", "path"}, do: (*job).file},
	"list":   {required: []string{"at"}, optional: []string{"path", "recursive"}, do: (*job).list},
	"apply":  {required: []string{"base", "patch"}, do: (*job).apply},
	"push":   {required: pushFields, do: (*job).push},
	"pushed": {required: pushFields, do: (*job).pushed},
}

// fields has the validator of each text field. No value that passes can be mistaken for an option or a revision
// expression.
var fields = map[string]func(string) error{
	"branch": checkBranch, "base": checkID, "tree": checkID, "path": checkPath, "patch": checkPatch, "message": checkMessage,
	"at": func(at string) error {
		if checkID(at) != nil && checkBranch(at) != nil {
			return fmt.Errorf("%.80q is neither the name of a branch nor a commit's full id", at)
		}
		return nil
	},
	"expect": func(id string) error {
		if id == "" {
			return nil
		}
		return checkID(id)
	},
	"author": func(text string) error {
		if !author.MatchString(text) {
			return fmt.Errorf("%.80q is not a name with an address, as in Agent <agent@example.com>", text)
		}
		return nil
	},
	"time": func(text string) error {
		if t, err := time.Parse(time.RFC3339, text); err != nil || t.Unix() < 0 {
			return fmt.Errorf("%.80q is not an RFC 3339 time since 1970; give ${{ intent.created_at }}", text)
		}
		return nil
	},
}

// call has the fields of a validated request, by name. The field recursive is "true" or "false".
type call map[string]string

var errVerbs = errors.New("needs exactly one of head, file, list, apply, push and pushed")

func readCall(request canon.Object) (verb, call, error) {
	given := slices.DeleteFunc(canon.Keys(verbs), func(verb string) bool { return request[verb] == nil })
	if len(given) != 1 {
		return verb{}, nil, errVerbs
	}
	values, _ := request[given[0]].(canon.Object)
	v, c := verbs[given[0]], call{}
	for _, name := range slices.Concat(v.required, v.optional) {
		if values[name] == nil && slices.Contains(v.optional, name) {
			continue
		}
		if err := checkField(name, values[name]); err != nil {
			return verb{}, nil, fmt.Errorf("%s: %w", name, err)
		}
		c[name] = canon.Text(values[name])
	}
	return v, c, nil
}

func checkField(name string, value any) error {
	text, isText := value.(string)
	switch _, isBool := value.(bool); {
	case name == "recursive" && isBool:
		return nil
	case name == "recursive":
		return errors.New("must be true or false")
	case !isText:
		return errors.New("must be text")
	}
	return fields[name](text)
}

func checkCall(n *yamlfile.Node, read bool) {
	given := n.PresentKeys(canon.Keys(verbs)...)
	if len(given) != 1 {
		n.Errorf("%v", errVerbs)
		return
	}
	v := verbs[given[0]]
	n = n.Get(given[0]).AllowKeys(slices.Concat(v.required, v.optional)...)
	if read && given[0] == "push" {
		n.Errorf("changes the repository, so it cannot be a read; use pushed, which has the same fields")
	} else if !read && given[0] != "push" {
		n.Errorf("changes nothing, and this call is a change; use push")
	}
	for _, name := range v.required {
		n.Require(name, given[0]+" needs "+strings.Join(v.required, ", "))
	}
	for _, name := range slices.Concat(v.required, v.optional) {
		field := n.Get(name)
		if !field.Exists() || field.HasTemplate() {
			continue
		}
		if err := checkField(name, field.Scalar()); err != nil {
			field.Errorf("%v", err)
		}
	}
}

const (
	maxBranch  = 200
	maxPath    = 4096
	maxMessage = 64 << 10
	maxPatch   = 512 << 10
	maxFiles   = 1000
)

var (
	objectID = regexp.MustCompile(`^[0-9a-f]{40}$`)
	author   = regexp.MustCompile(`^[^<>\pC ][^<>\pC]{0,200} <[^<>\pC ]{1,254}>$`)
	// badBranch has the rules of git check-ref-format. It also matches names that git would read as something other
	// than a branch, and invisible characters.
	badBranch = regexp.MustCompile(`[\pC\pZ~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[-/]|[./]$|^(@|HEAD|[0-9a-fA-F]{40}|)$|^refs/`)
)

func checkID(id string) error {
	if !objectID.MatchString(id) {
		return fmt.Errorf("%.80q is not a full id, which has 40 hex digits in lower case", id)
	}
	return nil
}

func checkBranch(name string) error {
	if len(name) > maxBranch || badBranch.MatchString(name) {
		return fmt.Errorf("%.80q cannot be the name of a branch; give one such as main or fix/typo, of up to %d bytes", name, maxBranch)
	}
	return nil
}

// checkPath accepts only one way to write each path, so that a rule about paths cannot be bypassed.
func checkPath(path string) error {
	if path != "" && !fs.ValidPath(path) || len(path) > maxPath || strings.ContainsRune(path, 0) {
		return fmt.Errorf("%.200q is not a path from the repository's root; write it as src/main.go, with no . or .. and no / at either end", path)
	}
	return nil
}

func checkPatch(text string) error {
	if len(text) > maxPatch {
		return fmt.Errorf("is larger than %d KiB; split it", maxPatch>>10)
	}
	p, err := patch.Read(text)
	switch {
	case err != nil:
		return err
	case p.Binary:
		return errors.New("is binary; only changes to text can be reviewed")
	case p.Files > maxFiles:
		return fmt.Errorf("changes more than %d files; split it", maxFiles)
	}
	return nil
}

func checkMessage(text string) error {
	if strings.TrimSpace(text) == "" || len(text) > maxMessage || strings.ContainsRune(text, 0) {
		return fmt.Errorf("must not be empty, longer than %d KiB or contain a NUL byte", maxMessage>>10)
	}
	return nil
}
