package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	chunkSize = 64 << 10
	// maxOutputRate limits a child's output that answers no call, in lines or KiB per second. A child that prints more
	// blocks on its pipe.
	maxOutputRate = 20_000
	// maxLogRate is how many such lines are logged per second.
	maxLogRate = 50
)

// read processes the child's stdout, line by line, until it ends.
func (p *stdioTransport) read() {
	lines := bufio.NewReaderSize(p.stdout, chunkSize)
	for {
		var line []byte
		err := bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) && len(line) <= p.maxReply {
			var part []byte
			part, err = lines.ReadSlice('\n')
			line = append(line, part...)
		}
		if len(line) > p.maxReply {
			err = p.skipLongLine(lines, line, err)
		} else {
			p.handleLine(line)
		}
		if err != nil {
			return
		}
	}
}

func (p *stdioTransport) handleLine(line []byte) {
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil {
		p.logOutput("stdout", line)
		return
	}
	awaited := p.receive(message)
	if !awaited {
		p.throttle(len(line))
	}
}

var (
	idFirst = regexp.MustCompile(`^\{\s*(?:"jsonrpc":\s*"2\.0",\s*)?(?:"id":\s*(\d{1,15})\s*,\s*)?(?:"jsonrpc":\s*"2\.0",\s*)?"(?:result|error)"`)
	idLast  = regexp.MustCompile(`[,\s]"id":\s*(\d{1,15})\s*(?:,\s*"jsonrpc":\s*"2\.0"\s*)?\}\s*$`)
)

// skipLongLine discards a line that is over max_reply. If the line is a reply, its start or its end has the id of the
// call, which then fails at once instead of waiting for its deadline.
func (p *stdioTransport) skipLongLine(lines *bufio.Reader, start []byte, err error) error {
	const kept = 100
	last := func(b []byte) []byte { return bytes.Clone(b[max(len(b)-kept, 0):]) }
	head, tail := idFirst.FindStringSubmatch(string(start[:min(len(start), kept)])), last(start)
	p.failTooLong(head)
	p.logOutput("stdout", []byte("(a line that is longer than max_reply)"))
	// This is usually a legitimate reply, so throttle it less than other output.
	p.throttle(len(start) / 8)
	for errors.Is(err, bufio.ErrBufferFull) {
		var part []byte
		part, err = lines.ReadSlice('\n')
		tail = last(append(tail, last(part)...))
		p.throttle(chunkSize / 8)
	}
	if head != nil && head[1] == "" {
		p.failTooLong(idLast.FindStringSubmatch(string(tail)))
	}
	return err
}

// failTooLong fails the call whose id is in a match of idFirst or idLast.
func (p *stdioTransport) failTooLong(match []string) {
	if match != nil && match[1] != "" {
		number, _ := strconv.ParseFloat(match[1], 64)
		id, _ := jsonrpc.MakeID(number)
		p.receive(&jsonrpc.Response{ID: id, Error: errTooLong})
	}
}

// logStderr logs the child's stderr. It logs only the start of a long line, because a later chunk could begin in the
// middle of a secret, which would then not be redacted.
func (p *process) logStderr(stderr *os.File) {
	defer closeAll(stderr)
	for lines := bufio.NewReaderSize(stderr, chunkSize); ; {
		line, err := lines.ReadSlice('\n')
		p.logOutput("stderr", line)
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
			p.throttle(chunkSize)
		}
		if err != nil {
			return
		}
	}
}

// throttle sleeps for long enough to keep the child's output under maxOutputRate.
func (p *process) throttle(size int) {
	time.Sleep(p.outputLimiter.ReserveN(time.Now(), min(1+size>>10, maxOutputRate)).Delay())
}

func (p *process) logOutput(stream string, line []byte) {
	text := bytes.TrimSpace(line)
	allowed := len(text) > 0 && p.logLimiter.Allow()
	if allowed {
		p.log.Info("the MCP server printed", stream, fmt.Sprintf("%.2000s", p.redactor.Text(string(text))))
	}
	p.throttle(len(line))
}
