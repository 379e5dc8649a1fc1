package release

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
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
	// Destination is a digest that identifies the target system. It is empty if this process lacks an environment
	// variable or file that the address needs.
	Destination string
	// Address is the target's address for display, with secrets redacted.
	Address string
	// Leased is true if a worker in another process makes the connector's calls.
	Leased bool
	Limits Limits
	// MinSettle and ConfirmAbsence are copied from [connector.Opened].
	MinSettle      time.Duration
	ConfirmAbsence func(intent string, call func(canon.Object) connector.Outcome) error

	// Transport makes the calls. It is nil if this process cannot make them. Call it through outbound.Do, which applies
	// the timeout and finds the secrets in the answer.
	Transport connector.Connector
	// OnCall is copied from [Options].
	OnCall func(name string, outcome connector.Outcome, took time.Duration)

	redactor redact.Redactor // for the whole release
}

// IsLocal reports whether this process can make its calls.
func (c *Connector) IsLocal() bool { return c.Transport != nil }

// Order returns a request in the form that a work order carries it.
func (c *Connector) Order(request canon.Object) any {
	if c.Kind.Order != "" {
		return request[c.Kind.Order]
	}
	return request
}

func (l *loader) open(n *yamlfile.Node) *Connector {
	c := &Connector{Name: n.Key, OnCall: l.OnCall}
	c.Kind = l.kindOf(n, l.Kinds, "worker", "concurrency", "queue", "rate")
	c.Limits = readLimits(n)
	c.Leased = n.Get("worker").Bool()
	if c.Kind == nil {
		return c
	}
	if l.OverrideConnector != nil && !l.Offline {
		c.Transport = l.OverrideConnector(n.File, c.Name)
	}
	l.connect(c, n.Get(c.Kind.Name))
	return c
}

// connect resolves a connector's settings, and opens it if this process makes its calls.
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
	r.maskInlineCredentials(secrets)
	if !r.elsewhere {
		l.inlineCredentials = append(l.inlineCredentials, findInlineCredentials(settings)...)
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
		settings.Errorf("the server must know which system a worker calls; set the variables of its address on the server too")
	}
}

// kindOf returns the one of kinds that n has settings for, or nil. It reports any other key of n that is not in fields.
func (l *loader) kindOf(n *yamlfile.Node, kinds []*connector.Kind, fields ...string) *connector.Kind {
	var names []string
	for _, k := range kinds {
		names = append(names, k.Name)
	}
	reported := len(*l.diagnostics)
	n.AllowKeys(slices.Concat(names, fields)...)
	given := slices.DeleteFunc(slices.Clone(kinds), func(k *connector.Kind) bool { return !n.Get(k.Name).Exists() })
	if len(given) != 1 && len(*l.diagnostics) == reported {
		n.Errorf("must have exactly one of %s, with its settings under it", strings.Join(names, ", "))
	}
	return append(given, nil)[0]
}

// Limits holds a connector's concurrency limit, queue size and rate limit.
type Limits struct {
	// Concurrency is the maximum number of sends in progress. Reads have a separate limit of the same size.
	Concurrency int
	// Queue is the maximum number of intents that wait for the gate, across all replicas.
	Queue int
	// Calls is the rate limit: at most this many calls start in each period Per. Zero means no limit.
	Calls int
	Per   time.Duration
}

// DefaultConcurrency applies to a connector that does not set concurrency.
const DefaultConcurrency = 128

var (
	ratePattern = regexp.MustCompile(`^([1-9]\d{0,6}) ?/ ?([smh])$`)
	rateUnits   = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}
)

func readLimits(n *yamlfile.Node) Limits {
	limits := Limits{
		Concurrency: n.Get("concurrency").Int(1, 4096, DefaultConcurrency),
		Queue:       n.Get("queue").Int(1, 1_000_000, 10_000),
	}
	rate := n.Get("rate")
	if match := ratePattern.FindStringSubmatch(canon.Text(rate.Scalar())); match != nil {
		limits.Calls, _ = strconv.Atoi(match[1])
		limits.Per = rateUnits[match[2]]
		rate.SetCanonical(match[1] + "/" + match[2])
	} else if rate.Exists() {
		rate.Errorf("must be calls per second, minute or hour, as in 50/s, 100/m or 5000/h")
	}
	return limits
}

// FindSecrets lists the release's secrets that occur in the outcome's result, and redacts them from its detail.
// outbound.Do calls it. The caller must call it for an outcome that a worker reports.
func (c *Connector) FindSecrets(outcome connector.Outcome) connector.Outcome {
	outcome.Detail = redact.New(c.redactor.FindIn(outcome.Detail)...).Text(outcome.Detail)
	outcome.Secrets = canon.Distinct(outcome.Secrets, c.redactor.FindIn(slices.Collect(maps.Values(outcome.Result))))
	return outcome
}
