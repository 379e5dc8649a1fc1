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

// resolver substitutes environment variables and files into one connector's settings, and collects its secrets.
type resolver struct {
	*loader
	kind       *connector.Kind
	settings   *yamlfile.Node
	secrets    []string
	literals   []*yamlfile.Node // the values that are written in the file itself
	incomplete bool             // some setting has no value
	elsewhere  bool             // another process makes the calls, so this one needs no credentials
}

func (r *resolver) resolve(n *yamlfile.Node) {
	switch text, _ := n.Scalar().(string); {
	case n.IsMap(), n.IsList(), n.Muted():
	case n.HasTemplate():
		r.render(n, text)
	case text == redact.Mark:
		n.Mask(redact.Mark)
		r.reportMissing(n, "this credential was not stored with its release")
	default:
		envScope().Template(n, nil) // This warns if the text has $NAME or ${NAME}.
		r.literals = append(r.literals, n)
	}
	for _, child := range children(n) {
		r.resolve(child)
	}
}

// assignment matches the start of --token=value or NAME=value.
var assignment = regexp.MustCompile(`^[\w.-]+=`)

// maskInlineCredentials keeps each credential that is written in the file out of the digest and the stored release.
func (r *resolver) maskInlineCredentials(secrets []string) {
	if r.stored { // A stored release must keep its digest, even if this version detects more credentials.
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

// reportMissing handles a setting whose value is not available. That is an error only if this process needs it.
func (r *resolver) reportMissing(n *yamlfile.Node, message string) {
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
	envReference  = regexp.MustCompile(`\benv\s*(?:\.\??|\[\??\s*["'])\s*(\w+)`)
	unsetVariable = regexp.MustCompile(`no such key: (\w+)$`)
)

// render evaluates the template at n, and replaces n's value with the result.
func (r *resolver) render(n *yamlfile.Node, text string) {
	env := canon.Object{}
	for _, entry := range r.Environ {
		if name, value, _ := strings.Cut(entry, "="); value != "" && !r.Offline {
			env[name] = value
		}
	}
	var named, files []string // The inputs of a secret are secrets too.
	for _, match := range envReference.FindAllStringSubmatch(text, -1) {
		value, _ := env[match[1]].(string)
		named = append(named, value)
	}
	readFile := func(name string) (string, error) {
		if r.Offline {
			return "", fs.ErrPermission
		}
		data, err := yamlfile.ReadFile(relativeTo(n.File, name))
		content := strings.TrimRight(string(data), "\r\n")
		files = append(files, content)
		return content, err
	}
	scope := envScope()
	if strings.Contains(text, "file") { // Expressions are cached only in a scope that adds no function.
		scope = scope.WithFunction("file", readFile)
	}
	reported := len(*r.diagnostics)
	template := scope.Template(n, func(before string, value any) (string, error) {
		text := canon.Text(value)
		if r.isSecret(n, before) {
			r.secrets = slices.Concat(r.secrets, files, []string{text, strings.TrimSpace(text)})
		}
		return text, nil
	})
	if len(*r.diagnostics) > reported {
		n.Mute()
		return
	}
	value, err := template.Text(expr.Vars{"env": env})
	if r.isSecret(n, "") {
		r.secrets = append(r.secrets, named...)
	}
	if err != nil {
		n.Replace(text) // This fixes the canonical form, so the digest is the same as where the value exists.
		r.reportMissing(n, describeMissing(err, slices.Concat(named, files)))
		return
	}
	n.Replace(value)
}

func (r *resolver) isSecret(n *yamlfile.Node, before string) bool {
	return r.kind.Secret == nil || r.kind.Secret(strings.TrimPrefix(n.Path, r.settings.Path+"."), before)
}

// describeMissing explains why a setting could not be rendered. Other errors may quote part of a secret that was read,
// so their text is returned only if nothing was read.
func describeMissing(err error, read []string) string {
	if match := unsetVariable.FindStringSubmatch(err.Error()); match != nil && !slices.Contains(read, match[1]) {
		return "the environment variable " + match[1] + " is not set"
	}
	if unread, is := errors.AsType[*fs.PathError](err); is {
		return redact.New(read...).Text(unread.Error()) + "; the path is relative to this file"
	}
	if slices.ContainsFunc(read, func(value string) bool { return value != "" }) {
		return "the expression fails on the values that it read; its error is hidden, because it may quote a secret"
	}
	return err.Error()
}

// shareSecrets makes every connector redact the secrets of all connectors, because one system may store another's
// credential.
func (r *Release) shareSecrets(secrets []string) {
	redactor := redact.New(secrets...)
	for _, c := range r.allConnectors() {
		c.redactor = redactor
	}
}

func withoutShort(secrets []string) []string {
	return slices.DeleteFunc(secrets, func(s string) bool { return len(s) < redact.MinSecretLength })
}

// findInlineCredentials returns an error for each credential under n that is written in the file itself.
func findInlineCredentials(n *yamlfile.Node) (all yamlfile.Diagnostics) {
	if text, _ := n.Original().(string); strings.Contains(text, redact.Mark) {
		const message = "contains a credential, which is never stored with a release; " +
			`write ${{ env.NAME }} or ${{ file("NAME") }}, and give the value to every server`
		return yamlfile.Diagnostics{{File: n.File, Line: n.Line, Field: n.Path, Message: message}}
	}
	for _, child := range children(n) {
		all = append(all, findInlineCredentials(child)...)
	}
	return all
}

func children(n *yamlfile.Node) []*yamlfile.Node {
	switch {
	case n.IsMap():
		return n.Fields()
	case n.IsList():
		return n.Items()
	}
	return nil
}
