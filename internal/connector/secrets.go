package connector

import "github.com/doorsill/doorsill/internal/base/redact"

// Redacted is the outcome without its secrets, for a caller that only shows it or writes it to a file.
func (o Outcome) Redacted() Outcome {
	o.Result, o.Secrets = redact.New(o.Secrets...).Object(o.Result), nil
	return o
}
