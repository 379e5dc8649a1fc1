package api

// Registration says what a runtime can do, what it may see and what it costs.
type Registration struct {
	Capabilities []string `json:"capabilities" minItems:"1" maxItems:"100" doc:"Names of your own choosing."`
	Clearance    string   `json:"clearance" enum:"public,internal,confidential,restricted" doc:"The highest confidentiality class that the runtime may see. No grant of its agent has a higher clearance."`
	Cost         Decimal  `json:"cost" doc:"Zero or more, in any unit. It is only compared with the costs of other runtimes."`
	Format       string   `json:"format,omitempty" pattern:"^[!-~]+$" maxLength:"200" patternDescription:"ASCII without spaces" example:"a2a" doc:"Doorsill does not use this. It is returned with a route."`
	Address      string   `json:"address,omitempty" maxLength:"2000" doc:"Doorsill does not use this. It is returned to any agent that is routed to the runtime."`
}

// Runtime is an agent that work may be routed to.
type Runtime struct {
	ID string `json:"id" example:"agent:reader"`
	Registration
}

// Runtimes lists the registered runtimes, sorted by id.
type Runtimes struct {
	Runtimes []Runtime `json:"runtimes"`
}

// RuntimeChange is a runtime that has just been registered or removed.
type RuntimeChange struct {
	Runtime
	Revoked int `json:"revoked" doc:"The number of grants that this change revoked, including delegated ones."`
}

// Needs are the requirements that a runtime must meet for a task. Set Class, Case or both.
type Needs struct {
	Capabilities []string `json:"capabilities,omitempty" maxItems:"100" doc:"The runtime must have all of these."`
	Class        string   `json:"class,omitempty" enum:"public,internal,confidential,restricted" doc:"A confidentiality class that the runtime must be cleared for."`
	Case         string   `json:"case,omitempty" maxLength:"200" doc:"The runtime must be cleared for every claim of this case that the new grant could see."`
	Purpose      string   `json:"purpose,omitempty" maxLength:"200" doc:"The purpose for which the runtime will work on the case."`
}

// NewRoute is the request to choose a runtime and delegate a grant to it.
type NewRoute struct {
	Needs   Needs    `json:"needs"`
	Exclude []string `json:"exclude,omitempty" maxItems:"200" doc:"Runtimes that must not be chosen."`
	Grant   NewGrant `json:"grant,omitzero" doc:"The terms of a delegated grant, without its agent."`
}

// Route is the runtime that was chosen, and its grant.
type Route struct {
	Runtime    Runtime      `json:"runtime"`
	Grant      Credential   `json:"grant"`
	Class      string       `json:"class" doc:"The confidentiality class that the runtime had to be cleared for."`
	Clearance  string       `json:"clearance" doc:"The clearance of the new grant."`
	PassedOver []PassedOver `json:"passed_over" doc:"Every other runtime, cheapest first."`
}

// PassedOver explains why a runtime was not chosen.
type PassedOver struct {
	Runtime string `json:"runtime"`
	Reason
}

// The reasons why a runtime was not chosen. [PolicyBlocked] is also used.
const (
	Excluded          Code = "excluded"
	CapabilityMissing Code = "capability_missing"
	NotCleared        Code = "not_cleared"
	Outranked         Code = "outranked"
)
