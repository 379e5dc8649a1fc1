package api

import "time"

// Terms say what one agent may do for one requestor. A limit that is left out
// means any. In Actions and Resources, * stands for any run of characters.
type Terms struct {
	Requestor string   `json:"requestor" example:"person:clerk"`
	Agent     string   `json:"agent" example:"agent:payer"`
	Actions   []string `json:"actions" minItems:"1" maxItems:"1000"`
	Resources []string `json:"resources,omitzero" minItems:"1" maxItems:"1000"`
	Purposes  []string `json:"purposes,omitzero" minItems:"1" maxItems:"1000"`
	Case      string   `json:"case,omitempty" maxLength:"200"`
	Workloads []string `json:"workloads,omitzero" minItems:"1" maxItems:"1000"`
	MaxAmount *Money   `json:"max_amount,omitempty" doc:"The most that one intent may move."`
	Uses      *int64   `json:"uses,omitempty" minimum:"1" doc:"How many intents and reads it pays for."`
}

// NewGrant asks for a grant.
type NewGrant struct {
	Terms
	TTL Duration `json:"ttl" example:"1h"`
}

// Grant is a grant as it stands.
type Grant struct {
	ID string `json:"id"`
	Terms
	Issuer    string    `json:"issuer"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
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
