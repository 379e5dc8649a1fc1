// Package contract compiles and evaluates the reviewed definition of one action: its input,
// state, execution, readback and recovery. It does no I/O: whatever needs data from a target
// returns a [Reader]. It does not depend on grants, policy or the lifecycle of an intent.
package contract

import (
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/schema"
)

// The effects that an action may have.
const (
	Read         = "read"
	Reversible   = "reversible"
	Irreversible = "irreversible"
)

// Forever is the RepeatAfter of an action for which done is done for good.
const Forever = time.Duration(-1)

// Contract is one action.
type Contract struct {
	Name        string
	Description string
	Effect      string
	// Draft says that nobody has reviewed it yet.
	Draft bool
	// Digest covers what the contract means, however it is spelled.
	Digest string
	// KeyDigest covers the part of it that names a consequence and its resources.
	KeyDigest string
	Input     *schema.Schema

	Needs        []string
	Purposes     []string
	CaseStatuses []string
	Claims       []string
	// After names the actions that must have succeeded in a run before it is offered there.
	After []string
	// AlwaysApprove says that no rule can admit it without a person.
	AlwaysApprove bool
	RepeatAfter   time.Duration
	Recovery      Recovery
	// UsesHistory says that a precondition looks at earlier intents.
	UsesHistory bool

	// Execute is the call that makes the effect, or that a read makes.
	Execute *Effect
	// Resume carries a pending effect on. It may be nil.
	Resume *Effect
	// Compensation is nil if the action has no undo.
	Compensation *Compensation
	// Connectors are all that it calls.
	Connectors []string
	Pins       []Pin
	Offer      api.Offer

	keys               keys
	reads              []*stateRead
	stateType          *expr.Type
	require            []precondition
	readback           *readback
	summary            *expr.Template
	review             *expr.Template
	returns            *expr.Template
	sensitive          [][]string
	proposed, deciding *expr.Scope
}

// Kinds gives the kind of each connector of a release, by name.
type Kinds map[string]*connector.Kind

// compiler holds what the parts of one contract share while they are compiled.
type compiler struct {
	*Contract
	kinds Kinds
}

var (
	anyFields = []string{
		"draft", "description", "effect", "input", "canonical", "resource", "amount", "summary", "needs", "purposes", "case",
		"claims", "after", "state", "require", "execute", "partial", "returns", "sensitive", "mcp",
	}
	changeFields = []string{"identity", "consequence", "readback", "recovery", "review", "compensate", "approval", "repeat_after"}
)

// Compile reads the contract at n, and reports its faults there. A contract
// with faults is good only for finding more.
func Compile(n *yamlfile.Node, kinds Kinds) *Contract {
	n.AllowKeys(slices.Concat(anyFields, changeFields)...)
	c := compiler{kinds: kinds, Contract: &Contract{
		Name:         n.Key,
		Draft:        n.Get("draft").Bool(),
		Description:  n.Get("description").Text(),
		Effect:       n.Require("effect", "write read, reversible or irreversible").Choice(Read, Reversible, Irreversible),
		Input:        compileInput(n, kinds),
		Purposes:     n.Get("purposes").NotEmpty("list the purposes that are allowed, or remove this to allow any").Texts(),
		CaseStatuses: n.Get("case").AllowKeys("status").RequireNonEmpty("status", "list the statuses that the case may have").Texts(),
		Claims:       n.Get("claims").OmitEmpty().Texts(),
		After:        n.Get("after").OmitEmpty().Texts(),
	}}
	for _, need := range n.Get("needs").OmitEmpty().Set() {
		c.Needs = append(c.Needs, need.Choice("state_hash", "case", "purpose", "run"))
	}
	c.compileKeys(n)
	proposed := expr.NewScope(proposalVars).With(expr.Fields{"args": c.Input.Type})
	boundType := c.compileState(n.Get("state"), proposed)
	read := proposed.With(expr.Fields{"state": c.stateType})
	c.proposed = read.Hinting("this is checked against " + c.Name)
	c.deciding = c.proposed.With(decidingVars)
	c.compileRequire(n.Get("require"), read.With(decidingVars))
	c.summary = sentence(n.Get("summary"), read)
	sending := proposed.With(expr.Fields{"state": boundType})
	// With a faulty effect, the fields that are there say which was meant.
	if c.Effect == Read || c.Effect == "" && n.Get("execute").Get("pages").Exists() {
		c.compileRead(n, sending, read)
	} else {
		c.compileChange(n, sending, read)
	}
	c.compileSensitive(n.Get("sensitive"))
	c.compileOffer(n.Get("mcp"))
	n.Get("description").OmitFromCanonical()
	c.Digest = canon.Digest("contract", canon.Object{n.Key: n.Canonical()})
	c.KeyDigest = keying(n)
	c.Connectors = canon.Distinct(c.Connectors)
	return c.Contract
}

