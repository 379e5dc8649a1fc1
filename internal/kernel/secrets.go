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

// The kernel decides on a target's real answers, which may contain credentials. Each answer comes with a list of the
// secrets in it. Readings and intents keep those lists, so that the secrets can be redacted from whatever is shown or
// recorded.

// secrets returns the secrets of a reading, which may be nil, and of the intent that the candidate undoes.
func (c *Candidate) secrets(r *Reading) (secrets []string) {
	if r != nil {
		secrets = r.Secrets
	}
	if c.Undoes != nil {
		secrets = canon.Distinct(secrets, c.Undoes.Binding.Secrets)
	}
	return secrets
}

// secretsToRedact returns the secrets to hide from people and from the record.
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

// excludeProposed removes any value that the agent wrote in its own arguments, such as an account id. That value is
// recorded with the proposal anyway, and an approver must be able to see it.
func excludeProposed(secrets []string, args canon.Object) []string {
	return slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return redact.Contains(args, secret) })
}

// Redactor returns the redactor for showing a reading to a person.
func (c *Candidate) Redactor(r *Reading) redact.Redactor { return redact.New(c.secretsToRedact(r)...) }

// agentRedactor returns a redactor for both secrets and sensitive values.
func (i *Intent) agentRedactor() redact.Redactor {
	return redact.ForAgent(slices.Concat(i.Binding.Sensitive, i.Binding.Secrets)...)
}

// reviewerRedactor returns a redactor that gives each secret its own mark, which no agent can predict. Two different
// texts are then still different after redaction, so a diff hides no change.
func (i *Intent) reviewerRedactor() redact.Redactor {
	return redact.Labelled(func(n int) string {
		return fmt.Sprintf("[redacted %.8s]", canon.Digest("mark", []any{i.Binding.Salt, i.Key, n})[len("sha256:"):])
	}, i.secretsToRedact()...)
}

// redactQuestion removes secrets from a question for a policy service.
func (r *Reading) redactQuestion(question canon.Object, normal contract.Normalized) canon.Object {
	if r.undoes {
		return redact.New(r.Secrets...).Object(question)
	}
	// Only the resource holds facts from the target. The rest comes from the proposal and the record.
	redacted := maps.Clone(question)
	redacted["resource"] = redact.New(excludeProposed(r.Secrets, normal.Args)...).Value(question["resource"])
	return redacted
}

// addSecrets adds the secrets and sensitive values of a later reading to the intent, because its reasons may quote
// them.
func (i *Intent) addSecrets(action *release.Action, r *Reading) {
	b := &i.Binding
	b.Sensitive = canon.Distinct(b.Sensitive, action.Sensitive(i.Normal.Args, r.Facts))
	b.Secrets = canon.Distinct(b.Secrets, r.Secrets)
}

// addSecretFragments adds any parts of a secret that remain after the contract's templates have truncated or rewritten
// it.
func (i *Intent) addSecretFragments(r *Reading) {
	b := &i.Binding
	r.Secrets = redact.WithFragments(r.Secrets, b.Request, b.Summary, b.Notes)
	b.Secrets = canon.Distinct(b.Secrets, r.Secrets)
}

// RedactedEvents returns the change's events without secrets. The store must record these, and not Events.
func (c *Change) RedactedEvents() []Event { return redactEvents(c.Events, c.Intent.secretsToRedact()) }

func redactEvents(events []Event, secrets []string) (redacted []Event) {
	for _, e := range events {
		redacted = append(redacted, e.redacted(secrets))
	}
	return redacted
}

// redacted removes secrets from an event's content, and sets "redacted" in its data if there were any.
func (e Event) redacted(secrets []string) Event {
	if len(secrets) == 0 || len(e.Content) == 0 {
		return e
	}
	redactor, content := redact.New(secrets...), canon.Value(e.Content).(canon.Object)
	redacted := redactor.Object(content)
	if proposal, has := content["proposal"]; has {
		// The agent wrote this itself, and replay needs it unchanged.
		redacted["proposal"] = proposal
	}
	if grounds, has := content["grounds"].(canon.Object); has {
		redacted["grounds"] = redactInputs(grounds, redactor)
	}
	if bytes.Equal(canon.Bytes(redacted), canon.Bytes(content)) {
		return e
	}
	if canon.Text(redacted["args"]) != canon.Text(content["args"]) {
		delete(redacted, "args_digest") // the digest could confirm a guess at the secret
	}
	e.Data = maps.Clone(e.Data)
	e.Data["redacted"], e.Content = true, redacted
	return e
}

// redactInputs redacts the members of [DecisionInputs] that can come from a target. The others, such as roles, come
// from the record and stay unchanged.
func redactInputs(grounds canon.Object, redactor redact.Redactor) canon.Object {
	redacted := maps.Clone(grounds)
	for _, member := range []string{"obstacles", "answers", "unused"} {
		if value, has := grounds[member]; has {
			redacted[member] = redactor.Value(value)
		}
	}
	return redacted
}

// RedactedFact returns the path of a recorded fact that was partly redacted, and that a precondition, rule or budget of
// the action uses. If it returns "", the action can be decided on the recorded facts.
func RedactedFact(action *release.Action, facts canon.Object) string {
	for _, read := range canon.Keys(facts) {
		kept, _ := facts[read].(canon.Object)
		for _, fact := range canon.Keys(kept) {
			path := "state." + read + "." + fact
			if redact.Contains(path, redact.Mark) ||
				redact.Contains(kept[fact], redact.Mark) && (action.PreconditionsUse(path) || action.Policy.UsesPath(path)) {
				return path
			}
		}
	}
	return ""
}

// Redacted returns a copy of the intent that may be stored unencrypted. The copy has no salt, so its approvals do not
// count, and no request containing a redaction mark is sent for it. It has no digest that could confirm a guess at a
// secret.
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
		State: contract.State{Facts: object(b.State.Facts), Assumed: b.State.Assumed}, StateHash: b.StateHash,
		Deferred: b.Deferred, Request: object(b.Request), Summary: redactor.Text(b.Summary),
		Notes: redactor.Value(b.Notes), Sensitive: redactor.Each(b.Sensitive), Claims: b.Claims,
		Remarks: redactor.Each(b.Remarks),
	}
	r.Result, r.Answer, r.Resume = redactor.Value(i.Result), object(i.Answer), nil
	r.Reasons = redactReasons(i.Reasons, redactor)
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

// HidesArgs reports whether any of the intent's arguments is erased or secret. If so, no unkeyed digest of them may be
// stored.
func (i *Intent) HidesArgs() bool {
	return i.IsErased() || i.Undoes != "" && redact.New(i.Binding.Secrets...).FindIn(i.Normal.Args) != nil
}
