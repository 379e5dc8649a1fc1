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

// Normalized is a proposal's arguments in their one spelling, and what follows from them.
type Normalized struct {
	Args        canon.Object `json:"args"`
	ArgsDigest  string       `json:"args_digest"`
	Consequence string       `json:"consequence"`
	Resources   []string     `json:"resources,omitempty"`
	Amount      *money.Money `json:"amount,omitempty"`
}

// Fences names what an intent keeps others from: its resources, or else its consequence.
func (n Normalized) Fences() []string {
	if len(n.Resources) == 0 {
		return []string{n.Consequence}
	}
	return n.Resources
}

// Normalize validates arguments and applies defaults and canonical. It returns
// all that is wrong with them.
func (c *Contract) Normalize(raw any, requestor string) (Normalized, []string) {
	n, faults := c.normalise(raw, requestor, false)
	if faults == nil {
		faults = messages(c.name(&n, requestor), c.measure(&n, requestor))
	}
	return n, faults
}

// Locate normalises as many arguments as are given, which must name the resources.
func (c *Contract) Locate(raw any, requestor string) (Normalized, []string) {
	n, faults := c.normalise(raw, requestor, true)
	if faults == nil {
		faults = messages(c.locate(&n, c.keyVars(n.Args, requestor)))
	}
	return n, faults
}

// Rekey names the consequence of arguments that an earlier contract accepted,
// and that this one may not.
func (c *Contract) Rekey(args canon.Object, requestor string) (Normalized, error) {
	canonical, err := c.canonicalise(c.Input.Convert(args), requestor)
	n := Normalized{Args: canonical}
	if err == nil {
		err = c.name(&n, requestor)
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

func (c *Contract) normalise(raw any, requestor string, partial bool) (Normalized, []string) {
	args := c.Input.Convert(raw)
	if faults := c.Input.Faults(args, partial); faults != nil || len(c.keys.canonical) == 0 {
		return Normalized{Args: args}, faults
	}
	canonical, err := c.canonicalise(args, requestor)
	if err != nil {
		return Normalized{Args: args}, messages(err)
	}
	return Normalized{Args: canonical}, c.Input.Faults(canonical, partial)
}

func (c *Contract) canonicalise(args canon.Object, requestor string) (canon.Object, error) {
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

func (c *Contract) name(n *Normalized, requestor string) error {
	vars := c.keyVars(n.Args, requestor)
	n.ArgsDigest = canon.Digest("args", n.Args)
	named := canon.Object{"consequence": c.keys.consequence, "requestor": requestor, "args": canon.Digest("args", c.Input.WithoutKey(n.Args))}
	if c.HasIdentity() {
		identity, err := c.keys.identity.Render(vars)
		if parts := flatten(identity); err == nil && len(parts) > 0 {
			named = canon.Object{"consequence": c.keys.consequence, "identity": parts}
		} else {
			return fmt.Errorf("the identity cannot be named: %w", cmp.Or(err, errEmpty))
		}
	}
	n.Consequence = canon.Digest("consequence", named)
	return c.locate(n, vars)
}

var errEmpty = errors.New("it is empty")

func (c *Contract) locate(n *Normalized, vars expr.Vars) error {
	if !c.HasResource() {
		return nil
	}
	resources, err := c.keys.resource.Render(vars)
	n.Resources = canon.Distinct(flatten(resources))
	switch {
	case err != nil || len(n.Resources) == 0 || n.Resources[0] == "":
		return fmt.Errorf("the resource cannot be named: %w", cmp.Or(err, errEmpty))
	case len(n.Resources) > MaxResources:
		return fmt.Errorf("the arguments name more than %d resources", MaxResources)
	case slices.ContainsFunc(n.Resources, func(name string) bool { return len(name) > MaxResourceLength || strings.ContainsRune(name, 0) }):
		return fmt.Errorf("the name of a resource may have at most %d bytes, and no NUL", MaxResourceLength)
	}
	return nil
}

// flatten gives each part as text, so that 42 and "42" name one thing under two actions.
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

func (c *Contract) measure(n *Normalized, requestor string) error {
	if !c.HasAmount() {
		return nil
	}
	value, err := c.keys.amount.Render(c.keyVars(n.Args, requestor))
	amount, unreadable := money.From(value)
	if err = cmp.Or(err, unreadable); err != nil {
		return fmt.Errorf("the amount cannot be measured: %w", err)
	}
	n.Amount = &amount
	return nil
}