func (c compiler) compileRead(n *yamlfile.Node, sending, read *expr.Scope) {
	for _, key := range changeFields {
		field := n.Get(key)
		if saysNothing := key == "readback" && field.Scalar() == "none" || canon.Text(field.Value()) == "{}"; field.Exists() && !saysNothing {
			field.Errorf("does not apply to a read, which changes nothing; remove it, or change the effect")
		}
		field.OmitFromCanonical()
	}
	fetch := c.compileFetch(n.Require("execute", "give the call that reads"), sending)
	fetch.partial = n.Get("partial").Bool()
	if fetch.partial && fetch.scans {
		n.Get("partial").Errorf("a listing is read whole or not at all; remove this, or pages")
	}
	c.Execute = &Effect{call: fetch.call, fetch: fetch}
	c.returns = read.With(fetch.vars()).Template(n.Get("returns"), nil)
}

func (c compiler) compileChange(n *yamlfile.Node, sending, read *expr.Scope) {
	c.review = read.Template(n.Get("review"), nil)
	c.AlwaysApprove = n.Get("approval").Choice("always") != ""
	c.RepeatAfter = Forever
	if !c.HasIdentity() {
		c.RepeatAfter = 10 * time.Minute
	}
	if given := n.Get("repeat_after").Duration(c.RepeatAfter); given != 0 || !c.needsJoin(n) {
		c.RepeatAfter = given
	}
	if c.Effect == Irreversible && c.HasAmount() && !c.HasIdentity() {
		n.Require("identity", "an irreversible action with an amount must say what makes two proposals the same, as in ${{ args.invoice }}")
	}
	c.Execute = c.compileEffect(n.Require("execute", "give the call that makes the change"), sending.With(intentVars))
	c.Execute.partial = n.Get("partial").Bool()
	sent := read.With(intentVars).With(expr.Fields{"answer": expr.Optional(c.Execute.resultType)})
	seen := sent.With(expr.Fields{"result": c.Execute.resultType})
	if readback := n.Get("readback"); readback.Scalar() != "none" {
		if c.Effect != "" {
			n.Require("readback", "give the read that shows the effect, or write readback: none")
		}
		seen = c.compileReadback(readback, sent.With(expr.Fields{"now": expr.Time}))
	}
	c.returns = seen.Template(n.Get("returns"), nil)
	c.compileRecovery(n, seen)
	c.compileCompensation(n.Get("compensate"), read.With(intentVars))
}

// RequiredConnectors names the connectors without which a proposal can come to nothing.
func (c *Contract) RequiredConnectors() []string {
	all := []string{c.Execute.Connector()}
	for _, read := range c.reads {
		if read.assumed == nil {
			all = append(all, read.connector)
		}
	}
	return all
}

// CheckAfter holds the after of an action to those that there are.
func CheckAfter(action *yamlfile.Node, contracts map[string]*Contract) {
	for _, n := range action.Get("after").OneOrMore() {
		checkReviewed(n, contracts[action.Key], contracts)
		for reached, next := map[string]bool{}, []string{n.Choice(canon.Keys(contracts)...)}; len(next) > 0; next = next[1:] {
			if next[0] == action.Key {
				n.Errorf("leads back to %s, which could then never be offered", action.Key)
				break
			} else if c := contracts[next[0]]; c != nil && !reached[c.Name] {
				reached[c.Name], next = true, append(next, c.After...)
			}
		}
	}
}

// checkReviewed keeps an action that is in use from relying on the draft that n names.
func checkReviewed(n *yamlfile.Node, user *Contract, contracts map[string]*Contract) {
	if used := contracts[n.Text()]; used != nil && used.Draft && !user.Draft {
		n.Errorf("%s is a draft, which never runs; review it and remove its draft, or make this action one too", used.Name)
	}
}

// ProposalScope is the scope of what follows from a proposal and its state alone.
func (c *Contract) ProposalScope() *expr.Scope { return c.proposed }

// DecisionScope is the scope of the conditions that decide a proposal of this action.
func (c *Contract) DecisionScope() *expr.Scope { return c.deciding }

// HasArgument reports whether the action may have an argument at a dotted path.
func (c *Contract) HasArgument(path string) bool {
	at := c.Input.Type
	for key := range strings.SplitSeq(path, ".") {
		if at == expr.Money {
			return key == "currency"
		} else if at = at.Member(key); at == nil {
			return false
		}
	}
	return true
}
