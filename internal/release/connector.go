package release

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/connector"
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

	carrier  connector.Connector
	redactor redact.Redactor
}

// Do makes a call within the timeout. No secret is left in its outcome.
func (c *Connector) Do(ctx context.Context, request canon.Object) connector.Outcome {
	if c.carrier == nil || c.Destination == "" {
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
		kinds = append(kinds, kind.Name)
	}
	if len(n.Only(kinds...).Fields()) != 1 {
		n.Fault("must have exactly one of %s, with its settings under it", strings.Join(kinds, ", "))
	}
	i := slices.IndexFunc(kinds, func(kind string) bool { return n.Get(kind).Exists() })
	if i < 0 {
		return c
	}
	c.Kind = l.Kinds[i]
	settings := n.Get(c.Kind.Name)
	r := resolver{loader: l, kind: c.Kind, settings: settings}
	r.resolve(settings)
	opened := c.Kind.Open(settings)
	c.Timeout = settings.Get("timeout").Span(30 * time.Second)
	c.carrier, c.Leased = opened.Connector, opened.Connector == nil
	secrets := slices.DeleteFunc(append(r.secrets, opened.Secrets...), func(s string) bool { return len(s) < MinSecret })
	c.redactor = redact.New(secrets...)
	r.withhold(secrets)
	if !r.incomplete {
		c.Destination = canon.Digest("destination", []any{c.Kind.Name, opened.Destination})
	}
	return c
}
