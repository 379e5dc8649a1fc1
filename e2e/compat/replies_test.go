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

// lost lists what a kept reply had and today's has not. Today's may have more
// fields, more events at the end of a timeline, and other words in the text of a run's account.
func lost(path string, kept, now any) (losses []string) {
	switch kept := kept.(type) {
	case map[string]any:
		if now, is := now.(map[string]any); is {
			for key, value := range kept {
				_, isRun := kept["candidates"]
				if events, is := now[key].([]any); is && key == "events" {
					now[key] = events[:min(len(events), len(value.([]any)))]
				}
				if key != "text" || !isRun {
					losses = append(losses, lost(path+"."+key, value, now[key])...)
				}
			}
			return losses
		}
	case []any:
		if now, is := now.([]any); is && len(now) == len(kept) {
			for n := range kept {
				losses = append(losses, lost(fmt.Sprintf("%s[%d]", path, n), kept[n], now[n])...)
			}
			return losses
		}
	default:
		if kept == now {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %.300s, and is %.300s", path, fmt.Sprint(kept), fmt.Sprint(now))}
}

func TestAReplyMayOnlyGrow(t *testing.T) {
	kept := []byte(`{"id": 9007199254740993, "roles": ["a"], "events": [{"type": "sent"}]}`)
	for _, c := range []struct{ from, to, want string }{
		{`"id"`, `"new": 1, "id"`, ""},
		{`}]`, `}, {"type": "verified"}]`, ""},
		{`993`, `992`, ".id was 9007199254740993, and is 9007199254740992"},
		{`"id"`, `"ID"`, ".id was"},
		{`"a"`, `"a", "admin"`, ".roles was [a]"},
		{`{"type": "sent"}`, ``, ".events was"},
		{`"sent"`, `"verified"`, ".events[0].type was sent"},
	} {
		finds(t, lost("", decoded(t, kept), decoded(t, edited(t, kept, c.from, c.to))), c.want)
	}
}
