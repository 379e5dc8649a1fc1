package contract

import "slices"

// ReadsPresentState reports whether the readback compares the target with the arguments alone, as in "replicas is 5".
// Its finding then says whether those arguments are in effect now, whoever applied them. That is not so if it looks for
// a trace of one intent, compares with the earlier state, or reads a listing, which may be stale.
func (c *Contract) ReadsPresentState() bool {
	if c.readback == nil || slices.ContainsFunc(c.readback.fetches(), func(f *fetch) bool { return f.scans }) {
		return false
	}
	return !slices.ContainsFunc([]string{"intent", "answer", "state"}, c.readback.uses)
}

func (r *readback) uses(variable string) bool {
	return slices.ContainsFunc(r.fetches(), func(f *fetch) bool { return f.dependsOn(variable) }) ||
		slices.ContainsFunc(r.conditions, func(t condition[Finding]) bool { return t.expr.Uses(variable) })
}

// ReadsBackByKey reports whether the readback looks for intent.key.
func (c *Contract) ReadsBackByKey() bool { return c.readback != nil && c.readback.uses("intent.key") }

// CanProveKeyAbsent reports whether the readback looks for intent.key and is able to find it absent.
func (c *Contract) CanProveKeyAbsent() bool {
	r := c.readback
	return c.ReadsBackByKey() && (r.condition(Absent) != nil || r.own != nil && r.own.searches)
}

// CanProveKeyAbsentWithoutAnswer is like [Contract.CanProveKeyAbsent], but also requires that the readback does not use
// the answer to the send, which may have been lost.
func (c *Contract) CanProveKeyAbsentWithoutAnswer() bool {
	return c.CanProveKeyAbsent() && !c.readback.uses("answer")
}

// TestsArguments reports whether the readback compares what it finds with the arguments before it reports applied.
func (c *Contract) TestsArguments() bool {
	r := c.readback
	return r != nil && (r.condition(Applied).Uses("args") || r.own != nil && r.own.find.Uses("args"))
}
