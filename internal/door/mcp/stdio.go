package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxLine = sdk.DefaultMaxLineLength

// Serve serves one client over a pair of streams, until the client closes its stream or ctx ends.
func (d *Door) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	// Read through a pipe that can be closed. The SDK waits for calls in progress, and cancels them only when its input
	// ends.
	input, feed := io.Pipe()
	output := &lineWriter{to: out}
	go func() { feed.CloseWithError(filterLines(bufio.NewReader(in), feed, output)) }()
	stop := context.AfterFunc(ctx, func() { _ = feed.Close() })
	defer stop()
	err := d.server.Run(context.WithoutCancel(ctx), &sdk.IOTransport{Reader: input, Writer: output, MaxLineLength: -1})
	if errors.Is(err, io.EOF) || errors.Is(err, sdk.ErrConnectionClosed) {
		return nil
	}
	return err
}

// filterLines forwards each line that is one JSON-RPC message, and answers any other line with an error. The SDK would
// end the session on such a line.
func filterLines(in *bufio.Reader, messages, refusals io.Writer) error {
	refuse := func(code int, why string) error {
		_, err := fmt.Fprintf(refusals, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`+"\n", code, why)
		return err
	}
	for {
		whole, err := readLine(in)
		switch line := bytes.TrimSpace(whole); {
		case err != nil:
		case len(whole) > maxLine:
			err = refuse(jsonrpc.CodeInvalidRequest, fmt.Sprintf("a line may have at most %d bytes", maxLine))
		case len(line) == 0:
		case !json.Valid(line):
			err = refuse(jsonrpc.CodeParseError, "a line is not JSON")
		case !isMessage(line):
			err = refuse(jsonrpc.CodeInvalidRequest, "a line must be one JSON-RPC message")
		default:
			_, err = messages.Write(append(line, '\n'))
		}
		if err != nil {
			return err
		}
	}
}

// readLine reads one line. Of a line that exceeds maxLine, it keeps only enough to show that.
func readLine(in *bufio.Reader) (line []byte, err error) {
	for more := true; more && err == nil; {
		var part []byte
		part, more, err = in.ReadLine()
		if len(line) <= maxLine {
			line = append(line, part...)
		}
	}
	return line, err
}

func isMessage(line []byte) bool {
	_, err := jsonrpc.DecodeMessage(line)
	return err == nil
}

// lineWriter serialises writes, so that lines do not interleave. Its Close leaves the stream open.
type lineWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lineWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(line)
}

func (*lineWriter) Close() error { return nil }
