package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/doorsill/doorsill/internal/base/version"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/local/toolset"
	"github.com/doorsill/doorsill/internal/server"
)

// ballast is the size of an allocation that makes garbage collection less frequent. The heap is so small that it would
// otherwise run every few dozen effects. The allocation is never touched, so it uses no physical memory.
const ballast = 24 << 20

func (a *app) serveCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "serve",
		Short: "Run the server for a doorsill.yaml",
		Long: `Run the server. It listens on three addresses, called doors: one each for agents, workers and
operators. The first start creates the data folder and writes admin.token in it.

SIGHUP reloads the release, the TLS certificate and the signing keys. If the new release is invalid,
the old one stays active. After "doorsill release activate", the file no longer replaces the active
release and does not need to exist. With replicas, a file that is older than the active release does
not replace it either.

SIGINT or SIGTERM waits up to 35s for sends in progress, and the process exits within 40s. A second
signal exits immediately. The next start resumes every open intent.`,
		Example: `  doorsill serve
  doorsill serve --agent-addr :7411 --tls-cert cert.pem --tls-key key.pem`,
	}
	config := server.Config{UpgradeFile: toolset.Upgrade}
	a.configFlag(c)
	a.databaseFlags(c)
	a.signingKeyFlag(c)
	a.jsonFlag(c)
	listenFlags(c, &config.Listen)
	c.Flags().StringVar(&config.TLSCert, "tls-cert", "", "a PEM `file` with a certificate, to serve HTTPS on all doors")
	c.Flags().StringVar(&config.TLSKey, "tls-key", "", "a PEM `file` with the certificate's private key")
	c.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	c.Flags().IntVar(&config.Rate, "rate", server.DefaultRate, "the rate limit for each credential, in requests per second")
	addressFlag(c, &config.Listen.Metrics, "metrics-addr",
		"an address that serves Prometheus /metrics without a token")
	holdFlag(c, &config.Hold)
	a.logFlags(c)
	return a.setRun(c, func(ctx context.Context, _ []string) error {
		if config.Rate < 1 {
			return usageErrorf("--rate must be 1 or more")
		}
		config.Release, config.Data, config.Environ, config.Version = a.config, a.data, a.Environ, version.String()
		config.Database, config.SigningKey, config.Log = a.databaseURL(), a.signingKey, a.logger()
		return a.runServer(ctx, config)
	})
}

func listenFlags(c *cobra.Command, listen *server.Doors) {
	listen.Agent, listen.Worker, listen.Operator = "127.0.0.1:7411", "127.0.0.1:7412", "127.0.0.1:7413"
	addressFlag(c, &listen.Agent, "agent-addr", "the address for agents; port 0 picks a free port")
	addressFlag(c, &listen.Worker, "worker-addr", "the address for workers")
	addressFlag(c, &listen.Operator, "operator-addr", "the address for operators and the console")
}

func (a *app) runServer(ctx context.Context, config server.Config) error {
	ctx, stop := cancelOnSignal(ctx)
	defer stop()
	defer exitIfStuck(ctx, config.Log)()
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP) // before starting, or an early SIGHUP would kill the process
	defer signal.Stop(reloads)
	flush, err := a.exportSpans(ctx)
	if err != nil {
		return err
	}
	defer flush()
	server.SetSoftMemoryLimit()
	s, err := server.Start(ctx, config)
	if missing, ok := errors.AsType[*fs.PathError](err); ok && missing.Path == config.Release {
		return cmp.Or(a.checkConfigExists(), err)
	} else if err != nil {
		return err
	}
	defer runtime.KeepAlive(make([]byte, ballast))
	a.show(struct {
		server.Doors
		Console string `json:"console"`
	}{s.URLs, s.ConsoleURL()}, func() {
		a.out.Unwrapped("agent door     %s", s.URLs.Agent)
		a.out.Unwrapped("worker door    %s", s.URLs.Worker)
		a.out.Unwrapped("operator door  %s", s.URLs.Operator)
		a.out.Unwrapped("console        %s (doorsill console signs you in)", s.ConsoleURL())
		if s.URLs.Metrics != "" {
			a.out.Unwrapped("metrics        %s/metrics", s.URLs.Metrics)
		}
		a.out.Unwrapped("admin token    in %s", filepath.Join(config.Data, server.AdminTokenFile))
	})
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		config.Log.Warn("cannot notify systemd that the server is ready", "error", err)
	}
	for ctx.Err() == nil {
		select {
		case <-reloads:
			a.reload(ctx, s, config.Log)
		case <-ctx.Done():
		}
	}
	config.Log.Info("stopping after the sends in progress finish; a second signal exits immediately")
	stopCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), server.StopTimeout)
	defer cancel()
	return s.Stop(stopCtx)
}

func (a *app) reload(ctx context.Context, s *server.Server, log *slog.Logger) {
	digest, err := s.Reload(ctx)
	if err == nil {
		log.Info("reloaded", "release", digest)
		return
	}
	if faults, ok := errors.AsType[yamlfile.Diagnostics](err); ok {
		a.showDiagnostics(faults)
		err = errors.New("the new release is invalid")
	}
	log.Error("not reloaded; the old release stays", "release", digest, "error", err)
}
