// Package layout has the test that enforces the import rules in ARCHITECTURE.md.
package layout
