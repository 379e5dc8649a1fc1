// Package deploy has the files for running Doorsill as a service, and the tests
// of those and of installing it. docs/install.md describes them.
package deploy
