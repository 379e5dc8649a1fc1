package kernel

import "github.com/doorsill/doorsill/api"

// Operates checks that a person may halt and resume.
func Operates(p api.Person) error {
	if holds(p, AdminRole, OperatorRole) {
		return nil
	}
	return Deny(Forbidden, "this takes the role admin or operator, which %s does not have", p.ID)
}

func halted(halts []api.Halt, connector string) []api.Reason {
	for _, h := range halts {
		if h.Connector == api.Everything || h.Connector == connector {
			return []api.Reason{reason(api.Halted, "sending has been halted since %s%s", stamp(h.At), remark(h.Note))}
		}
	}
	return nil
}
