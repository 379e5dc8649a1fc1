package contract

import "slices"

// ReadsPresentState reports whether the readback tests the target against the arguments alone, as in "replicas is 5".
// Its finding then says whether the same arguments hold now, whoever made them hold. That is not so if it looks for
// one intent's own trace, compares with the state before, or scans a listing, which may lag.
func (c *Contract) ReadsPresentState() bool {
	if c.readback == nil || slices.ContainsFunc(c.readback.fetches(), func(f *fetch) bool { return f.scans }) {
		return false
	}
	return !slices.ContainsFunc([]string{"intent", "answer", "state"}, c.readback.uses)
}

func (r *readback) uses(variable string) bool {
	return slices.ContainsFunc(r.fetches(), func(f *fetch) bool { return f.awaits(variable) }) ||
		slices.ContainsFunc(r.tests, func(t test[Finding]) bool { return t.that.Uses(variable) })
}

// ReadsBackByKey reports whether the readback looks for intent.key.
func (c *Contract) ReadsBackByKey() bool { return c.readback != nil && c.readback.uses("intent.key") }

// CanProveKeyAbsent reports whether the readback looks for intent.key, and has a way to say that it is not there.
func (c *Contract) CanProveKeyAbsent() bool {
	r := c.readback
	return c.ReadsBackByKey() && (r.tests[0].that != nil || r.own != nil && r.own.searches)
}

// CanProveKeyAbsentWithoutAnswer is [Contract.CanProveKeyAbsent] for a readback that certainly needs no answer to go by.
func (c *Contract) CanProveKeyAbsentWithoutAnswer() bool {
	return c.CanProveKeyAbsent() && !c.readback.uses("answer")
}

// TestsArguments reports whether the readback says applied only of an effect that fits the arguments.
func (c *Contract) TestsArguments() bool {
	r := c.readback
	return r != nil && (r.tests[len(r.tests)-1].that.Uses("args") || r.own != nil && r.own.find.Uses("args"))
}
