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
	// blockingWait is how long a blocking message waits for its intent to close or to need a person.
	blockingWait = 2 * time.Minute
	// heartbeat is how often an idle stream sends a keep-alive and has its grant checked again.
	heartbeat = 15 * time.Second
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

// submit proposes a message, and waits for its task for up to wait.
func (c *call) submit(ctx context.Context, wait time.Duration) (t engine.Task, err error) {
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
		return t, rpcErrorf(codeInvalidParams, "give a message with a messageId and parts")
	case !plainID.MatchString(m.Context):
		return t, rpcErrorf(codeInvalidParams, "a contextId has up to 200 visible ASCII characters")
	case in.Configuration.Push != nil:
		return t, errPush
	case in.Configuration.AtOnce:
		wait = 0
	}
	p, err := c.proposal(m)
	if err != nil {
		return t, err
	}
	if m.Task == "" {
		return c.Engine.BeginTask(ctx, engine.Request{Grant: c.grant, Wait: wait}, m.ID, m.Context, p)
	}
	t, err = c.Engine.Task(ctx, c.grant, m.Task)
	switch {
	case err != nil:
	case !unfinished(t):
		err = errEnded(t)
	case m.Context != "" && m.Context != t.Context:
		err = rpcErrorf(codeInvalidParams, "%s is in another context", t.ID)
	case p.Action != "":
		err = rpcErrorf(codeInvalidParams, "a task is one proposal, and cannot be changed; send a new one without taskId")
	}
	return t, err // a follow-up message never changes a task, and cannot approve it
}

// proposal returns the proposal in the message's data part. A message with only text becomes a proposal with no action,
// which is recorded and refused like any other.
func (c *call) proposal(m message) (p api.Proposal, err error) {
	var texts []string
	var data []jsontext.Value
	for _, part := range m.Parts {
		switch {
		case part.Data != nil:
			data = append(data, part.Data)
		case part.Text != nil:
			texts = append(texts, *part.Text)
		default:
			return p, rpcErrorf(codeContentTypeUnsupported, "this door takes text and data parts, and no files; nothing was decided")
		}
	}
	switch len(data) {
	case 0:
		return api.Proposal{Args: canon.Bytes(strings.Join(texts, "\n"))}, nil
	case 1:
		value, _ := canon.Parse(data[0]) // cannot fail, because the whole body has been parsed
		p, err = c.DecodeProposal(value)
		if err != nil {
			return p, rpcErrorf(codeInvalidParams, "the data part must be {action, args, …}: %v", err)
		}
		return p, nil
	}
	return p, rpcErrorf(codeInvalidParams, "a message may have one data part, and this has %d; send each in a message of its own", len(data))
}

func (c *call) send(ctx context.Context) (any, error) {
	t, err := c.submit(ctx, blockingWait)
	if err != nil {
		return nil, err
	}
	return canon.Object{"task": c.view(t)}, nil
}

func (c *call) sendStreaming(ctx context.Context) (any, error) {
	t, err := c.submit(ctx, 0)
	if err != nil {
		return nil, err
	}
	return nil, c.stream(ctx, t)
}

func (c *call) subscribe(ctx context.Context) (any, error) {
	t, err := c.requestedTask(ctx)
	if err != nil {
		return nil, err
	}
	if !unfinished(t) {
		return nil, errEnded(t)
	}
	return nil, c.stream(ctx, t)
}

// stream sends the task, and then each change until it ends. It stays open while the intent awaits approval, which is
// given at the operator door.
func (c *call) stream(ctx context.Context, t engine.Task) error {
	c.writer.Header().Set("Content-Type", "text/event-stream")
	c.streaming = true
	c.write("result", canon.Object{"task": c.view(t)})
	for unfinished(t) {
		next, err := c.Engine.WaitForTask(ctx, c.grant, t, heartbeat)
		if err != nil {
			return err
		}
		changed := next.Intent.State != t.Intent.State
		t = next
		if changed {
			now := c.view(t)
			for _, a := range now.Artifacts {
				update := canon.Object{"taskId": t.ID, "contextId": t.Context, "artifact": a, "lastChunk": true}
				c.write("result", canon.Object{"artifactUpdate": update})
			}
			update := canon.Object{"taskId": t.ID, "contextId": t.Context, "status": now.Status, "metadata": now.Metadata}
			c.write("result", canon.Object{"statusUpdate": update})
			continue
		}
		select {
		case <-c.Engine.Stopped():
			return rpcErrorf(codeInternalError, "this server is stopping; the task continues, so subscribe to it again")
		default:
			c.writeEvent(":\n\n")
		}
	}
	return nil
}
