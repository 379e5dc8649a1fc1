package api

import (
	"encoding/json"
	"time"
)

// Terms say what one agent may do for one requestor. A root grant needs Requestor,
// Agent and Actions, and a limit that it leaves out means any. A delegated one needs
// Agent, and inherits what it leaves out. In Actions and Resources, * stands for any
// run of characters.
type Terms struct {
	Requestor   string       `json:"requestor,omitempty" example:"person:clerk"`
	Agent       string       `json:"agent,omitempty" example:"agent:payer" doc:"Only a request for a route leaves it out."`
	Actions     []string     `json:"actions,omitzero" minItems:"1" maxItems:"1000"`
	Resources   []string     `json:"resources,omitzero" minItems:"1" maxItems:"1000"`
	Purposes    []string     `json:"purposes,omitzero" minItems:"1" maxItems:"1000"`
	Case        string       `json:"case,omitempty" maxLength:"200"`
	Workloads   []string     `json:"workloads,omitzero" minItems:"1" maxItems:"1000"`
	Constraints []Constraint `json:"constraints,omitempty" maxItems:"100" doc:"All must hold. A delegated grant keeps its parent's too."`
	MaxAmount   *Money       `json:"max_amount,omitempty" doc:"The most that one intent may move."`
	Uses        *int64       `json:"uses,omitempty" minimum:"1" doc:"How many intents and reads it pays for, its descendants' included."`
	Depth       *int         `json:"depth,omitempty" minimum:"0" maximum:"8" doc:"How many times over it may be delegated. The default is 8."`
	Clearance   string       `json:"clearance,omitempty" enum:"public,internal,confidential,restricted" doc:"The most confidential claims that it is shown. The default is internal. A registered runtime gets no more than its own."`
}

// Constraint limits one argument, in its canonical form. It must be there, and of a list every item must fit.
type Constraint struct {
	Actions []string          `json:"actions,omitzero" minItems:"1" maxItems:"100" doc:"The actions that it is for. The default is all."`
	Arg     string            `json:"arg" pattern:"^[^.]{1,100}(\\.[^.]{1,100}){0,9}$" patternDescription:"a name, or a path with dots" example:"beneficiary"`
	OneOf   []json.RawMessage `json:"one_of,omitzero" minItems:"1" maxItems:"1000"`
	Match   []string          `json:"match,omitzero" minItems:"1" maxItems:"1000" doc:"Patterns for text, in which * stands for any characters."`
	Min     Decimal           `json:"min,omitempty"`
	Max     Decimal           `json:"max,omitempty"`
}

// NewGrant asks for a grant.
type NewGrant struct {
	Terms
	TTL Duration `json:"ttl,omitzero" example:"1h" doc:"A root grant needs it. A delegated one otherwise ends with its parent."`
	Key string   `json:"dpop_jkt,omitempty" pattern:"^[A-Za-z0-9_-]{43}$" patternDescription:"a JWK SHA-256 thumbprint" doc:"The DPoP key to bind it to. A delegated one otherwise keeps its parent's."`
}

// Grant is a grant as it stands.
type Grant struct {
	ID string `json:"id"`
	Terms
	Issuer    string    `json:"issuer" doc:"The person or the agent who made it."`
	Ancestors []Holder  `json:"ancestors,omitempty" doc:"The grants that it narrows, from its parent to the root."`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	Key       string    `json:"dpop_jkt,omitempty" doc:"The thumbprint of the DPoP key that its token is bound to."`
}

// Holder is a grant and its agent.
type Holder struct {
	Grant string `json:"grant"`
	Agent string `json:"agent"`
}

// GrantPage is one page of grants, newest first.
type GrantPage struct {
	Grants []Grant `json:"grants"`
	Next   string  `json:"next,omitempty" doc:"Pass it as after= for the next page."`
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
	EnrolledAt time.Time `json:"enrolled_at,omitzero" readOnly:"true" doc:"When it got its present token."`
}

// Credential carries a new token. Only its hash is stored, so it is shown once.
type Credential struct {
	ID    string `json:"id"`
	Token string `json:"token"`
}
