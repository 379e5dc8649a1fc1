// Package torture is a fault-injection test. While clients propose payments, the
// test kills the real binary and its database, cuts the network between them,
// and fails the database over. It then checks every reply and the final record
// against the ledger of the bank that was paid.
//
// A long run:
//
//	go test ./e2e/torture -v -timeout 2h -kills 1000 -faults 20
//
// The seed fixes the payments and the order of the faults, not how they interleave.
package torture
