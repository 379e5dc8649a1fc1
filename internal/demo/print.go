package demo

import (
	"fmt"
	"io"
)

const opening = ""
const nextSteps = ""

func (sc *scene) print(out io.Writer, number int) {
	fmt.Fprintln(out, number, sc.direct.story.title)
	for _, t := range []*take{sc.direct, sc.governed} {
		fmt.Fprintln(out, t.ledger(), t.right())
		for _, n := range t.notes {
			fmt.Fprintln(out, "     ", n)
		}
	}
}

func printScore(out io.Writer, scenes []*scene) {}
