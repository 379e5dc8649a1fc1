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

// Serve speaks to one client over two streams, until it closes its own or ctx ends.
func (d *Door) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	// The SDK waits for the calls that it holds, and only the end of the input ends those.
	input, feed := io.Pipe()
	output := &lineWriter{to: out}
	go func() { feed.CloseWithError(sift(bufio.NewReader(in), feed, output)) }()
	defer context.AfterFunc(ctx, func() { _ = feed.Close() })()
	err := d.server.Run(context.WithoutCancel(ctx), &sdk.IOTransport{Reader: input, Writer: output, MaxLineLength: -1})
	if errors.Is(err, io.EOF) || errors.Is(err, sdk.ErrConnectionClosed) {
		return nil
	}
	return err
}

// sift passes on each line that is one message, and refuses any other, at which the SDK would end the session.
func sift(in *bufio.Reader, messages, refusals io.Writer) error {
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

// readLine keeps just enough of a long line to show that it is too long.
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

// lineWriter keeps the lines of several writers apart, and leaves its stream open.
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
