package cli

import (
	"context"
	"errors"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/worker"
)

func (a *app) workerCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "worker",
		Short: "Run a worker, which holds a connector's credentials",
		Long: `Execute the sends, state reads and readbacks of the connectors that have "worker: true". The worker
holds their credentials, so the server does not need them. On the server's machine, the server's
address and public keys are read from the data folder.

SIGINT or SIGTERM waits for calls in progress. A second signal exits immediately.`,
		Example: `  export DOORSILL_TOKEN=$(doorsill workers add payer --connector bank)
  doorsill worker --id payer
  doorsill worker --id payer --server https://doorsill.example.com:7412 --key "$key"
  doorsill worker --id spiffe://example.org/payer --svid-cert svid.pem --svid-key svid.key`,
	}
	var w worker.Worker
	a.configFlag(c)
	nonEmptyFlag(c, &w.ID, "id", "the worker's `name`, as given to doorsill workers add")
	c.Flags().StringSliceVar(&w.Keys, "key", nil, "a public `key` of the server, from doorsill keys list; repeatable")
	names := c.Flags().StringSlice("connector", nil, "the `name` of a connector to serve; repeatable (default: all)")
	c.Flags().IntVar(&w.Concurrency, "concurrency", 8, "the maximum number of concurrent sends, and of reads, per connector")
	a.svidFlags(c)
	requireFlags(c, "id")
	a.logFlags(c)
	return a.setRun(a.serverFlags(c), func(ctx context.Context, _ []string) error {
		if w.Concurrency < 1 || w.Concurrency > 4096 {
			return usageErrorf("--concurrency must be from 1 to 4096")
		}
		r, err := a.loadReleaseAs(true)
		if err != nil {
			return err
		}
		defer r.Close()
		served, err := newOrderExecutor(r, *names)
		if err != nil {
			return err
		}
		return a.withDoor(workerDoor, func(d client.Door) error { return a.runWorker(ctx, w, served, d) })
	})
}

func (a *app) runWorker(ctx context.Context, w worker.Worker, served orderExecutor, d client.Door) (err error) {
	if len(w.Keys) == 0 {
		if w.Keys, err = a.localServerKeys(d.URL); err != nil {
			return err
		}
	}
	flush, err := a.exportSpans(ctx)
	if err != nil {
		return err
	}
	defer flush()
	w.ID, w.Door, w.Log = identity.Principal("workload", w.ID), client.Worker(d), a.logger()
	w.Effect, w.Read = served.execute, served.execute
	ctx, stop := cancelOnSignal(ctx)
	defer stop()
	signal.Ignore(syscall.SIGHUP) // there is nothing to reload, and dying mid-send would leave an intent in doubt
	defer context.AfterFunc(ctx, func() {
		w.Log.Info("stopping after the calls in progress finish; a second signal exits immediately")
	})()
	names := canon.Keys(served)
	a.show(canon.Object{"id": w.ID, "connectors": names, "server": d.URL}, func() {
		a.out.Unwrapped("%s carries %s for %s", w.ID, commaList(names), d.URL)
	})
	group, running := errgroup.WithContext(ctx)
	for name, c := range served { // each has its own concurrency limit, so a slow target cannot starve the others
		one := w
		one.Connectors, one.Concurrency = []string{name}, min(w.Concurrency, c.Limits.Concurrency)
		group.Go(func() error { return one.Run(running) })
	}
	return group.Wait()
}

// localServerKeys returns the data folder's public keys, but only if door is the worker door of that folder's server.
func (a *app) localServerKeys(door string) ([]string, error) {
	address, _ := server.ReadAddress(a.data)
	if keys, err := server.ReadKeys(a.keyFile()); err == nil && address.URLs.Worker == door {
		return keys.Public(), nil
	}
	return nil, withHint(errors.New("there is no public key for "+door),
		"Pass it with --key. `doorsill keys list` prints it on the server's machine.")
}
