package kernel

import "github.com/doorsill/doorsill/api"

// AuthorizeOperator checks that a person may halt and resume.
func AuthorizeOperator(p api.Person) error {
	if hasRole(p, AdminRole, OperatorRole) {
		return nil
	}
	return Deny(Forbidden, "this takes the role admin or operator, which %s does not have", p.ID)
}

func checkHalts(halts []api.Halt, connector string) []api.Reason {
	for _, h := range halts {
		if h.Connector == api.Everything || h.Connector == connector {
			return []api.Reason{reason(api.Halted, "sending has been halted since %s%s", formatTime(h.At), messageSuffix(h.Note))}
		}
	}
	return nil
}
