// Package procgroup starts a program so that whatever it starts in turn can be ended with it.
package procgroup
