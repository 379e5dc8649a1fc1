package api

// Registration says what a runtime can do, what it may see and what it costs.
type Registration struct {
	Capabilities []string `json:"capabilities" minItems:"1" maxItems:"100" doc:"Names of your own choosing."`
	Clearance    string   `json:"clearance" enum:"public,internal,confidential,restricted" doc:"The most confidential class that it may see. No grant of its agent is cleared for more."`
	Cost         Decimal  `json:"cost" doc:"Zero or more. It is only compared with that of other runtimes."`
	Format       string   `json:"format,omitempty" pattern:"^[!-~]+$" maxLength:"200" patternDescription:"ASCII without spaces" example:"a2a" doc:"It is only passed on."`
	Address      string   `json:"address,omitempty" maxLength:"2000" doc:"It is only passed on, to any agent that is routed to it."`
}

// Runtime is an agent that work may be routed to.
type Runtime struct {
	ID string `json:"id" example:"agent:reader"`
	Registration
}

// Runtimes lists all that are registered, by id.
type Runtimes struct {
	Runtimes []Runtime `json:"runtimes"`
}

// RuntimeChange is a runtime that has just been registered or removed.
type RuntimeChange struct {
	Runtime
	Revoked int `json:"revoked" doc:"How many live grants that ended, descendants included."`
}

// Needs is what a piece of work asks of a runtime. It has a Class, a Case or both.
type Needs struct {
	Capabilities []string `json:"capabilities,omitempty" maxItems:"100" doc:"It must have them all."`
	Class        string   `json:"class,omitempty" enum:"public,internal,confidential,restricted" doc:"A class of data that it must be cleared for."`
	Case         string   `json:"case,omitempty" maxLength:"200" doc:"It must be cleared for each claim of this case that the new grant could be shown."`
	Purpose      string   `json:"purpose,omitempty" maxLength:"200" doc:"What it works on the case for."`
}

// NewRoute asks for a runtime, and a grant for it.
type NewRoute struct {
	Needs   Needs    `json:"needs"`
	Exclude []string `json:"exclude,omitempty" maxItems:"200" doc:"Runtimes to pass over."`
	Grant   NewGrant `json:"grant,omitzero" doc:"The terms of a delegated grant, without its agent."`
}

// Route is the runtime that was chosen, and its grant.
type Route struct {
	Runtime    Runtime      `json:"runtime"`
	Grant      Credential   `json:"grant"`
	Class      string       `json:"class" doc:"The class that it had to be cleared for."`
	Clearance  string       `json:"clearance" doc:"That of the new grant."`
	PassedOver []PassedOver `json:"passed_over" doc:"Every other runtime, cheapest first."`
}

// PassedOver is why a runtime was not chosen.
type PassedOver struct {
	Runtime string `json:"runtime"`
	Reason
}

// Why a runtime was passed over, besides [PolicyBlocked].
const (
	Excluded          Code = "excluded"
	CapabilityMissing Code = "capability_missing"
	NotCleared        Code = "not_cleared"
	Outranked         Code = "outranked"
)
