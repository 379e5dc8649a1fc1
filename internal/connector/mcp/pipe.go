package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	chunk = 64 << 10
	// maxNoise is how many lines, or KiB, a second are taken from a child that
	// answer nothing. One that prints more is made to wait.
	maxNoise = 20_000
	// maxLogged is how many of them a second are logged.
	maxLogged = 50
)

// pipe is the protocol on a child's standard streams. Unlike the SDK's own, it
// outlives a banner or a long reply, and knows whether a byte of a call left.
type pipe struct {
	*process
	lines *bufio.Reader
	turn  chan struct{}
}

func (p *pipe) Connect(context.Context) (sdk.Connection, error) { return p, nil }
func (p *pipe) SessionID() string                               { return "" }

func (p *pipe) Close() error {
	closeAll(p.stdin, p.stdout)
	return nil
}

func (p *pipe) Write(ctx context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := ended(ctx); err != nil {
		return err
	}
	deadline, _ := ctx.Deadline()
	_ = p.stdin.SetWriteDeadline(deadline)
	n, err := p.stdin.Write(append(line, '\n'))
	if n > 0 {
		tripOf(ctx).left.Store(true)
	}
	if err == nil {
		return nil
	}
	closeAll(p.stdin) // nothing can follow half a line
	if ended(ctx) != nil {
		p.group.kill()
		return gone{"the server has stopped reading"}
	}
	return p.gone()
}

func (p *pipe) Read(context.Context) (jsonrpc.Message, error) {
	for {
		line, tail, err := p.readLine()
		if err != nil {
			return nil, p.gone()
		}
		if tail != nil {
			if id := idOf(line, tail); id.IsValid() {
				return &jsonrpc.Response{ID: id, Error: errTooLong}, nil
			}
			continue
		}
		message, err := jsonrpc.DecodeMessage(line)
		if err != nil {
			p.printed("stdout", line)
			continue
		}
		if _, answers := message.(*jsonrpc.Response); !answers {
			p.pace(len(line))
		}
		return message, nil
	}
}

// readLine gives a line or, of one that is too long, its start and its end.
func (p *pipe) readLine() (line, tail []byte, err error) {
	const kept = 100
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		if part, err = p.lines.ReadSlice('\n'); tail == nil {
			line = append(line, part...)
		} else {
			p.pace(len(part) / 8) // most often this is an honest reply, whose end is worth reaching soon
		}
		if tail != nil || len(line) > p.maxReply {
			tail = append(tail[max(len(tail)-kept, 0):], part...)
			line = bytes.Clone(line[:min(len(line), kept)])
		}
	}
	return line, tail, err
}

var (
	idFirst = regexp.MustCompile(`^\{\s*(?:"jsonrpc":\s*"2\.0",\s*)?"id":\s*(\d{1,15})\s*,\s*(?:"jsonrpc":\s*"2\.0",\s*)?"(?:result|error)"`)
	idLast  = regexp.MustCompile(`"id":\s*(\d{1,15})\s*(?:,\s*"jsonrpc":\s*"2\.0"\s*)?\}\s*$`)
)

// idOf finds which call a reply that is too long belongs to, so that this need not wait for its deadline.
func idOf(head, tail []byte) (id jsonrpc.ID) {
	match := idFirst.FindSubmatch(head)
	if match == nil {
		match = idLast.FindSubmatch(tail)
	}
	if match != nil {
		number, _ := strconv.ParseFloat(string(match[1]), 64)
		id, _ = jsonrpc.MakeID(number)
	}
	return id
}

func (p *process) pace(size int) {
	time.Sleep(p.noise.ReserveN(time.Now(), min(1+size>>10, maxNoise)).Delay())
}

func (p *process) printed(stream string, line []byte) {
	if text := bytes.TrimSpace(line); len(text) > 0 && p.logged.Allow() {
		p.log.Info("the MCP server printed", stream, fmt.Sprintf("%.2000s", p.redactor.Text(string(text))))
	}
	p.pace(len(line))
}
