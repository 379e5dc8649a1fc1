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
	chunk = 64 << 10
	// maxNoise is how many lines, or KiB, a second are taken from a child that
	// answer nothing. One that prints more is made to wait.
	maxNoise = 20_000
	// maxLogged is how many of them a second are logged.
	maxLogged = 50
)

// read takes all that a child prints on stdout, until that ends.
func (p *pipe) read() {
	for lines, err := bufio.NewReaderSize(p.stdout, chunk), error(nil); err == nil; {
		var line []byte
		for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull) && len(line) <= p.maxReply; {
			var part []byte
			part, err = lines.ReadSlice('\n')
			line = append(line, part...)
		}
		if len(line) > p.maxReply {
			err = p.skip(lines, line, err)
		} else if message, junk := jsonrpc.DecodeMessage(line); junk != nil {
			p.printed("stdout", line)
		} else if !p.receive(message) {
			p.pace(len(line))
		}
	}
}

var (
	idFirst = regexp.MustCompile(`^\{\s*(?:"jsonrpc":\s*"2\.0",\s*)?(?:"id":\s*(\d{1,15})\s*,\s*)?(?:"jsonrpc":\s*"2\.0",\s*)?"(?:result|error)"`)
	idLast  = regexp.MustCompile(`[,\s]"id":\s*(\d{1,15})\s*(?:,\s*"jsonrpc":\s*"2\.0"\s*)?\}\s*$`)
)

// skip reads to the end of a line that is too long. If that is a reply, its
// start or its end says to which call, which then need not wait for its deadline.
func (p *pipe) skip(lines *bufio.Reader, start []byte, err error) error {
	const kept = 100
	last := func(b []byte) []byte { return bytes.Clone(b[max(len(b)-kept, 0):]) }
	head, tail := idFirst.FindStringSubmatch(string(start[:min(len(start), kept)])), last(start)
	p.fail(head)
	p.printed("stdout", []byte("(a line that is longer than max_reply)"))
	// Most often this is an honest reply, whose end is worth reaching soon.
	for p.pace(len(start) / 8); errors.Is(err, bufio.ErrBufferFull); p.pace(chunk / 8) {
		var part []byte
		part, err = lines.ReadSlice('\n')
		tail = last(append(tail, last(part)...))
	}
	if head != nil && head[1] == "" {
		p.fail(idLast.FindStringSubmatch(string(tail)))
	}
	return err
}

func (p *pipe) fail(match []string) {
	if match != nil && match[1] != "" {
		number, _ := strconv.ParseFloat(match[1], 64)
		id, _ := jsonrpc.MakeID(number)
		p.receive(&jsonrpc.Response{ID: id, Error: errTooLong})
	}
}

// relay logs only the start of a long line, since a later part might start in the middle of a secret.
func (p *process) relay(stderr *os.File) {
	defer closeAll(stderr)
	for lines := bufio.NewReaderSize(stderr, chunk); ; {
		line, err := lines.ReadSlice('\n')
		for p.printed("stderr", line); errors.Is(err, bufio.ErrBufferFull); p.pace(chunk) {
			_, err = lines.ReadSlice('\n')
		}
		if err != nil {
			return
		}
	}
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
