package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func decoded(t *testing.T, text []byte) (value any) {
	t.Helper()
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	Check(t, d.Decode(&value))
	return value
}

// lostValues lists the values of a saved reply that the current reply lacks or has changed. The current reply may have
// more fields, more events at the end of a timeline, and different text in a run's account.
func lostValues(path string, saved, now any) (losses []string) {
	switch saved := saved.(type) {
	case map[string]any:
		if now, is := now.(map[string]any); is {
			for key, value := range saved {
				_, isRun := saved["candidates"]
				if events, is := now[key].([]any); is && key == "events" {
					now[key] = events[:min(len(events), len(value.([]any)))]
				}
				if key != "text" || !isRun {
					losses = append(losses, lostValues(path+"."+key, value, now[key])...)
				}
			}
			return losses
		}
	case []any:
		if now, is := now.([]any); is && len(now) == len(saved) {
			for n := range saved {
				losses = append(losses, lostValues(fmt.Sprintf("%s[%d]", path, n), saved[n], now[n])...)
			}
			return losses
		}
	default:
		if saved == now {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %.300s, and is %.300s", path, fmt.Sprint(saved), fmt.Sprint(now))}
}

func TestAReplyMayOnlyGrow(t *testing.T) {
	saved := []byte(`{"id": 9007199254740993, "roles": ["a"], "events": [{"type": "sent"}]}`)
	for _, c := range []struct{ from, to, want string }{
		{`"id"`, `"new": 1, "id"`, ""},
		{`}]`, `}, {"type": "verified"}]`, ""},
		{`993`, `992`, ".id was 9007199254740993, and is 9007199254740992"},
		{`"id"`, `"ID"`, ".id was"},
		{`"a"`, `"a", "admin"`, ".roles was [a]"},
		{`{"type": "sent"}`, ``, ".events was"},
		{`"sent"`, `"verified"`, ".events[0].type was sent"},
	} {
		wantBreak(t, lostValues("", decoded(t, saved), decoded(t, edited(t, saved, c.from, c.to))), c.want)
	}
}
