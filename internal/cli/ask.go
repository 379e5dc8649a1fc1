package cli

import (
	"bufio"
	"cmp"
	"os"
	"strings"

	"golang.org/x/term"
)

func (a *app) isInteractive() bool { return isTerminal(a.Stdin) }

// promptOutput is the app for what must stay with a question, wherever stdout goes.
func (a *app) promptOutput() *app {
	shown := *a
	if a.isInteractive() {
		shown.out = a.errOut
	}
	return &shown
}

func (a *app) prompt(question string) (answer string, given bool) {
	a.stdin = cmp.Or(a.stdin, bufio.NewReader(a.Stdin))
	a.errOut.Prompt(question)
	line, err := a.stdin.ReadString('\n')
	return strings.ToLower(strings.TrimSpace(line)), err == nil
}

// askYesNo takes no answer for a no.
func (a *app) askYesNo(question string) bool {
	answer, _ := a.prompt(question + " [y/N]")
	return answer == "y" || answer == "yes"
}

// choose asks until the answer is a choice or its first letter. It is empty once the input has ended.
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
	f, is := stream.(*os.File)
	return is && term.IsTerminal(int(f.Fd()))
}
