// Package connectortest tests a kind of connector against the contract of [connector.Connector]. Start with [Run]. It
// also has [Wire], a TCP relay that can lose a reply.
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

// Secret is the value of env.SECRET in a subject's settings.
const Secret = "s3cret-of-the-target"

// Subject is a kind of connector, together with a fresh target that counts its effects and does not deduplicate them.
// Requests are given as rendered JSON.
type Subject struct {
	Kind *connector.Kind
	// Settings is one line of YAML. The suite replaces ADDR in it with the address of a relay to Addr. It must limit
	// replies to well under 1 MB.
	Settings string
	// Addr is the target's host:port, or empty if the target is not reached over TCP.
	Addr string
	// Effect is a request that adds one to the count that Ledger returns. Commit is text in the message that makes the
	// effect irrevocable.
	Effect, Commit string
	Ledger         func() int
	// BeforeCommit is text in the last message that Effect sends before Commit, if there is one.
	BeforeCommit string
	// Slow is a request that never finishes. Begun returns once the target is working on it, and Ended once it has
	// stopped.
	Slow         string
	Begun, Ended func()
	// Flood is a request whose answer is over 1 MB. Echo is one whose answer contains [Secret], or is empty if the
	// target takes no credential.
	Flood, Echo string
}

type suite struct {
	Subject
	*testing.T
	wire      *Wire
	connector *Connector
}

// Run tests a kind against the contract of [connector.Connector]. It calls start for each subtest.
func Run(t *testing.T, start func(*testing.T) Subject) {
	for name, check := range map[string]func(suite){
		"one call is one effect": suite.oneEffect,
		"not sent":               suite.notSent,
		"lost reply":             suite.lostReply, "lost packets": suite.lostPackets,
		"interruption": suite.interruption, "bounded output": suite.boundedOutput, "secrets": suite.secrets,
	} {
		t.Run(name, func(t *testing.T) {
			c := suite{Subject: start(t), T: t}
			if c.Addr != "" {
				c.wire = Relay(t, c.Addr)
				c.Settings = strings.ReplaceAll(c.Settings, "ADDR", c.wire.Addr)
			}
			c.connector = Open(t, c.Kind, c.Settings)
			check(c)
		})
	}
}

// Open opens a connector by loading a release with these settings.
func Open(t testing.TB, kind *connector.Kind, settings string) *Connector {
	t.Helper()
	text := fmt.Appendf(nil, "version: 1\nconnectors: {subject: {%s: %s}}", kind.Name, settings)
	options := release.Options{Kinds: []*connector.Kind{kind}, Environ: []string{"SECRET=" + Secret, "PATH=" + os.Getenv("PATH")}}
	r, err := release.Parse(filepath.Join(t.TempDir(), "doorsill.yaml"), text, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return &Connector{r.Connectors["subject"]}
}

// Connector is a release's connector, with a method that calls it as the server does.
type Connector struct{ *release.Connector }

// Do calls [outbound.Do].
func (c *Connector) Do(ctx context.Context, request canon.Object) connector.Outcome {
	return outbound.Do(ctx, c.Connector, request)
}

// Request parses a request from JSON.
func Request(text string) canon.Object { return canon.Value(json.RawMessage(text)).(canon.Object) }

func (c suite) effect(ctx context.Context, delivery connector.Delivery, ledger int) {
	c.Helper()
	o := c.connector.Do(ctx, Request(c.Effect))
	if got := c.Ledger(); o.Delivery != delivery || got != ledger || delivery == connector.Answered && o.Result["ok"] != true {
		c.Fatalf("got %+v with %d in the ledger, want %s with %d", o, got, delivery, ledger)
	}
	if c.wire != nil && strings.Contains(o.Detail, c.wire.Addr) {
		c.Errorf("agents are shown the address: %s", o.Detail)
	}
}

func (c suite) oneEffect() { c.effect(c.Context(), connector.Answered, 1) }

func (c suite) notSent() {
	ended, cancel := context.WithCancel(c.Context())
	cancel()
	c.effect(ended, connector.NotSent, 0)
	if c.wire != nil {
		c.wire.Close()
		c.effect(c.Context(), connector.NotSent, 0)
	}
}

// lostReply uses a reused connection, because that is where libraries are most likely to retry.
func (c suite) lostReply() {
	if c.wire == nil {
		c.Skip("the target is not reached over TCP")
	}
	c.connector.Do(c.Context(), Request(c.Echo))
	c.wire.CutAfter(c.Commit)
	c.effect(c.Context(), connector.Unanswered, 1)
}

// lostPackets cancels a call while the operating system is still retransmitting it.
func (c suite) lostPackets() {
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
	c.oneEffect()
}

func (c suite) interruption() {
	ctx, cancel := context.WithCancel(c.Context())
	outcome := make(chan connector.Outcome)
	go func() { outcome <- c.connector.Do(ctx, Request(c.Slow)) }()
	c.Begun()
	cancel()
	if o := <-outcome; o.Result["ok"] == true || o.Partial && o.Delivery != connector.Unanswered {
		c.Errorf("an interrupted call gave %+v", o)
	}
	c.Ended()
	c.oneEffect()
}

func (c suite) boundedOutput() {
	o := c.connector.Do(c.Context(), Request(c.Flood))
	if size := len(canon.Encode(o.Result)); size > 1e6 || o.Result["ok"] == true || o.Delivery == connector.NotSent {
		c.Errorf("got %s (%s) with %d bytes, and ok is %v", o.Delivery, o.Detail, size, o.Result["ok"])
	}
	c.oneEffect()
}

func (c suite) secrets() {
	if c.Echo == "" {
		c.Skip("the target takes no credential")
	}
	o := c.connector.Do(c.Context(), Request(c.Echo))
	if !strings.Contains(fmt.Sprint(o.Result), Secret) {
		c.Errorf("the result is not the real answer: %v", o.Result)
	}
	o = o.Redacted()
	all := fmt.Sprint(o.Detail, o.Result, c.connector.Address)
	if strings.Contains(all, Secret) || !strings.Contains(fmt.Sprint(o.Result), redact.Mark) {
		c.Errorf("the secret is shown, or was never echoed: %s", all)
	}
}
