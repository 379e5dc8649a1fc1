package cli

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

func fetchTimeline(ctx context.Context, o client.Operator, id string) (events []api.Event, err error) {
	for page := (client.Page{}); ; {
		got, err := o.Timeline(ctx, id, page)
		events = append(events, got.Events...)
		if err != nil || got.Next == "" {
			return events, err
		}
		page.After = got.Next
	}
}

// timelineLines formats an intent's events, with a heading for each day and a marker at each change of state.
func timelineLines(events []api.Event) (lines []string) {
	var day string
	for _, step := range text.Timeline(events) {
		if today := step.Time.Local().Format("2006-01-02 MST"); today != day {
			day, lines = today, append(lines, today)
		}
		lines = append(lines, step.Time.Local().Format(time.TimeOnly)+"  "+
			when(step.ChangesState, "["+string(step.State)+"] ")+step.Text)
		if step.Why != "" {
			lines = append(lines, "            "+step.Why)
		}
		if step.Repeats > 0 {
			layout := when(step.Until.Local().Format("2006-01-02 MST") != day, "2006-01-02 ") + time.TimeOnly
			lines = append(lines, step.Until.Local().Format(layout)+"  the same, "+count(step.Repeats, "more time"))
		}
	}
	return lines
}
