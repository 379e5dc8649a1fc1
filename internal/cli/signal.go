package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/doorsill/doorsill/internal/server"
)

// cancelOnSignal ends a context at the first signal, and the process at the second.
func cancelOnSignal(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		if _, again := <-signals; again {
			os.Exit(int(exitFailed))
		}
	}()
	return ctx, func() { signal.Stop(signals); close(signals) }
}

// forcedExitTimeout is the time from a signal to the end of a server's process. Service managers are told to wait 40s.
const forcedExitTimeout = server.StopTimeout + 3*time.Second

// exitIfStuck ends the process forcedExitTimeout after ctx has ended, unless release has been called. A
// database or disk that does not answer could delay a stop for much longer, and a crash is safe.
func exitIfStuck(ctx context.Context, log *slog.Logger) (release func()) {
	released, release := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() {
		select {
		case <-released.Done():
		case <-time.After(forcedExitTimeout):
			log.Error("the stop took too long; the next start picks up every open intent", "after", forcedExitTimeout)
			os.Exit(int(exitFailed))
		}
	})
	return release
}
