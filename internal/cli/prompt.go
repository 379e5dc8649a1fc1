package cli

import (
	"bufio"
	"cmp"
	"os"
	"strings"

	"golang.org/x/term"
)

func (a *app) isInteractive() bool { return isTerminal(a.Stdin) }

// promptOutput returns stderr if stdin is a terminal, and otherwise stdout. Text that a question refers to then stays
// visible when stdout is redirected.
func (a *app) promptOutput() printer {
	if a.isInteractive() {
		return a.errOut
	}
	return a.out
}

func (a *app) prompt(question string) (answer string, given bool) {
	a.stdin = cmp.Or(a.stdin, bufio.NewReader(a.Stdin))
	a.errOut.Prompt(question)
	line, err := a.stdin.ReadString('\n')
	return strings.ToLower(strings.TrimSpace(line)), err == nil
}

// askYesNo asks a question whose default answer is no.
func (a *app) askYesNo(question string) bool {
	answer, _ := a.prompt(question + " [y/N]")
	return answer == "y" || answer == "yes"
}

// choose repeats a question until the answer is one of the choices or its first letter. It returns "" at the end of the
// input.
func (a *app) choose(question string, choices ...string) string {
	for {
		answer, given := a.prompt(question)
		for _, choice := range choices {
			if answer == choice || answer == choice[:1] {
				return choice
			}
		}
		if !given {
			return ""
		}
	}
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
