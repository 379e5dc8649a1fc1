package console

import (
	"slices"
	"time"

	"github.com/a-h/templ"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/service/review"
)

// period is a time range that the overview can show, as a number of bars of equal duration.
type period struct {
	key, name string
	bars      int
	each      time.Duration
}

// periods lists the choices. The first is the default.
var periods = []period{
	{"", "24 hours", 24, time.Hour},
	{"2h", "2 hours", 24, 5 * time.Minute},
	{"30d", "30 days", 30, 24 * time.Hour},
}

var verdicts = []api.Verdict{api.Admitted, api.NeedsApproval, api.Conflict, api.Paused, api.Blocked}

func (c *Console) overview(v *request) (templ.Component, error) {
	p := periods[max(slices.IndexFunc(periods, func(p period) bool { return p.key == v.FormValue("last") }), 0)]
	o, err := c.services.Review.Overview(v.Context(), v.person, p.bars, p.each)
	return overviewPage(v, p, o), err
}

// chart is a stacked bar chart. Each bar is one unit wide, and the y axis runs from 0 to top.
type chart struct {
	blocks []block
	top    int64
	totals map[api.Verdict]int64
}

type block struct {
	bar          int
	from         time.Time
	verdict      api.Verdict
	below, count int64
}

func newChart(bars []review.Bar) chart {
	c := chart{totals: map[api.Verdict]int64{}, top: 2}
	var highest int64
	for n, bar := range bars {
		var below int64
		for _, verdict := range verdicts {
			if count := bar.Counts[verdict]; count > 0 {
				c.blocks = append(c.blocks, block{bar: n, from: bar.From, verdict: verdict, below: below, count: count})
				c.totals[verdict] += count
				below += count
			}
		}
		highest = max(highest, below)
	}
	// Round the top up to an even, round number, so that the middle grid line has a whole label.
	for scale := int64(1); c.top < highest; scale *= 10 {
		for _, step := range []int64{4, 6, 10, 20} {
			if c.top < highest {
				c.top = step * scale
			}
		}
	}
	return c
}
