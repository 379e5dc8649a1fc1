package mcp

import (
	"context"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/doorsill/doorsill/internal/base/deadline"
)

// maxReplies is how many replies may wait for a child to read them. It gets no more.
const maxReplies = 16

// pipe is the line to a child, over its standard streams. Unlike the SDK's own, it
// outlives a banner or a long reply, and knows whether a byte of a call left.
type pipe struct {
	*process
	input   stdinPipe
	heard   listener
	turn    chan struct{} // is held while a message is written
	replies chan struct{}
	closed  chan struct{} // once nothing more can be read
	waiting sync.Map      // from the id of a call to the channel for its response
}

func newPipe(of *process, heard listener) *pipe {
	p := &pipe{process: of, input: stdinPipe{file: of.stdin}, heard: heard, turn: make(chan struct{}, 1), replies: make(chan struct{}, maxReplies), closed: make(chan struct{})}
	go func() { p.read(); close(p.closed) }()
	return p
}

func (p *pipe) over() <-chan struct{} { return p.closed }

func (p *pipe) send(ctx context.Context, message jsonrpc.Message) trip {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return trip{err: err}
	}
	line = append(line, '\n')
	request, _ := message.(*jsonrpc.Request)
	if request == nil || !request.IsCall() {
		return p.write(ctx, line)
	}
	answer := make(chan *jsonrpc.Response, 1)
	p.waiting.Store(request.ID, answer)
	defer p.waiting.Delete(request.ID)
	t := p.write(ctx, line)
	if t.err != nil {
		return t
	}
	select {
	case response := <-answer:
		t.take(response)
	case <-ctx.Done():
		t.left, t.err = !p.input.withdraw(line), ctx.Err()
	case <-p.closed:
		t.over = true
		if len(answer) > 0 {
			t.take(<-answer)
		} else {
			t.err = p.gone()
		}
	}
	return t
}

// write writes one line. It does not outlast ctx by more than grace, even where a write cannot be interrupted.
func (p *pipe) write(ctx context.Context, line []byte) trip {
	select {
	case p.turn <- struct{}{}:
	case <-ctx.Done():
		return trip{err: ctx.Err()}
	}
	written := make(chan trip, 1)
	go p.writeInTurn(ctx, line, written)
	select {
	case t := <-written:
		return t
	case <-ctx.Done():
	}
	select {
	case t := <-written:
		return t
	case <-time.After(grace):
		return trip{left: true, err: ctx.Err()}
	}
}

// writeInTurn never finishes a line after ctx has ended. It takes back what it wrote, or else makes that invalid JSON.
func (p *pipe) writeInTurn(ctx context.Context, line []byte, written chan<- trip) {
	n, err := p.input.write(ctx, line)
	if err != nil && deadline.Err(ctx) == nil {
		<-p.turn
		written <- trip{left: n > 0, over: true, err: p.gone()}
		return
	}
	defer func() { <-p.turn }()
	switch {
	case err == nil:
		written <- trip{left: true}
	case n == 0 || p.input.withdraw(line[:n]):
		written <- trip{err: err}
	default:
		written <- trip{left: true, err: err}
		_, _ = p.input.write(context.Background(), []byte("!\n"))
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
			go func() { p.send(context.Background(), reply); <-p.replies }()
		}
	}
	return false
}
