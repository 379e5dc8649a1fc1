// Package contract compiles and evaluates the definition of one action: its input, state, request, readback and
// recovery. It knows nothing of grants, policy or the lifecycle of an intent.
//
// It does no I/O. Anything that needs data from a target returns a [Reader], and the caller makes the calls.
//
// Start at [Compile]. A proposal then goes through [Contract.Normalize], [Contract.ReadState],
// [Contract.FailedPreconditions], [Contract.Request], [Effect.Classify] and [Contract.ReadBack], in that order.
package contract

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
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

// Forever is a duration without end. As a RepeatAfter, it means that a finished change is never repeated.
const Forever = time.Duration(-1)

// Contract is the compiled definition of one action.
type Contract struct {
	Name        string
	Description string
	Effect      string
	// Draft is true if nobody has reviewed the contract yet. A draft never runs.
	Draft bool
	// Digest is the digest of the contract's canonical form, so it does not depend on formatting or descriptions.
	Digest string
	// KeyDigest covers only the fields that determine a proposal's consequence and resources.
	KeyDigest string
	Input     *schema.Schema

	Needs        []string
	Purposes     []string
	CaseStatuses []string
	Claims       []string
	// After lists the actions that must have succeeded in a run before this one is offered in it.
	After []string
	// AlwaysApprove is true if every proposal needs approval, whatever the rules allow.
	AlwaysApprove bool
	RepeatAfter   time.Duration
	Recovery      Recovery
	// UsesHistory is true if a precondition refers to earlier intents.
	UsesHistory bool

	// Execute is the call that makes the change, or that performs the read.
	Execute *Effect
	// Resume is the call that continues a pending change. It may be nil.
	Resume *Effect
	// Compensation is nil if the action has no undo.
	Compensation *Compensation
	// Connectors lists every connector that the contract calls.
	Connectors []string
	Pins       []Pin
	Offer      api.Offer

	keys                         keys
	reads                        []*stateRead
	stateType                    *expr.Type
	require                      []precondition
	readback                     *readback
	summary                      *expr.Template
	review                       *expr.Template
	returns                      *expr.Template
	sensitive                    [][]string
	proposalScope, decisionScope *expr.Scope
}

// Kinds maps the name of each connector in a release to its kind.
type Kinds map[string]*connector.Kind

// compiler holds what the parts of one contract share while they are compiled.
type compiler struct {
	*Contract
	kinds Kinds
}

var (
	commonFields = []string{
		"draft", "description", "effect", "input", "canonical", "resource", "amount", "summary", "needs", "purposes", "case",
		"claims", "after", "state", "require", "execute", "partial", "returns", "sensitive", "mcp",
	}
	changeFields = []string{
		"identity", "consequence", "readback", "recovery", "review", "compensate", "approval", "repeat_after",
	}
)

// Compile compiles the contract at n, and reports validation errors on n and its children. If there are any, the result
// must not be evaluated. It may only be used to find further errors.
func Compile(n *yamlfile.Node, kinds Kinds) *Contract {
	n.AllowKeys(slices.Concat(commonFields, changeFields)...)
	c := compiler{kinds: kinds, Contract: &Contract{
		Name:        n.Key,
		Draft:       n.Get("draft").Bool(),
		Description: n.Get("description").Text(),
		Effect:      n.Require("effect", "write read, reversible or irreversible").Choice(Read, Reversible, Irreversible),
		Input:       compileInput(n, kinds),
		Purposes:    n.Get("purposes").NotEmpty("list the purposes that are allowed, or remove this to allow any").Texts(),
		Claims:      n.Get("claims").OmitEmpty().Texts(),
		After:       n.Get("after").OmitEmpty().Texts(),
	}}
	ofCase := n.Get("case").AllowKeys("status")
	c.CaseStatuses = ofCase.RequireNonEmpty("status", "list the statuses that the case may have").Texts()
	for _, need := range n.Get("needs").OmitEmpty().Set() {
		c.Needs = append(c.Needs, need.Choice("state_hash", "case", "purpose", "run"))
	}
	c.compileKeys(n)
	proposed := expr.NewScope(proposalVars).With(expr.Fields{"args": c.Input.Type})
	boundType := c.compileState(n.Get("state"), proposed)
	read := proposed.With(expr.Fields{"state": c.stateType})
	c.proposalScope = read.WithHint("this is checked against " + c.Name)
	c.decisionScope = c.proposalScope.With(decisionVars)
	c.compileRequire(n.Get("require"), read.With(decisionVars))
	c.summary = compileText(n.Get("summary"), read)
	sending := proposed.With(expr.Fields{"state": boundType})
	// If effect is missing or invalid, guess it from the other fields, to avoid follow-on errors.
	if c.Effect == Read || c.Effect == "" && n.Get("execute").Get("pages").Exists() {
		c.compileRead(n, sending, read)
	} else {
		c.compileChange(n, sending, read)
	}
	c.compileSensitive(n.Get("sensitive"))
	c.compileOffer(n.Get("mcp"))
	n.Get("description").OmitFromCanonical()
	c.Digest = canon.Digest("contract", canon.Object{n.Key: n.Canonical()})
	c.KeyDigest = keyDigest(n)
	c.Connectors = canon.Distinct(c.Connectors)
	return c.Contract
}

