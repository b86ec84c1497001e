package web

import (
	"fmt"
	"strings"
	"time"
)

const removalsShown = 8

// timeline lays the next removals out on an axis that starts now.
type timeline struct {
	Ticks  []string
	Bars   []bar
	Total  int
	AllURL string
}

type bar struct {
	standing
	// End is where on the axis the removal starts, as a percentage.
	End string
}

// axisTicks is the number of parts that page.css draws.
const axisTicks = 4

// timelineOf takes the clusters in the order of their removals.
func timelineOf(scheduled []standing, now time.Time) timeline {
	t, shown := timeline{Total: len(scheduled)}, scheduled[:min(len(scheduled), removalsShown)]
	if len(shown) == 0 {
		return t
	}
	tick := tickFor(shown[len(shown)-1].RemoveAt.Sub(now))
	t.Ticks = []string{"now"}
	for i := 1; i < axisTicks; i++ {
		words := strings.Fields(span(time.Duration(i) * tick))
		if strings.HasPrefix(words[1], "0") {
			words = words[:1]
		}
		t.Ticks = append(t.Ticks, "+"+strings.Join(words, " "))
	}
	for _, c := range shown {
		share := max(0, c.RemoveAt.Sub(now).Seconds()) / (axisTicks * tick.Seconds())
		t.Bars = append(t.Bars, bar{c, fmt.Sprintf("%.1f%%", 100*share)})
	}
	return t
}

// tickFor returns the shortest round duration of which axisTicks reach that far.
func tickFor(last time.Duration) time.Duration {
	for _, tick := range []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour} {
		if last <= axisTicks*tick {
			return tick
		}
	}
	return (last / axisTicks).Truncate(day) + day
}
