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
		a.fail(api.Unfinished, "the reply breaks off inside its JSON")
	} else if err != nil {
		a.fail(api.Malformed, "the reply cannot be read: %.300v", err)
	}
	return value
}

// event is a reply, or one event of it. Every provider spells an error alike. Its text is not repeated, since it may quote a key.
func (a *assembly) event(value any) canon.Object {
	event, is := value.(canon.Object)
	if !is {
		a.fail(api.Malformed, "an event of the reply is no JSON object")
	} else if event["error"] != nil || event["type"] == "error" {
		a.fail(api.ProviderError, "the provider sent an error in place of the reply, or of its end")
	}
	return event
}

// lastWord follows OpenAI's terminal event, so a stream that is cut inside it has lost nothing.
const lastWord = "[DONE]"

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// events reads the data of server-sent events. The last needs no blank line, since its JSON shows whether it is whole.
func (a *assembly) events(stream string) (all []canon.Object) {
	var data []byte
	for line := range strings.SplitSeq(lineEnds.Replace(stream)+"\n\n", "\n") {
		if more, is := strings.CutPrefix(line, "data:"); is {
			data = append(append(data, more...), '\n')
		} else if line == "" {
			if text := strings.TrimSpace(string(data)); !strings.HasPrefix(lastWord, text) {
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
			a.fail(api.Unfinished, "the stream breaks off before its first event")
		}
	}
	return all
}
