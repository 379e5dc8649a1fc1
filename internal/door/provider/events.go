package provider

import (
	"errors"
	"io"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

func (a *assembly) parse(text []byte) any {
	value, err := canon.Parse(text)
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		a.fail(api.Unfinished, "the reply ends in the middle of its JSON")
	} else if err != nil {
		a.fail(api.Malformed, "the reply cannot be read: %.300v", err)
	}
	return value
}

// event checks that a reply, or one event of a stream, is an object and not an error. All providers report errors in
// the same form. The error's text is not repeated, because it may quote an API key.
func (a *assembly) event(value any) canon.Object {
	event, is := value.(canon.Object)
	if !is {
		a.fail(api.Malformed, "an event of the reply is not a JSON object")
	} else if event["error"] != nil || event["type"] == "error" {
		a.fail(api.ProviderError, "the provider sent an error instead of a complete reply")
	}
	return event
}

// doneMarker follows OpenAI's final event, so a stream that is cut off inside it has lost nothing.
const doneMarker = "[DONE]"

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// events parses the data of server-sent events. The last event needs no blank line after it, because its JSON shows
// whether it is complete.
func (a *assembly) events(stream string) (all []canon.Object) {
	var data []byte
	for line := range strings.SplitSeq(lineEnds.Replace(stream)+"\n\n", "\n") {
		if more, is := strings.CutPrefix(line, "data:"); is {
			data = append(append(data, more...), '\n')
		} else if line == "" {
			if text := strings.TrimSpace(string(data)); !strings.HasPrefix(doneMarker, text) {
				all = append(all, a.event(a.parse([]byte(text))))
			}
			data = nil
			if a.failure != nil {
				break
			}
		}
	}
	for _, opening := range []string{"data:", "event:", ":"} {
		if all == nil && (strings.HasPrefix(stream, opening) || strings.HasPrefix(opening, stream)) {
			a.fail(api.Unfinished, "the stream ends before its first event")
		}
	}
	return all
}
