package mcp

import (
	"context"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/doorsill/doorsill/internal/connector"
)

// maxReplies is how many replies may wait for a child to read them. It gets no more.
const maxReplies = 16

// pipe is the line to a child, over its standard streams. Unlike the SDK's own, it
// outlives a banner or a long reply, and knows whether a byte of a call left.
type pipe struct {
	*process
	heard   listener
	turn    chan struct{} // is held while a message is written
	replies chan struct{}
	closed  chan struct{} // once nothing more can be read
	waiting sync.Map      // from the id of a call to the channel for its response
}

func newPipe(of *process, heard listener) *pipe {
	p := &pipe{process: of, heard: heard, turn: make(chan struct{}, 1), replies: make(chan struct{}, maxReplies), closed: make(chan struct{})}
	go func() { p.read(); close(p.closed) }()
	return p
}

func (p *pipe) over() <-chan struct{} { return p.closed }

func (p *pipe) send(ctx context.Context, message jsonrpc.Message) trip {
	request, _ := message.(*jsonrpc.Request)
	if request == nil || !request.IsCall() {
		return p.write(ctx, message)
	}
	answer := make(chan *jsonrpc.Response, 1)
	p.waiting.Store(request.ID, answer)
	defer p.waiting.Delete(request.ID)
	t := p.write(ctx, message)
	if t.err != nil {
		return t
	}
	select {
	case response := <-answer:
		t.take(response)
	case <-ctx.Done():
		t.err = ctx.Err()
	case <-p.closed:
		if t.over = true; len(answer) > 0 {
			t.take(<-answer)
		} else {
			t.err = p.gone()
		}
	}
	return t
}

// write finishes a line that it has begun even if the caller leaves, since nothing could follow half of one.
func (p *pipe) write(ctx context.Context, message jsonrpc.Message) trip {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return trip{err: err}
	}
	select {
	case p.turn <- struct{}{}:
	case <-ctx.Done():
		return trip{err: ctx.Err()}
	}
	if err := connector.Ended(ctx); err != nil {
		<-p.turn
		return trip{err: err}
	}
	written := make(chan trip, 1)
	go func() {
		n, err := p.stdin.Write(append(line, '\n'))
		if <-p.turn; err != nil {
			err = p.gone()
		}
		written <- trip{left: n > 0, over: err != nil, err: err}
	}()
	select {
	case t := <-written:
		return t
	case <-ctx.Done():
		return trip{left: true, err: ctx.Err()}
	}
}

// receive reports whether a call was waiting for the message. It never waits for the child.
func (p *pipe) receive(message jsonrpc.Message) bool {
	switch m := message.(type) {
	case *jsonrpc.Response:
		if answer, is := p.waiting.LoadAndDelete(m.ID); is {
			answer.(chan *jsonrpc.Response) <- m
			return true
		}
	case *jsonrpc.Request:
		if reply := p.heard(m); reply != nil && len(p.replies) < maxReplies {
			p.replies <- struct{}{}
			go func() { p.write(context.Background(), reply); <-p.replies }()
		}
	}
	return false
}
