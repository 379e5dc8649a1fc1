package api

import (
	"encoding/json"
	"time"
)

// Terms define what one agent may do for one requestor.
//
// A root grant requires Requestor, Agent and Actions, and any limit that it omits does not apply. A delegated grant
// requires Agent, and inherits whatever it omits from its parent. In Actions and Resources, * matches any sequence of
// characters.
type Terms struct {
	Requestor   string       `json:"requestor,omitempty" example:"person:clerk"`
	Agent       string       `json:"agent,omitempty" example:"agent:payer" doc:"Omit this only in a request for a route."`
	Actions     []string     `json:"actions,omitzero" minItems:"1" maxItems:"1000"`
	Resources   []string     `json:"resources,omitzero" minItems:"1" maxItems:"1000"`
	Purposes    []string     `json:"purposes,omitzero" minItems:"1" maxItems:"1000"`
	Case        string       `json:"case,omitempty" maxLength:"200"`
	Workloads   []string     `json:"workloads,omitzero" minItems:"1" maxItems:"1000"`
	Constraints []Constraint `json:"constraints,omitempty" maxItems:"100" doc:"Limits on arguments, all of which must hold. A delegated grant also keeps its parent's constraints."`
	MaxAmount   *Money       `json:"max_amount,omitempty" doc:"The maximum amount of one intent."`
	Uses        *int64       `json:"uses,omitempty" minimum:"1" doc:"The maximum number of intents and reads, including those of grants delegated from this one."`
	Depth       *int         `json:"depth,omitempty" minimum:"0" maximum:"8" doc:"The maximum number of further levels of delegation. The default is 8."`
	Clearance   string       `json:"clearance,omitempty" enum:"public,internal,confidential,restricted" doc:"The highest confidentiality class of claims that the agent may see. The default is internal. A registered runtime is also limited to its own clearance."`
}

// Constraint limits the normalised value of one argument. The argument must be present. If it is a list, every item
// must satisfy the constraint.
type Constraint struct {
	Actions []string          `json:"actions,omitzero" minItems:"1" maxItems:"100" doc:"The actions that the constraint applies to. The default is all."`
	Arg     string            `json:"arg" pattern:"^[^.]{1,100}(\\.[^.]{1,100}){0,9}$" patternDescription:"a name, or a path with dots" example:"beneficiary"`
	OneOf   []json.RawMessage `json:"one_of,omitzero" minItems:"1" maxItems:"1000"`
	Match   []string          `json:"match,omitzero" minItems:"1" maxItems:"1000" doc:"Patterns for a string, in which * matches any characters."`
	Min     Decimal           `json:"min,omitempty"`
	Max     Decimal           `json:"max,omitempty"`
}

// NewGrant is the request to issue or delegate a grant.
type NewGrant struct {
	Terms
	TTL Duration `json:"ttl,omitzero" example:"1h" doc:"Required for a root grant. By default a delegated grant expires with its parent."`
	Key string   `json:"dpop_jkt,omitempty" pattern:"^[A-Za-z0-9_-]{43}$" patternDescription:"a JWK SHA-256 thumbprint" doc:"The DPoP key to bind the token to. By default a delegated grant keeps its parent's key."`
}

// Grant is a stored grant, including whether it has been revoked.
type Grant struct {
	ID string `json:"id"`
	Terms
	Issuer    string    `json:"issuer" doc:"The person or agent that issued the grant."`
	Ancestors []Holder  `json:"ancestors,omitempty" doc:"The grants that this grant was delegated from, from its parent to the root."`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	Key       string    `json:"dpop_jkt,omitempty" doc:"The thumbprint of the DPoP key that its token is bound to."`
}

// Holder identifies a grant and the agent that holds it.
type Holder struct {
	Grant string `json:"grant"`
	Agent string `json:"agent"`
}

// GrantPage is one page of grants, newest first.
type GrantPage struct {
	Grants []Grant `json:"grants"`
	Next   string  `json:"next,omitempty" doc:"Pass this as after= to get the next page."`
}

// Person is someone who may use the operator door.
type Person struct {
	ID    string   `json:"id" example:"person:controller"`
	Roles []string `json:"roles,omitzero" maxItems:"100"`
}

// People lists everyone who is enrolled.
type People struct {
	People []Person `json:"people"`
}

// Worker is a workload that may use the worker door for these connectors.
type Worker struct {
	ID         string    `json:"id" example:"workload:payer"`
	Connectors []string  `json:"connectors" minItems:"1" maxItems:"100"`
	EnrolledAt time.Time `json:"enrolled_at,omitzero" readOnly:"true" doc:"When the worker's current token was issued."`
}

// Credential holds a new token. The server stores only its hash, so the token cannot be retrieved again.
type Credential struct {
	ID    string `json:"id"`
	Token string `json:"token"`
}
