// Package compat tests the code against every version that has been released. Each
// has a folder in testdata, which is written once and never changed:
//
//	go test ./e2e/compat -run Keep -keep v0.1.0
//
// The tests use only the HTTP API and the commands, so they do not depend on the SQL schema. Start at keep_test.go.
package compat
