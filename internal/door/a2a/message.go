package a2a

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine"
)

const (
	// hold is how long a message that blocks waits for its intent to close or to need a person.
	hold = 2 * time.Minute
	// pulse is how often a quiet stream shows that it lives, and has its grant looked at again.
	pulse = 15 * time.Second
)

var plainID = regexp.MustCompile(`^[!-~]{0,200}$`)

type message struct {
	ID      string `json:"messageId"`
	Context string `json:"contextId"`
	Task    string `json:"taskId"`
	Parts   []struct {
		Text *string        `json:"text"`
		Data jsontext.Value `json:"data"`
	} `json:"parts"`
}

// begin has a message decided, and waits for its task as long as is asked.
func (c *call) begin(ctx context.Context, wait time.Duration) (t engine.Task, err error) {
	var in struct {
		Message       message `json:"message"`
		Configuration struct {
			AtOnce bool            `json:"returnImmediately"`
			Push   *jsontext.Value `json:"taskPushNotificationConfig"`
		} `json:"configuration"`
	}
	if err := c.params(&in); err != nil {
		return t, err
	}
	m := in.Message
	switch {
	case m.ID == "" || len(m.Parts) == 0:
		return t, refuse(invalidParams, "give a message with a messageId and parts")
	case !plainID.MatchString(m.Context):
		return t, refuse(invalidParams, "a contextId has up to 200 visible ASCII characters")
	case in.Configuration.Push != nil:
		return t, errPush
	case in.Configuration.AtOnce:
		wait = 0
	}
	p, err := c.proposal(m)
	if err != nil {
		return t, err
	} else if m.Task == "" {
		return c.BeginTask(ctx, engine.Request{Grant: c.grant, Wait: wait}, m.ID, m.Context, p)
	}
	t, err = c.open(ctx, m.Task)
	switch {
	case err != nil:
	case m.Context != "" && m.Context != t.Context:
		err = refuse(invalidParams, "%s is in another context", t.ID)
	case p.Action != "":
		err = refuse(invalidParams, "a task is one proposal, and cannot be changed; send a new one without taskId")
	}
	return t, err // no words move a task, and least of all do they approve it
}

// proposal is the message's data part. Prose alone is a proposal of no action, which is recorded and refused like any other.
func (c *call) proposal(m message) (p api.Proposal, err error) {
	var prose []string
	var data []jsontext.Value
	for _, part := range m.Parts {
		switch {
		case part.Data != nil:
			data = append(data, part.Data)
		case part.Text != nil:
			prose = append(prose, *part.Text)
		default:
			return p, refuse(noContentType, "this door takes text and data parts, and no files; nothing was decided")
		}
	}
	switch len(data) {
	case 0:
		return api.Proposal{Args: canon.Bytes(strings.Join(prose, "\n"))}, nil
	case 1:
		value, _ := canon.Parse(data[0]) // the whole body has been parsed
		if p, err = c.Proposal(value); err != nil {
			return p, refuse(invalidParams, "the data part must be {action, args, …}: %v", err)
		}
		return p, nil
	}
	return p, refuse(invalidParams, "a message may have one data part, and this has %d; send each in a message of its own", len(data))
}

func (c *call) send(ctx context.Context) (any, error) {
	t, err := c.begin(ctx, hold)
	if err != nil {
		return nil, err
	}
	return canon.Object{"task": c.view(t)}, nil
}

func (c *call) sendStreaming(ctx context.Context) (any, error) {
	t, err := c.begin(ctx, 0)
	if err != nil {
		return nil, err
	}
	return nil, c.stream(ctx, t)
}

func (c *call) subscribe(ctx context.Context) (any, error) {
	id, err := c.named()
	if err != nil {
		return nil, err
	}
	t, err := c.open(ctx, id)
	if err != nil {
		return nil, err
	}
	return nil, c.stream(ctx, t)
}

// stream gives the task, and then each change until it ends. It lasts through an approval, which comes by another way.
func (c *call) stream(ctx context.Context, t engine.Task) error {
	c.writer.Header().Set("Content-Type", "text/event-stream")
	c.streaming = true
	for c.write("result", canon.Object{"task": c.view(t)}); unfinished(t); {
		next, err := c.WaitForTask(ctx, c.grant, t, pulse)
		if err != nil {
			return err
		}
		moved := next.Intent.State != t.Intent.State
		t = next
		if moved {
			now := c.view(t)
			for _, a := range now.Artifacts {
				c.write("result", canon.Object{"artifactUpdate": canon.Object{"taskId": t.ID, "contextId": t.Context, "artifact": a, "lastChunk": true}})
			}
			c.write("result", canon.Object{"statusUpdate": canon.Object{"taskId": t.ID, "contextId": t.Context, "status": now.Status, "metadata": now.Metadata}})
			continue
		}
		select {
		case <-c.Stopped():
			return refuse(internalError, "this server is stopping; the task goes on, so subscribe to it again")
		default:
			c.event(":\n\n")
		}
	}
	return nil
}
