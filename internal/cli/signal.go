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

// untilSignal ends a context at the first signal, and the process at the second.
func untilSignal(ctx context.Context) (_ context.Context, release func()) {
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

// exitWithin is the time from a signal to the end of a server's process. Service managers are told to wait 40s.
const exitWithin = server.StopWithin + 3*time.Second

// exitIfStuck ends the process exitWithin after ctx has ended, unless release has been called. A
// database or disk that does not answer could delay a stop for much longer, and a crash is safe.
func exitIfStuck(ctx context.Context, log *slog.Logger) (release func()) {
	released, release := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() {
		select {
		case <-released.Done():
		case <-time.After(exitWithin):
			log.Error("the stop took too long; the next start picks up every open intent", "after", exitWithin)
			os.Exit(int(exitFailed))
		}
	})
	return release
}
