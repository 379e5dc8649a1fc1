// Package procgroup runs a program in its own process group, so that it can be stopped together with everything that it
// starts, even if Doorsill is killed. Start with [Start].
package procgroup
