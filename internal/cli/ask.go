package cli

import (
	"bufio"
	"cmp"
	"os"
	"strings"

	"golang.org/x/term"
)

func (a *app) onTerminal() bool { return isTerminal(a.Stdin) }

// asking is the app for what must stay with a question, wherever stdout goes.
func (a *app) asking() *app {
	shown := *a
	if a.onTerminal() {
		shown.out = a.aside
	}
	return &shown
}

func (a *app) answer(question string) (answer string, given bool) {
	a.answers = cmp.Or(a.answers, bufio.NewReader(a.Stdin))
	a.aside.Ask(question)
	line, err := a.answers.ReadString('\n')
	return strings.ToLower(strings.TrimSpace(line)), err == nil
}

// agrees takes no answer for a no.
func (a *app) agrees(question string) bool {
	answer, _ := a.answer(question + " [y/N]")
	return answer == "y" || answer == "yes"
}

// choose asks until the answer is a choice or its first letter. It is empty once the input has ended.
func (a *app) choose(question string, choices ...string) string {
	for {
		answer, given := a.answer(question)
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
