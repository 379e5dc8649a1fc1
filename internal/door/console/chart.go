package console

import (
	"slices"
	"time"

	"github.com/a-h/templ"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/service/review"
)

// period is a stretch of time that the overview can show.
type period struct {
	key, name string
	bars      int
	each      time.Duration
}

var periods = []period{{"", "24 hours", 24, time.Hour}, {"2h", "2 hours", 24, 5 * time.Minute}, {"30d", "30 days", 30, 24 * time.Hour}}

var verdicts = []api.Verdict{api.Admitted, api.NeedsApproval, api.Conflict, api.Paused, api.Blocked}

func (c *Console) overview(v *visit) (templ.Component, error) {
	p := periods[max(slices.IndexFunc(periods, func(p period) bool { return p.key == v.FormValue("last") }), 0)]
	o, err := c.Review.Overview(v.Context(), v.person, p.bars, p.each)
	return overviewPage(v, p, o), err
}

// chart is stacked bars, in a box of one unit a bar by top.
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

func chartOf(bars []review.Bar) chart {
	c, highest := chart{totals: map[api.Verdict]int64{}, top: 2}, int64(0)
	for n, bar := range bars {
		var below int64
		for _, verdict := range verdicts {
			if count := bar.Counts[verdict]; count > 0 {
				c.blocks, c.totals[verdict] = append(c.blocks, block{n, bar.From, verdict, below, count}), c.totals[verdict]+count
				below += count
			}
		}
		highest = max(highest, below)
	}
	for scale := int64(1); c.top < highest; scale *= 10 { // a round number whose half is whole
		for _, step := range []int64{4, 6, 10, 20} {
			if c.top < highest {
				c.top = step * scale
			}
		}
	}
	return c
}
