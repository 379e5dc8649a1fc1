// Package manual holds tests and no code. They write docs/reference from the
// product, and check that the links and commands of every page lead somewhere.
//
//	go test ./e2e/manual -update
package manual
