package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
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
