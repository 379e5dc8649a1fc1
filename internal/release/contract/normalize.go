package contract

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// Limits on the resources of one proposal.
const (
	MaxResources      = 100
	MaxResourceLength = 1024
)

// Normalized is a proposal's arguments in canonical form, with the values that are derived from them.
type Normalized struct {
	Args        canon.Object `json:"args"`
	ArgsDigest  string       `json:"args_digest"`
	Consequence string       `json:"consequence"`
	Resources   []string     `json:"resources,omitempty"`
	Amount      *money.Money `json:"amount,omitempty"`
}

// Fences returns the names that an intent locks: its resources, or its consequence if it has none.
func (n Normalized) Fences() []string {
	if len(n.Resources) == 0 {
		return []string{n.Consequence}
	}
	return n.Resources
}

// Normalize validates arguments, applies their defaults and the contract's canonical expressions, and derives the
// consequence, resources and amount. It returns a message for each validation error.
func (c *Contract) Normalize(raw any, requestor string) (Normalized, []string) {
	n, problems := c.normalizeArgs(raw, requestor, false)
	if problems == nil {
		consequenceErr := c.setConsequence(&n, requestor)
		amountErr := c.setAmount(&n, requestor)
		problems = messages(consequenceErr, amountErr)
	}
	return n, problems
}

// Locate is like Normalize, but derives only the resources. Required arguments may be missing, as long as the resources
// do not depend on them.
func (c *Contract) Locate(raw any, requestor string) (Normalized, []string) {
	n, problems := c.normalizeArgs(raw, requestor, true)
	if problems == nil {
		problems = messages(c.setResources(&n, c.keyVars(n.Args, requestor)))
	}
	return n, problems
}

// Rekey derives the consequence and resources of arguments that an earlier contract accepted. It does not validate
// them, because this contract may no longer accept them.
func (c *Contract) Rekey(args canon.Object, requestor string) (Normalized, error) {
	canonical, err := c.applyCanonical(c.Input.Convert(args), requestor)
	n := Normalized{Args: canonical}
	if err == nil {
		err = c.setConsequence(&n, requestor)
	}
	return n, err
}

func messages(errs ...error) (all []string) {
	for _, err := range errs {
		if err != nil {
			all = append(all, err.Error())
		}
	}
	return all
}

func (c *Contract) keyVars(args canon.Object, requestor string) expr.Vars {
	return expr.Vars{"args": c.Input.Type.Revive(args), "requestor": canon.Object{"id": requestor}}
}

func (c *Contract) normalizeArgs(raw any, requestor string, partial bool) (Normalized, []string) {
	args := c.Input.Convert(raw)
	if problems := c.Input.Validate(args, partial); problems != nil || len(c.keys.canonical) == 0 {
		return Normalized{Args: args}, problems
	}
	canonical, err := c.applyCanonical(args, requestor)
	if err != nil {
		return Normalized{Args: args}, messages(err)
	}
	return Normalized{Args: canonical}, c.Input.Validate(canonical, partial)
}

func (c *Contract) applyCanonical(args canon.Object, requestor string) (canon.Object, error) {
	vars, canonical := c.keyVars(args, requestor), maps.Clone(args)
	for _, name := range canon.Keys(c.keys.canonical) {
		if args[name] == nil {
			continue
		}
		value, _, err := c.keys.canonical[name].Eval(vars)
		if err != nil {
			return nil, fmt.Errorf("args.%s: %w", name, err)
		}
		canonical[name] = value
	}
	return c.Input.Convert(canonical), nil
}

// setConsequence sets the digest of the arguments, the consequence and the resources of n.
func (c *Contract) setConsequence(n *Normalized, requestor string) error {
	vars := c.keyVars(n.Args, requestor)
	n.ArgsDigest = canon.Digest("args", n.Args)
	named := canon.Object{"consequence": c.keys.consequence}
	if c.HasIdentity() {
		identity, err := c.keys.identity.Render(vars)
		parts := flatten(identity)
		if err != nil || len(parts) == 0 {
			return fmt.Errorf("the identity cannot be computed: %w", cmp.Or(err, errEmpty))
		}
		named["identity"] = parts
	} else {
		named["requestor"] = requestor
		named["args"] = canon.Digest("args", c.Input.WithoutKey(n.Args))
	}
	n.Consequence = canon.Digest("consequence", named)
	return c.setResources(n, vars)
}

var errEmpty = errors.New("it is empty")

func (c *Contract) setResources(n *Normalized, vars expr.Vars) error {
	if !c.HasResource() {
		return nil
	}
	resources, err := c.keys.resource.Render(vars)
	n.Resources = canon.Distinct(flatten(resources))
	isInvalid := func(name string) bool { return len(name) > MaxResourceLength || strings.ContainsRune(name, 0) }
	switch {
	case err != nil || len(n.Resources) == 0 || n.Resources[0] == "":
		return fmt.Errorf("the resource cannot be computed: %w", cmp.Or(err, errEmpty))
	case len(n.Resources) > MaxResources:
		return fmt.Errorf("the arguments name more than %d resources", MaxResources)
	case slices.ContainsFunc(n.Resources, isInvalid):
		return fmt.Errorf("the name of a resource may have at most %d bytes, and no NUL", MaxResourceLength)
	}
	return nil
}

// flatten returns the leaves of nested lists as text, so that 42 and "42" name the same thing in two actions.
func flatten(v any) (parts []string) {
	list, isList := v.([]any)
	if !isList && v != nil {
		return []string{canon.Text(v)}
	}
	for _, item := range list {
		parts = append(parts, flatten(item)...)
	}
	return parts
}

func (c *Contract) setAmount(n *Normalized, requestor string) error {
	if !c.HasAmount() {
		return nil
	}
	value, err := c.keys.amount.Render(c.keyVars(n.Args, requestor))
	amount, moneyErr := money.From(value)
	if err = cmp.Or(err, moneyErr); err != nil {
		return fmt.Errorf("the amount cannot be computed: %w", err)
	}
	n.Amount = &amount
	return nil
}
