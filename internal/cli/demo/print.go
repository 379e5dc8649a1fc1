package demo

import (
	"fmt"
	"io"
	"strings"

	"github.com/doorsill/doorsill/internal/kernel/text"
)

const introText = `Each scenario runs twice, against a bank that pays every request it receives. The direct agent
takes an approved invoice, calls the bank, and retries after a timeout. The other agent proposes
the same payment to Doorsill. The server and the bank are running now, on this machine.

                    THE BANK'S LEDGER HOLDS           THE AGENT BELIEVES
`

const nextStepsText = `
Next:
  doorsill demo --serve    run it again, and keep it running so that you can try it
  doorsill init            create a doorsill.yaml to adapt to your own API
`

// rowFormat has columns for the agent, the verdict, a ledger line, and a note of up to noteWidth characters.
const (
	rowFormat = "   %-10s%-7s%-34s%s"
	noteWidth = 46
)

func (c *comparison) print(out io.Writer, number int) {
	fmt.Fprintf(out, "%d. %s\n", number, c.direct.scenario.title)
	c.direct.print(out, "direct")
	c.guarded.print(out, "Doorsill")
	fmt.Fprintln(out)
}

func (t *agentRun) print(out io.Writer, agent string) {
	verdict, ledger := text.Either(t.isCorrect(), "right", "WRONG"), t.ledger()
	if ledger == nil {
		ledger = []string{"nothing"}
	}
	var notes []string
	for _, note := range t.notes {
		notes = append(notes, wrapNote(note)...)
	}
	for n := range max(len(ledger), len(notes)) {
		fmt.Fprintln(out, strings.TrimRight(fmt.Sprintf(rowFormat, agent, verdict, lineAt(ledger, n), lineAt(notes, n)), " "))
		agent, verdict = "", ""
	}
}

func lineAt(lines []string, n int) string {
	if n < len(lines) {
		return lines[n]
	}
	return ""
}

func wrapNote(note string) (lines []string) {
	line, rest, _ := strings.Cut(note, " ")
	for word := range strings.FieldsSeq(rest) {
		if len(line)+1+len(word) > noteWidth {
			lines, line = append(lines, line), " "
		}
		line += " " + word
	}
	return append(lines, line)
}

func printScore(out io.Writer, comparisons []*comparison) {
	var direct, guarded int
	for _, c := range comparisons {
		if c.direct.isCorrect() {
			direct++
		}
		if c.guarded.isCorrect() {
			guarded++
		}
	}
	fmt.Fprintf(out, "The direct agent got %d of %d right. Through Doorsill it was %d of %[2]d. Doorsill retries only when\n",
		direct, len(comparisons), guarded)
	fmt.Fprintln(out, "that is safe, reports a payment only when the bank's record shows it, and otherwise asks a person.")
}
