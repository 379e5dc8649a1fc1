package kernel

import "time"

// never is later than any real time in an intent.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// earliest returns the earliest of the times, ignoring zero values.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// isDue reports whether t is set and has been reached.
func isDue(now, t time.Time) bool { return !t.IsZero() && !now.Before(t) }

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
