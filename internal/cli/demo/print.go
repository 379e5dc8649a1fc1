package demo

import (
	"fmt"
	"io"
	"strings"
)

const introText = `Each story is played twice, against a bank that pays as often as it is asked. The direct agent
takes an approved invoice, calls the bank, and retries after a timeout. The other agent proposes
the same payment to Doorsill. The server and the bank are running now, on this machine.

                    THE BANK'S LEDGER HOLDS           THE AGENT BELIEVES
`

const nextStepsText = `
Next:
  doorsill demo --serve    play it again, then keep it running and try it yourself
  doorsill init            write a doorsill.yaml for an API of your own
`

// rowFormat is an agent, a verdict, a line of the ledger, and a note of up to noteWidth.
const (
	rowFormat = "   %-10s%-7s%-34s%s"
	noteWidth = 46
)

func (sc *comparison) print(out io.Writer, number int) {
	fmt.Fprintf(out, "%d. %s\n", number, sc.direct.scenario.title)
	sc.direct.print(out, "direct")
	sc.guarded.print(out, "Doorsill")
	fmt.Fprintln(out)
}

func (t *agentRun) print(out io.Writer, agent string) {
	verdict, ledger := "WRONG", t.ledger()
	if t.isCorrect() {
		verdict = "right"
	}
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

func printScore(out io.Writer, scenes []*comparison) {
	var direct, governed int
	for _, sc := range scenes {
		if sc.direct.isCorrect() {
			direct++
		}
		if sc.guarded.isCorrect() {
			governed++
		}
	}
	fmt.Fprintf(out, "The direct agent got %d of %d right. Through Doorsill it was %d of %[2]d: it sends again only when\n", direct, len(scenes), governed)
	fmt.Fprintln(out, "that is safe, says paid only when the bank's record does, and otherwise asks a person.")
}
