package mcp

import (
	"context"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/doorsill/doorsill/internal/base/deadline"
)

// maxReplies is how many of our replies may be waiting for a child to read them. Further replies are dropped.
const maxReplies = 16

// stdioTransport talks to a child over its standard streams. Unlike the SDK's transport, it survives a banner or an
// oversized reply, and knows whether any byte of a call was sent.
type stdioTransport struct {
	*process
	input     stdinPipe
	onRequest requestHandler
	writeLock chan struct{} // held while a message is written
	replies   chan struct{} // a semaphore for maxReplies
	closed    chan struct{} // closed once nothing more can be read
	waiting   sync.Map      // maps a call's id to the channel for its response
}

func newStdioTransport(proc *process, onRequest requestHandler) *stdioTransport {
	p := &stdioTransport{
		process:   proc,
		input:     stdinPipe{file: proc.stdin},
		onRequest: onRequest,
		writeLock: make(chan struct{}, 1),
		replies:   make(chan struct{}, maxReplies),
		closed:    make(chan struct{}),
	}
	go func() {
		defer close(p.closed)
		p.read()
	}()
	return p
}

func (p *stdioTransport) done() <-chan struct{} { return p.closed }

func (p *stdioTransport) send(ctx context.Context, message jsonrpc.Message) rpcResult {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return rpcResult{err: err}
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
		t.setResponse(response)
	case <-ctx.Done():
		withdrawn := p.input.withdraw(line)
		t.sent, t.err = !withdrawn, ctx.Err()
	case <-p.closed:
		t.sessionLost = true
		if len(answer) > 0 {
			t.setResponse(<-answer)
		} else {
			t.err = p.exitError()
		}
	}
	return t
}

// write writes one line. It returns at most gracePeriod after ctx ends, even on systems where a write cannot be
// interrupted.
func (p *stdioTransport) write(ctx context.Context, line []byte) rpcResult {
	select {
	case p.writeLock <- struct{}{}:
	case <-ctx.Done():
		return rpcResult{err: ctx.Err()}
	}
	written := make(chan rpcResult, 1)
	go p.writeAndUnlock(ctx, line, written)
	select {
	case t := <-written:
		return t
	case <-ctx.Done():
	}
	select {
	case t := <-written:
		return t
	case <-time.After(gracePeriod):
		return rpcResult{sent: true, err: ctx.Err()}
	}
}

// writeAndUnlock writes a line, sends the result to written, and releases writeLock. It never completes a line after
// ctx has ended: it withdraws what it wrote, or else ends the line so that it is invalid JSON.
func (p *stdioTransport) writeAndUnlock(ctx context.Context, line []byte, written chan<- rpcResult) {
	n, err := p.input.write(ctx, line)
	if err != nil && deadline.Err(ctx) == nil {
		<-p.writeLock
		written <- rpcResult{sent: n > 0, sessionLost: true, err: p.exitError()}
		return
	}
	defer func() { <-p.writeLock }()
	if err == nil {
		written <- rpcResult{sent: true}
		return
	}
	withdrawn := n == 0 || p.input.withdraw(line[:n])
	written <- rpcResult{sent: !withdrawn, err: err}
	if !withdrawn {
		_, _ = p.input.write(context.Background(), []byte("!\n"))
	}
}

// receive handles a message from the child, and reports whether a call was waiting for it. It never blocks on the
// child.
func (p *stdioTransport) receive(message jsonrpc.Message) bool {
	switch m := message.(type) {
	case *jsonrpc.Response:
		answer, awaited := p.waiting.LoadAndDelete(m.ID)
		if awaited {
			answer.(chan *jsonrpc.Response) <- m
			return true
		}
	case *jsonrpc.Request:
		reply := p.onRequest(m)
		if reply != nil && len(p.replies) < maxReplies {
			p.replies <- struct{}{}
			go func() {
				p.send(context.Background(), reply)
				<-p.replies
			}()
		}
	}
	return false
}
