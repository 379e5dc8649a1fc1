package release

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
)

// Connector is one connector of a release.
type Connector struct {
	Name    string
	Kind    *connector.Kind
	Timeout time.Duration
	// Destination is the digest of the system that it reaches, or empty if a
	// value that it needs is missing here.
	Destination string
	// Address is that system as a person is shown it, without secrets.
	Address string
	// Leased says that a worker in another process carries its calls.
	Leased bool
	Limits Limits
	// MinSettle and ConfirmAbsence are those of [connector.Opened].
	MinSettle      time.Duration
	ConfirmAbsence func(intent string, call func(canon.Object) connector.Outcome) error

	// Transport makes its calls, and is nil if this process cannot. Call it through outbound.Do,
	// which applies the timeout and finds the secrets in the answer.
	Transport connector.Connector
	// OnCall is that of [Options].
	OnCall func(name string, outcome connector.Outcome, took time.Duration)

	redactor redact.Redactor // for the whole release
}

// IsLocal reports whether this process can make its calls.
func (c *Connector) IsLocal() bool { return c.Transport != nil }

// Order is a request as a worker gets it.
func (c *Connector) Order(request canon.Object) any {
	if c.Kind.Order != "" {
		return request[c.Kind.Order]
	}
	return request
}

func (l *loader) open(n *yamlfile.Node) *Connector {
	c := &Connector{Name: n.Key, Kind: l.kind(n, l.Kinds, "worker", "concurrency", "queue", "rate"), Limits: readLimits(n), Leased: n.Get("worker").Bool(), OnCall: l.OnCall}
	if c.Kind == nil {
		return c
	}
	if l.OverrideConnector != nil && !l.Offline {
		c.Transport = l.OverrideConnector(n.File, c.Name)
	}
	l.connect(c, n.Get(c.Kind.Name))
	return c
}

// connect resolves a connector's settings, and opens it if this process carries its calls.
func (l *loader) connect(c *Connector, settings *yamlfile.Node) {
	r := resolver{loader: l, kind: c.Kind, settings: settings, elsewhere: c.Leased != l.Worker || c.Transport != nil}
	r.resolve(settings)
	opened := c.Kind.Open(settings)
	c.MinSettle, c.ConfirmAbsence = opened.MinSettle, opened.ConfirmAbsence
	c.Timeout = settings.Get("timeout").PositiveDuration(30 * time.Second)
	if c.Kind.Public != nil {
		r.secrets = slices.DeleteFunc(r.secrets, c.Kind.Public)
	}
	secrets := withoutShort(append(r.secrets, opened.Secrets...))
	l.secrets = append(l.secrets, secrets...)
	c.Address = redact.New(secrets...).Text(cmp.Or(opened.Address, opened.Destination))
	r.withhold(secrets)
	if !r.elsewhere {
		l.withheld = append(l.withheld, withheld(settings)...)
	}
	c.Leased = c.Leased || opened.Connector == nil
	if !r.elsewhere && !r.incomplete && !l.Offline {
		c.Transport = opened.Connector
	} else if opened.Connector != nil {
		opened.Connector.Close()
	}
	switch {
	case !r.incomplete || r.elsewhere && opened.Destination != "":
		c.Destination = canon.Digest("destination", []any{c.Kind.Name, opened.Destination})
	case r.elsewhere && !l.Worker && !l.Lenient && !l.Offline:
		settings.Errorf("the server must know which system a worker calls; set the variables of its address here too")
	}
}

// kind is the one of these kinds that n has settings for, or nil. Besides, n may have these fields.
func (l *loader) kind(n *yamlfile.Node, kinds []*connector.Kind, fields ...string) *connector.Kind {
	var names []string
	for _, k := range kinds {
		names = append(names, k.Name)
	}
	faults := len(*l.faults)
	n.AllowKeys(slices.Concat(names, fields)...)
	given := slices.DeleteFunc(slices.Clone(kinds), func(k *connector.Kind) bool { return !n.Get(k.Name).Exists() })
	if len(given) != 1 && len(*l.faults) == faults {
		n.Errorf("must have exactly one of %s, with its settings under it", strings.Join(names, ", "))
	}
	return append(given, nil)[0]
}
