package release

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// resolver puts values from the environment and from files into one connector's settings.
type resolver struct {
	*loader
	kind       *connector.Kind
	settings   *yamlfile.Node
	secrets    []string
	literals   []*yamlfile.Node // the texts that the file spells out
	incomplete bool
	elsewhere  bool // another process carries its calls, so this one need not have its credentials
}

func (r *resolver) resolve(n *yamlfile.Node) {
	switch text, _ := n.Scalar().(string); {
	case n.IsMap(), n.IsList(), n.Muted():
	case strings.Contains(text, "${{"):
		r.render(n, text)
	case text == redact.Mark:
		n.Mask(redact.Mark)
		r.lacks(n, "this credential was not stored with its release")
	default:
		envScope().Template(n, nil) // for its warning of ${NAME}
		r.literals = append(r.literals, n)
	}
	for _, child := range children(n) {
		r.resolve(child)
	}
}

// assignment is the start of --token=value or NAME=value.
var assignment = regexp.MustCompile(`^[\w.-]+=`)

// withhold keeps each credential that the file spells out from the digest and the stored release.
func (r *resolver) withhold(secrets []string) {
	if r.stored { // it must keep its digest, even if more counts as a credential now
		return
	}
	for _, n := range r.literals {
		text := strings.TrimSpace(fmt.Sprint(n.Scalar()))
		value := assignment.ReplaceAllString(text, "")
		if slices.Contains(secrets, text) || slices.Contains(secrets, value) || strings.Contains(text, "PRIVATE KEY-----") {
			n.Mask(redact.Mark)
		}
	}
}

func (r *resolver) lacks(n *yamlfile.Node, message string) {
	switch {
	case r.elsewhere, r.Offline:
	case r.Lenient:
		n.Warnf("%s; serve needs it", message)
	default:
		n.Errorf("%s", message)
	}
	n.Mute()
	r.incomplete = true
}

func envScope() *expr.Scope { return expr.NewScope(expr.Fields{"env": expr.Map(expr.String)}) }

var (
	variables = regexp.MustCompile(`\benv\s*(?:\.\??|\[\??\s*["'])\s*(\w+)`)
	unset     = regexp.MustCompile(`no such key: (\w+)$`)
)

func (r *resolver) render(n *yamlfile.Node, text string) {
	env := canon.Object{}
	for _, entry := range r.Environ {
		if name, value, _ := strings.Cut(entry, "="); value != "" && !r.Offline {
			env[name] = value
		}
	}
	var named, files []string // the values that a secret was made from are secrets too
	for _, match := range variables.FindAllStringSubmatch(text, -1) {
		value, _ := env[match[1]].(string)
		named = append(named, value)
	}
	scope := envScope().Function("file", func(name string) (string, error) {
		if r.Offline {
			return "", fs.ErrPermission
		}
		data, err := yamlfile.ReadFile(beside(n.File, name))
		content := strings.TrimRight(string(data), "\r\n")
		files = append(files, content)
		return content, err
	})
	faults := len(*r.faults)
	template := scope.Template(n, func(before string, value any) (string, error) {
		text := canon.Text(value)
		if r.isSecret(n, before) {
			r.secrets = slices.Concat(r.secrets, files, []string{text, strings.TrimSpace(text)})
		}
		return text, nil
	})
	if len(*r.faults) > faults {
		n.Mute()
		return
	}
	value, err := template.Text(expr.Vars{"env": env})
	if r.isSecret(n, "") {
		r.secrets = append(r.secrets, named...)
	}
	if err != nil {
		n.Replace(text) // it means the same wherever it is loaded
		r.lacks(n, describe(err, slices.Concat(named, files)))
		return
	}
	n.Replace(value)
}

func (r *resolver) isSecret(n *yamlfile.Node, before string) bool {
	return r.kind.Secret == nil || r.kind.Secret(strings.TrimPrefix(n.Path, r.settings.Path+"."), before)
}

// describe says why a setting has no value. Other errors may quote any part of
// the values that were read, so they are not passed on.
func describe(err error, read []string) string {
	if match := unset.FindStringSubmatch(err.Error()); match != nil && !slices.Contains(read, match[1]) {
		return "the environment variable " + match[1] + " is not set"
	}
	if unread, is := errors.AsType[*fs.PathError](err); is {
		return redact.New(read...).Text(unread.Error()) + "; the path is relative to this file"
	}
	if slices.ContainsFunc(read, func(value string) bool { return value != "" }) {
		return "the expression fails on the values that it read"
	}
	return err.Error()
}
