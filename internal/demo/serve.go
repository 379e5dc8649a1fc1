package demo

import (
	"context"
	"io"

	"github.com/doorsill/doorsill/examples/treasury"
	"github.com/doorsill/doorsill/internal/server"
)

// Serve plays, then stays up until ctx ends. Data is a new or empty folder, or
// empty text for a temporary one.
func Serve(ctx context.Context, out io.Writer, data string, listen server.Doors) error {
	return withStage(ctx, data, listen, func(s *stage) error {
		if err := s.play(ctx, out, stories); err != nil {
			return err
		}
		if err := s.start(ctx, treasury.Release); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	})
}
