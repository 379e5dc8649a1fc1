package mcp

import (
	"context"
	"errors"
	"io"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Serve speaks to one client over two streams, until it closes its own or ctx ends.
func (d *Door) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	// The SDK waits for the calls that it holds, and only the end of the input ends those.
	input, feed := io.Pipe()
	go func() {
		_, err := io.Copy(feed, in)
		feed.CloseWithError(err)
	}()
	defer context.AfterFunc(ctx, func() { _ = feed.Close() })()
	err := d.server.Run(context.WithoutCancel(ctx), &sdk.IOTransport{Reader: input, Writer: unclosed{out}})
	if errors.Is(err, io.EOF) || errors.Is(err, sdk.ErrConnectionClosed) {
		return nil
	}
	return err
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }
