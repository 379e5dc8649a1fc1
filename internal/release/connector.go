package release

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/expr"
	"github.com/doorsill/doorsill/internal/redact"
	"github.com/doorsill/doorsill/internal/source"
)

// MinSecret is the length of the shortest secret that is looked for in answers.
// A shorter one would be found in ordinary data, and spoil it.
const MinSecret = 6

// Connector is one connector of a release.
type Connector struct {
	Name    string
	Kind    *connector.Kind
	Timeout time.Duration
	// Destination is the digest of the system that it reaches, or empty if a
	// value that it needs is missing here.
	Destination string
	// Leased says that a worker in another process carries its calls.
	Leased bool
	Limits Limits

	carrier  connector.Connector
	redactor redact.Redactor
}

// Carried reports whether this process can make its calls.
func (c *Connector) Carried() bool { return c.carrier != nil }

// Order is a request as a worker gets it.
func (c *Connector) Order(request canon.Object) any {
	if c.Kind.Order != "" {
		return request[c.Kind.Order]
	}
	return request
}

// Do makes a call within the timeout. No secret is left in its outcome.
func (c *Connector) Do(ctx context.Context, request canon.Object) connector.Outcome {
	if !c.Carried() {
		return connector.Outcome{Delivery: connector.NotSent, Detail: "the connector " + c.Name + " is not available in this process"}
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	outcome := c.carrier.Do(ctx, request)
	outcome.Detail = c.redactor.Text(outcome.Detail)
	for key, value := range outcome.Result {
		outcome.Result[key] = c.redactor.Value(value)
	}
	return outcome
}

func (l *loader) open(n *source.Node) *Connector {
	c := &Connector{Name: n.Key}
	var kinds []string
	for _, kind := range l.Kinds {
		if kinds = append(kinds, kind.Name); n.Get(kind.Name).Exists() {
			c.Kind = kind
		}
	}
	c.Limits, c.Leased = readLimits(n), n.Get("worker").Bool()
	if given := slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool { return !n.Get(kind).Exists() }); len(given) != 1 {
		n.Fault("must have exactly one of %s", strings.Join(kinds, ", "))
	}
	if n.Only(append(kinds, "worker", "concurrency", "rate")...); c.Kind == nil {
		return c
	}
	settings := n.Get(c.Kind.Name)
	r := resolver{loader: l, kind: c.Kind, settings: settings, elsewhere: c.Leased != l.Worker}
	written := r.resolve(settings)
	c.Timeout = settings.Get("timeout").Span(30 * time.Second)
	opened := c.Kind.Open(settings)
	for _, n := range written { // the digest must not follow a secret
		n.node.Means(n.meaning)
	}
	if c.Leased = c.Leased || opened.Connector == nil; !r.elsewhere && !r.incomplete {
		c.carrier = opened.Connector
	}
	if r.elsewhere && r.incomplete && opened.Destination == "" && !l.Worker && !l.Lenient {
		settings.Fault("the server must know which system a worker calls, so its address cannot wait for the worker's environment")
	}
	c.redactor = redact.New(slices.DeleteFunc(append(r.secrets, opened.Secrets...), func(s string) bool { return len(s) < MinSecret })...)
	if !r.incomplete || r.elsewhere && opened.Destination != "" {
		c.Destination = canon.Digest("destination", []any{c.Kind.Name, opened.Destination})
	}
	return c
}

// resolver puts values from the environment and from files into one connector's settings.
type resolver struct {
	*loader
	kind       *connector.Kind
	settings   *source.Node
	secrets    []string
	incomplete bool
	elsewhere  bool // another process carries its calls, so this one need not have its credentials
}

type written struct {
	node    *source.Node
	meaning any
}

func (r *resolver) resolve(n *source.Node) (all []written) {
	var inner []*source.Node
	switch text, _ := n.Scalar().(string); {
	case n.IsMap():
		inner = n.Fields()
	case n.IsList():
		inner = n.Items()
	case strings.Contains(text, "${{") && !n.Muted():
		r.render(n, text)
		return []written{{n, n.Meaning()}}
	}
	for _, child := range inner {
		all = append(all, r.resolve(child)...)
	}
	return all
}

var (
	variables = regexp.MustCompile(`\benv\.\??(\w+)`)
	unset     = regexp.MustCompile(`no such key: (\w+)$`)
)

func (r *resolver) render(n *source.Node, text string) {
	env, path := canon.Object{}, strings.TrimPrefix(n.Path, r.settings.Path+".")
	for _, entry := range r.Environ {
		if name, value, _ := strings.Cut(entry, "="); value != "" {
			env[name] = value
		}
	}
	var read []string // the values that a secret was made from are secrets too
	if r.kind.Secret == nil || r.kind.Secret(path, "") {
		for _, match := range variables.FindAllStringSubmatch(text, -1) {
			value, _ := env[match[1]].(string)
			read = append(read, value)
		}
	}
	scope := expr.NewScope(expr.Fields{"env": expr.Map(expr.String)}).Function("file", func(name string) (string, error) {
		data, err := readFile(beside(n.File, name))
		content := strings.TrimRight(string(data), "\r\n")
		read = append(read, content)
		return content, err
	})
	faults := len(*r.faults)
	value, err := scope.Template(n, func(before string, value any) (string, error) {
		if r.kind.Secret == nil || r.kind.Secret(path, before) {
			r.secrets = slices.Concat(r.secrets, read, []string{canon.Text(value), strings.TrimSpace(canon.Text(value))})
		}
		return canon.Text(value), nil
	}).Text(expr.Vars{"env": env})
	if err == nil {
		n.Replace(value)
		return
	}
	if match := unset.FindStringSubmatch(err.Error()); match != nil {
		err = fmt.Errorf("the environment variable %s is not set", match[1])
	}
	switch {
	case len(*r.faults) > faults: // it did not compile, which has been said
	case r.elsewhere:
	case r.Lenient:
		n.Warn("%v; serve needs it", err)
	default:
		n.Fault("%v", err)
	}
	n.Mute()
	r.incomplete = true
}
