// Package connectortest has the suite that defines a connector, and a wire that loses replies.
package connectortest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/testkit/losstest"
)

// Secret is env.SECRET in a subject's settings.
const Secret = "s3cret-of-the-target"

// Subject is a kind of connector with a new target, which keeps its own ledger and does not dedupe. Requests are JSON, as rendered.
type Subject struct {
	Kind *connector.Kind
	// Settings is YAML on one line, in which ADDR stands for the way to Addr. It allows a reply well under 1 MB.
	Settings string
	// Addr is the target's host:port, or empty if no wire leads to it.
	Addr string
	// Effect adds one to the ledger. Commit is on the wire when it can no longer be called back.
	Effect, Commit string
	Ledger         func() int
	// BeforeCommit is in the last thing that the effect sends before Commit, if it sends any.
	BeforeCommit string
	// Slow does not end by itself. Begun returns once the target is at work on it, and Ended once it has left off.
	Slow         string
	Begun, Ended func()
	// Flood has an answer of over 1 MB, and Echo one with the [Secret] in it, if the target takes one.
	Flood, Echo string
}

type trial struct {
	Subject
	*testing.T
	wire      *Wire
	connector *Connector
}

// Run holds a kind to what [connector.Connector] promises.
func Run(t *testing.T, start func(*testing.T) Subject) {
	for name, check := range map[string]func(trial){
		"one call is one effect": trial.once, "send boundary": trial.boundary, "lost reply": trial.lostReply, "lost packets": trial.lostPackets,
		"interruption": trial.interruption, "bounded output": trial.bounded, "secrets": trial.secrets,
	} {
		t.Run(name, func(t *testing.T) {
			c := trial{Subject: start(t), T: t}
			if c.Addr != "" {
				c.wire = Relay(t, c.Addr)
				c.Settings = strings.ReplaceAll(c.Settings, "ADDR", c.wire.Addr)
			}
			c.connector = Open(t, c.Kind, c.Settings)
			check(c)
		})
	}
}

// Open makes a connector as a release would.
func Open(t testing.TB, kind *connector.Kind, settings string) *Connector {
	t.Helper()
	text := fmt.Appendf(nil, "version: 1\nconnectors: {subject: {%s: %s}}", kind.Name, settings)
	r, err := release.Parse(filepath.Join(t.TempDir(), "doorsill.yaml"), text, release.Options{Kinds: []*connector.Kind{kind}, Environ: []string{"SECRET=" + Secret, "PATH=" + os.Getenv("PATH")}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return &Connector{r.Connectors["subject"]}
}

// Connector is a release's connector, with a method that calls it as the server does.
type Connector struct{ *release.Connector }

// Do is [outbound.Do].
func (c *Connector) Do(ctx context.Context, request canon.Object) connector.Outcome {
	return outbound.Do(ctx, c.Connector, request)
}

// Request reads one from JSON.
func Request(text string) canon.Object { return canon.Value(json.RawMessage(text)).(canon.Object) }

func (c trial) effect(ctx context.Context, delivery connector.Delivery, ledger int) {
	c.Helper()
	o := c.connector.Do(ctx, Request(c.Effect))
	if got := c.Ledger(); o.Delivery != delivery || got != ledger || delivery == connector.Answered && o.Result["ok"] != true {
		c.Fatalf("got %+v with %d in the ledger, want %s with %d", o, got, delivery, ledger)
	}
	if c.wire != nil && strings.Contains(o.Detail, c.wire.Addr) {
		c.Errorf("agents are shown the address: %s", o.Detail)
	}
}

func (c trial) once() { c.effect(c.Context(), connector.Answered, 1) }

func (c trial) boundary() {
	ended, cancel := context.WithCancel(c.Context())
	cancel()
	c.effect(ended, connector.NotSent, 0)
	if c.wire != nil {
		c.wire.Close()
		c.effect(c.Context(), connector.NotSent, 0)
	}
}

// lostReply is on a warm connection, where libraries most like to send again.
func (c trial) lostReply() {
	if c.wire == nil {
		c.Skip("no wire leads to the target")
	}
	c.connector.Do(c.Context(), Request(c.Echo))
	c.wire.CutAfter(c.Commit)
	c.effect(c.Context(), connector.Unanswered, 1)
}

// lostPackets gives a call up while the operating system is still retransmitting it.
func (c trial) lostPackets() {
	losstest.NeedLinux(c)
	if c.wire == nil || c.connector.MinSettle > 0 {
		c.Skip("the connector has no socket of its own")
	}
	c.connector.Do(c.Context(), Request(c.Echo))
	network := c.wire.listener
	network.Drop(c.BeforeCommit == "")
	if c.BeforeCommit != "" {
		c.wire.dropMark.Store(&c.BeforeCommit)
	}
	ctx, cancel := context.WithCancel(c.Context())
	outcome := make(chan connector.Outcome, 1)
	go func() { outcome <- c.connector.Do(ctx, Request(c.Effect)) }()
	network.AwaitRetransmission(c)
	cancel()
	if o := <-outcome; o.Delivery != connector.Unanswered {
		c.Errorf("a call that may have arrived gave %+v", o)
	}
	network.Drop(false)
	network.AwaitNothingInFlight(c)
	c.once()
}

func (c trial) interruption() {
	ctx, cancel := context.WithCancel(c.Context())
	outcome := make(chan connector.Outcome)
	go func() { outcome <- c.connector.Do(ctx, Request(c.Slow)) }()
	c.Begun()
	cancel()
	if o := <-outcome; o.Result["ok"] == true || o.Partial && o.Delivery != connector.Unanswered {
		c.Errorf("an interrupted call gave %+v", o)
	}
	c.Ended()
	c.once()
}

func (c trial) bounded() {
	o := c.connector.Do(c.Context(), Request(c.Flood))
	if size := len(canon.Encode(o.Result)); size > 1e6 || o.Result["ok"] == true || o.Delivery == connector.NotSent {
		c.Errorf("got %s (%s) with %d bytes, and ok is %v", o.Delivery, o.Detail, size, o.Result["ok"])
	}
	c.once()
}

func (c trial) secrets() {
	if c.Echo == "" {
		c.Skip("the target takes no credential")
	}
	o := c.connector.Do(c.Context(), Request(c.Echo))
	if !strings.Contains(fmt.Sprint(o.Result), Secret) {
		c.Errorf("the result is not the real answer: %v", o.Result)
	}
	o = o.Redacted()
	if all := fmt.Sprint(o.Detail, o.Result, c.connector.Address); strings.Contains(all, Secret) || !strings.Contains(fmt.Sprint(o.Result), redact.Mark) {
		c.Errorf("the secret is shown, or was never echoed: %s", all)
	}
}
