// Package manual tests the documentation. It generates docs/reference from the code, and checks that every page's links
// resolve and that its commands and flags exist. To regenerate the reference:
//
//	go test ./e2e/manual -update
package manual
