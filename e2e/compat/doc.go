// Package compat holds this code to every version that has been released. Each
// has a folder in testdata, which is written once and never changed:
//
//	go test ./e2e/compat -run Keep -keep v0.1.0
//
// The tests go through doors and commands, and know nothing of tables.
package compat
