// Package kernel holds Doorsill's rules: whether a proposal is admitted, whether its request may be sent, and what is
// known about the outcome afterwards.
//
// The package is pure. It does no I/O, reads no clock and generates no random values, so the same inputs always give
// the same outputs. The server, scenarios, replay and the simulator all rely on that to run the same rules. A caller,
// usually package engine, uses it like this:
//
//  1. Ask which stored data is needed ([FactQuery]), and load it from the store ([Facts]).
//  2. If the rule needs the state of an external system, make the calls that a [Reader] returns, to get a [Reading].
//  3. Call the rule. It returns a [Change], which holds the intent's new value and the events to record.
//  4. Commit the change. Send a request only if the change has an [Order], and only after the commit.
//
// # Reading order
//
// Start with the data: intent.go (a change that Doorsill has accepted and tracks), facts.go and change.go. Then follow
// one proposal through its three steps:
//
//   - decide.go: [Decide] refuses a proposal, joins it to an earlier duplicate, or creates an intent.
//   - gate.go: [Gate] repeats every check just before each send, and is the only function that starts an attempt. The
//     checks that it shares with Decide (grant limits, preconditions, policy and budgets) are in checks.go.
//   - judge_report.go and judge.go: [ApplyReport] records what the target answered, and [Judge] uses a readback to
//     decide whether the effect happened. The limits on retries, and their backoff, are in judge_retry.go.
//
// Files with the same prefix belong together. The other groups can be read in any order:
//
//	approval     approvals by people, including passkeys and approvals given in advance
//	authz        what a person has permission to do and to read
//	case         cases, and the claims that proposals cite
//	clock        corrections to timers after the database's clock has jumped
//	event        the audit events that the rules return
//	grant        what an agent may do, delegation, and routing to a runtime
//	intent       an intent's timeouts, cancellation, erasure and API view
//	losthistory  avoiding a second effect after the database has lost commits, as in a restore from backup
//	reading      reading state from the system of record, and asking policy services
//	run          agent conversations, their turns, and loop detection
//	secrets      keeping credentials out of views, events and requests
//	verdict      how reasons combine into a decision and advice for the agent
//
// # Conventions
//
// A function named check... returns the reasons to refuse, or an error, and nil if there are none. A refused proposal
// is a decision with reasons. Any other refused request is a [Denial] error. A rule that changes an intent works on a
// copy, and leaves the intent that it was given as it was.
//
// The transcripts in testdata show these rules by example. docs/glossary.md defines the terms, and docs/lifecycle.md
// describes the states.
package kernel
