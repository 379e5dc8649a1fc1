package release

import (
	"maps"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/connector"
)

// shareSecrets has each connector look for the credentials of all, since one system may store another's.
func (r *Release) shareSecrets(secrets []string) {
	redactor := redact.New(secrets...)
	for _, c := range r.Connectors {
		c.redactor = redactor
	}
	for _, o := range r.Notify {
		o.redactor = redactor
	}
}

func withoutShort(secrets []string) []string {
	return slices.DeleteFunc(secrets, func(s string) bool { return len(s) < redact.MinSecretLength })
}

// FindSecrets is the outcome with the release's secrets listed if its result holds them, and removed from its detail.
// [Connector.Do] has done this already. An outcome that a worker reports needs it.
func (c *Connector) FindSecrets(outcome connector.Outcome) connector.Outcome {
	outcome.Detail = redact.New(c.redactor.FindIn(outcome.Detail)...).Text(outcome.Detail)
	outcome.Secrets = canon.Distinct(outcome.Secrets, c.redactor.FindIn(slices.Collect(maps.Values(outcome.Result))))
	return outcome
}
