// Package torture holds one test and no code. The test kills the real binary,
// and its database, while clients propose payments, and then judges every
// reply and the final record by the ledger of the bank that was paid.
//
// A long run:
//
//	go test ./internal/torture -v -timeout 1h -kills 1000
//
// The seed fixes the payments and the order of the faults, not how they interleave.
package torture
