package mcp

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

func TestUnreadRequestIsWithdrawn(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{"whole": "x", "more than a pipe holds": strings.Repeat("x", 200_000)} {
		t.Run(name, func(t *testing.T) {
			s := spawn(t, "old")
			slow, _ := s.begin(t, tool("wait"))
			other := make(chan connector.Outcome, 1)
			go func() { other <- s.do(tool("echo", "a", "b")) }()
			connectortest.WantOutcome(t, doWithin(200*time.Millisecond, s, tool("echo", "text", text)), connector.NotSent, "timed out")
			s.set("go on", "yes")
			wantOK(t, slow())
			wantJSON(t, "the other call's answer", wantOK(t, <-other), `{"a":"b"}`)
			wantOK(t, s.do(tool("echo")))
			s.saw(t, "start", 1)
			s.saw(t, "tools/call", 3)
		})
	}
}

func TestRequestThatIsHalfReadIsNeverFinished(t *testing.T) {
	child, stdin, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer closeAll(child, stdin)
	p := &stdioTransport{input: stdinPipe{file: stdin}, writeLock: make(chan struct{}, 1)}
	ctx, cancel := context.WithCancel(t.Context())
	written := make(chan rpcResult, 1)
	go func() { written <- p.write(ctx, []byte(`"`+strings.Repeat("x", 200_000)+"\"\n")) }()
	begun := make([]byte, 10)
	_, _ = io.ReadFull(child, begun)
	cancel()
	equal(t, "whether any of it was sent", (<-written).sent, true)
	go p.write(t.Context(), []byte("{}\n"))
	lines := bufio.NewReader(child)
	rest, _ := lines.ReadBytes('\n')
	equal(t, "whether the child got a message", json.Valid(append(begun, rest...)), false)
	next, _ := lines.ReadString('\n')
	equal(t, "the next line", next, "{}\n")
}