// compileChange compiles the parts that are specific to a change. Its scopes are those of compileRead.
func (c compiler) compileChange(n *yamlfile.Node, sending, read *expr.Scope) {
	c.review = read.Template(n.Get("review"), nil)
	c.AlwaysApprove = n.Get("approval").Choice("always") != ""
	c.RepeatAfter = Forever
	if !c.HasIdentity() {
		c.RepeatAfter = 10 * time.Minute
	}
	given := n.Get("repeat_after").Duration(c.RepeatAfter)
	if given != 0 || !c.needsJoin(n) {
		c.RepeatAfter = given
	}
	if c.Effect == Irreversible && c.HasAmount() && !c.HasIdentity() {
		n.Require("identity", "an irreversible action with an amount needs one to detect duplicates, as in ${{ args.invoice }}")
	}
	c.Execute = c.compileEffect(n.Require("execute", "give the call that makes the change"), sending.With(intentVars))
	c.Execute.partial = n.Get("partial").Bool()
	sent := read.With(intentVars).With(expr.Fields{"answer": expr.Optional(c.Execute.resultType)})
	seen := sent.With(expr.Fields{"result": c.Execute.resultType})
	if readback := n.Get("readback"); readback.Scalar() != "none" {
		if c.Effect != "" {
			n.Require("readback", "give a call that checks whether the change took effect, or write readback: none")
		}
		seen = c.compileReadback(readback, sent.With(expr.Fields{"now": expr.Time}))
	}
	c.returns = seen.Template(n.Get("returns"), nil)
	c.compileRecovery(n, seen)
	c.compileCompensation(n.Get("compensate"), read.With(intentVars))
}

// RequiredConnectors returns the connectors that a proposal cannot succeed without: that of execute, and that of each
// state read with no on_unavailable.
func (c *Contract) RequiredConnectors() []string {
	all := []string{c.Execute.Connector()}
	for _, read := range c.reads {
		if read.assumed == nil {
			all = append(all, read.connector)
		}
	}
	return all
}

// CheckAfter validates an action's after list. Each entry must name an action, and must not form a cycle.
func CheckAfter(action *yamlfile.Node, contracts map[string]*Contract) {
	for _, n := range action.Get("after").OneOrMore() {
		checkNotDraft(n, contracts[action.Key], contracts)
		visited := map[string]bool{}
		for queue := []string{n.Choice(canon.Keys(contracts)...)}; len(queue) > 0; queue = queue[1:] {
			if queue[0] == action.Key {
				n.Errorf("leads back to %s, so that action could never be offered; remove one entry of the cycle", action.Key)
				break
			}
			if c := contracts[queue[0]]; c != nil && !visited[c.Name] {
				visited[c.Name] = true
				queue = append(queue, c.After...)
			}
		}
	}
}

// CheckActionPattern reports an error if the glob pattern at n matches none of the actions.
func CheckActionPattern(n *yamlfile.Node, actions []string) {
	pattern := n.Text()
	if !slices.ContainsFunc(actions, func(name string) bool { return glob.Match(pattern, name) }) {
		n.Errorf("there is no action %q; %s", pattern, yamlfile.Suggest(pattern, actions))
	}
}

// checkNotDraft reports an error if a reviewed action depends on the draft that n names.
func checkNotDraft(n *yamlfile.Node, user *Contract, contracts map[string]*Contract) {
	if used := contracts[n.Text()]; used != nil && used.Draft && !user.Draft {
		n.Errorf("%s is a draft, which never runs; review it and remove its draft: true, or make this action a draft too",
			used.Name)
	}
}

// ProposalScope returns the scope for expressions that may use only a proposal and its state, such as a budget's per.
func (c *Contract) ProposalScope() *expr.Scope { return c.proposalScope }

// DecisionScope returns the scope for a rule's condition. It adds history, claims, roles and the time.
func (c *Contract) DecisionScope() *expr.Scope { return c.decisionScope }

// HasArgument reports whether the action may have an argument at a dotted path.
func (c *Contract) HasArgument(path string) bool {
	at := c.Input.Type
	for key := range strings.SplitSeq(path, ".") {
		if at == expr.Money {
			return key == "currency"
		}
		at = at.Member(key)
		if at == nil {
			return false
		}
	}
	return true
}

// Describe renders what an approver is shown: a one-line summary, and the contract's review section.
func (c *Contract) Describe(vars expr.Vars, resources []string) (summary string, notes any, err error) {
	summary = strings.Join(slices.Concat([]string{c.Name}, resources), " ")
	if c.summary != nil {
		if summary, err = c.summary.Text(vars); err != nil {
			return "", nil, fmt.Errorf("summary: %w", err)
		}
	}
	if notes, err = c.review.Render(vars); err != nil {
		return "", nil, fmt.Errorf("review: %w", err)
	}
	return summary, notes, nil
}

// compileText compiles a template that must be a string.
func compileText(n *yamlfile.Node, scope *expr.Scope) *expr.Template {
	n.Text()
	return scope.Template(n, nil)
}
