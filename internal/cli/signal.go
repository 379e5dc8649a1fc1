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

// cancelOnSignal cancels the context on the first SIGINT or SIGTERM, and exits the process on the second.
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

// forcedExitTimeout is the longest that a server runs after a signal. It must stay below the 40s that service managers
// are configured to wait.
const forcedExitTimeout = server.StopTimeout + 3*time.Second

// exitIfStuck exits the process forcedExitTimeout after ctx ends, unless release is called first. An unresponsive
// database or disk could delay shutdown for much longer, and the server recovers safely from a crash.
func exitIfStuck(ctx context.Context, log *slog.Logger) (release func()) {
	released, release := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() {
		select {
		case <-released.Done():
		case <-time.After(forcedExitTimeout):
			log.Error("shutdown took too long; the next start resumes every open intent", "after", forcedExitTimeout)
			os.Exit(int(exitFailed))
		}
	})
	return release
}
