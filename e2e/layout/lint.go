//go:build ruleguard

package gorules

import "github.com/quasilyte/go-ruleguard/dsl"

// assignmentInHeader reports an assignment in the header of an if or a switch, except for
// "if err = f(); err != nil". golangci-lint runs it. Its initClause check reports a call there.
func assignmentInHeader(m dsl.Matcher) {
	m.Match(`$*_ = $*_`, `$_ += $_`, `$_ -= $_`, `$_ *= $_`, `$_ /= $_`, `$_ |= $_`, `$_ &= $_`).
		Where(m["$$"].Node.Parent().Is("SwitchStmt") ||
			m["$$"].Node.Parent().Is("TypeSwitchStmt") ||
			m["$$"].Node.Parent().Is("IfStmt") && !m["$$"].Text.Matches(`^([^=]+, )?err = `)).
		Report(`put this assignment on its own line, before the if or switch`)

	// initClause does not look at type switches.
	m.Match(`switch $_($*_); $_ := $_.(type) { $*_ }`).
		Report(`put the call on its own line, before the switch`)
}
