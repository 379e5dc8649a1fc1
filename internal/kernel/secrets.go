package kernel

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// The kernel decides on real answers. Each comes with a list of the secrets in it, which a reading
// and an intent keep, so that they can be removed from whatever is shown or recorded.

// secrets is those of a reading, which may be nil, and of the intent that the candidate undoes.
func (c *Candidate) secrets(r *Reading) (secrets []string) {
	if r != nil {
		secrets = r.Secrets
	}
	if c.Undoes != nil {
		secrets = canon.Distinct(secrets, c.Undoes.Binding.Secrets)
	}
	return secrets
}

// secretsToRedact is the secrets to keep from people and from the record.
func (c *Candidate) secretsToRedact(r *Reading) []string {
	if c.Undoes != nil {
		return c.secrets(r)
	}
	return excludeProposed(c.secrets(r), c.Normal.Args)
}

func (i *Intent) secretsToRedact() []string {
	if i.Undoes != "" {
		return i.Binding.Secrets
	}
	return excludeProposed(i.Binding.Secrets, i.Normal.Args)
}

// excludeProposed leaves out a value that the agent wrote itself, such as an account's id. It is on
// record with the proposal, and whoever approves that must see it.
func excludeProposed(secrets []string, args canon.Object) []string {
	return slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return redact.Contains(args, secret) })
}

// Redactor removes the secrets of a reading from what a person is shown of it.
func (c *Candidate) Redactor(r *Reading) redact.Redactor { return redact.New(c.secretsToRedact(r)...) }

// ReviewerRedactor gives each secret a mark of its own, which no agent can know. So two
// texts that differ still differ without their secrets, and a diff hides no change.
func (i *Intent) ReviewerRedactor() redact.Redactor {
	return redact.Labelled(func(n int) string {
		return fmt.Sprintf("[redacted %.8s]", canon.Digest("mark", []any{i.Binding.Salt, i.Key, n})[len("sha256:"):])
	}, i.secretsToRedact()...)
}

// redactQuestion is a question as a policy service may see it.
func (r *Reading) redactQuestion(question canon.Object, normal contract.Normalized) canon.Object {
	if r.undoes {
		return redact.New(r.Secrets...).Object(question)
	}
	redacted := maps.Clone(question) // all but the resource's facts is from the proposal and the record
	redacted["resource"] = redact.New(excludeProposed(r.Secrets, normal.Args)...).Value(question["resource"])
	return redacted
}

// addSecrets keeps what a later reading shows to be hidden, since reasons may quote it.
func (i *Intent) addSecrets(action *release.Action, r *Reading) {
	b := &i.Binding
	b.Sensitive = canon.Distinct(b.Sensitive, action.Sensitive(i.Normal.Args, r.Facts))
	b.Secrets = canon.Distinct(b.Secrets, r.Secrets)
}

// addSecretFragments lists what the contract's templates have left of a secret that they cut or rewrote.
func (i *Intent) addSecretFragments(r *Reading) {
	b := &i.Binding
	r.Secrets = redact.WithFragments(r.Secrets, b.Request, b.Summary, b.Notes)
	b.Secrets = canon.Distinct(b.Secrets, r.Secrets)
}

// RedactedEvents is the change's events as they go on record.
func (c *Change) RedactedEvents() []Event { return redactEvents(c.Events, c.Intent.secretsToRedact()) }

func redactEvents(events []Event, secrets []string) (redacted []Event) {
	for _, e := range events {
		redacted = append(redacted, e.redacted(secrets))
	}
	return redacted
}

// redacted removes secrets from an event's content, and says in its data if there were any.
func (e Event) redacted(secrets []string) Event {
	if len(secrets) == 0 || len(e.Content) == 0 {
		return e
	}
	redactor, content := redact.New(secrets...), canon.Value(e.Content).(canon.Object)
	redacted := redactor.Object(content)
	if proposal, has := content["proposal"]; has { // an agent's own words, which replay needs as they were
		redacted["proposal"] = proposal
	}
	if grounds, has := content["grounds"].(canon.Object); has {
		redacted["grounds"] = redactGrounds(grounds, redactor)
	}
	if bytes.Equal(canon.Bytes(redacted), canon.Bytes(content)) {
		return e
	}
	if canon.Text(redacted["args"]) != canon.Text(content["args"]) {
		delete(redacted, "args_digest") // it would confirm a guess
	}
	e.Data = maps.Clone(e.Data)
	e.Data["redacted"], e.Content = true, redacted
	return e
}

// redactGrounds leaves alone the members that come from the record, such as roles, and not from a target.
func redactGrounds(grounds canon.Object, redactor redact.Redactor) canon.Object {
	redacted := maps.Clone(grounds)
	for _, member := range []string{"obstacles", "answers", "unused"} {
		if value, has := grounds[member]; has {
			redacted[member] = redactor.Value(value)
		}
	}
	return redacted
}

// RedactedFact names a fact of which the record lacks a part, and on which a precondition, rule or budget of
// the action rests. It is empty if there is none, and the action can then be decided on the recorded facts.
func RedactedFact(action *release.Action, facts canon.Object) string {
	for _, read := range canon.Keys(facts) {
		kept, _ := facts[read].(canon.Object)
		for _, fact := range canon.Keys(kept) {
			path := "state." + read + "." + fact
			if redact.Contains(path, redact.Mark) || redact.Contains(kept[fact], redact.Mark) && (action.PreconditionsUse(path) || action.Policy.UsesPath(path)) {
				return path
			}
		}
	}
	return ""
}

// Redacted is the intent as it may be stored in clear. It has no salt, so its approvals do not
// count, and nothing with a mark in it is sent. It has no digest that would confirm a guess.
func (i *Intent) Redacted() *Intent {
	redactor, r := redact.New(i.Binding.Secrets...), *i
	object := func(o canon.Object) canon.Object {
		if o == nil {
			return nil
		}
		return redactor.Value(o).(canon.Object)
	}
	b := i.Binding
	r.Binding = Binding{
		Seen: contract.State{Facts: object(b.Seen.Facts), Assumed: b.Seen.Assumed}, StateHash: b.StateHash, Deferred: b.Deferred, Request: object(b.Request),
		Summary: redactor.Text(b.Summary), Notes: redactor.Value(b.Notes), Sensitive: redactor.Each(b.Sensitive), Claims: b.Claims, Remarks: redactor.Each(b.Remarks),
	}
	r.Result, r.Answer, r.Resume, r.Reasons = redactor.Value(i.Result), object(i.Answer), nil, redactReasons(i.Reasons, redactor)
	r.Attempts = slices.Clone(i.Attempts)
	for n, attempt := range r.Attempts {
		r.Attempts[n].Detail = redactor.Text(attempt.Detail)
	}
	if i.Undoes != "" {
		r.Normal.Args, r.Normal.Resources = object(i.Normal.Args), redactor.Each(i.Normal.Resources)
	}
	if i.HidesArgs() {
		r.Normal.ArgsDigest, r.Normal.Consequence, r.Charges = redact.Mark, i.ID, nil
	}
	return &r
}

// HidesArgs reports whether the record lacks any of its arguments, so that no plain digest of them may be stored.
func (i *Intent) HidesArgs() bool {
	return i.IsErased() || i.Undoes != "" && redact.New(i.Binding.Secrets...).FindIn(i.Normal.Args) != nil
}
