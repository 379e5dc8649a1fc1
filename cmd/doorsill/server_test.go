package main

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// running is a command that stays up.
type running struct {
	*exec.Cmd
	log *strings.Builder
}

// start WORDS ARGS... starts doorsill, and returns once it has printed those words.
func start(ts *testscript.TestScript, args []string) {
	r, c := ts.Value("latest").(*running), exec.Command("doorsill", args[1:]...)
	r.Cmd, r.log = c, new(strings.Builder)
	r.Dir, r.Stderr = ts.MkAbs("."), r.log
	r.Env = []string{"BANK=" + ts.Getenv("BANK"), "GOCOVERDIR=" + ts.Getenv("GOCOVERDIR")}
	out, err := r.StdoutPipe()
	ts.Check(err)
	ts.Check(r.Start())
	ts.Defer(func() { _, _ = c.Process.Kill(), c.Wait() })
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if fmt.Fprintln(ts.Stdout(), lines.Text()); strings.Contains(lines.Text(), args[0]) {
			return
		}
	}
	ts.Fatalf("it ended at once: %v\n%s", r.Wait(), r.log)
}

// serve ARGS... starts the server on free ports.
func serve(ts *testscript.TestScript, args []string) {
	const free = "127.0.0.1:0"
	start(ts, append([]string{"admin token", "serve", "--agent-addr", free, "--worker-addr", free, "--operator-addr", free}, args...))
}

// stop-server CODE [twice] signals what was started last, which must end with that code.
func stopServer(ts *testscript.TestScript, args []string) {
	r := ts.Value("latest").(*running)
	ts.Check(r.Process.Signal(syscall.SIGTERM))
	if len(args) > 1 { // another kind, since two of a kind may arrive as one
		ts.Check(r.Process.Signal(os.Interrupt))
	}
	err := r.Wait()
	fmt.Fprint(ts.Stderr(), r.log)
	ended(ts, err, args[0])
}

// certificate writes cert.pem and key.pem, for loopback.
func certificate(ts *testscript.TestScript, _ []string) {
	public, private, err := ed25519.GenerateKey(nil)
	ts.Check(err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	ts.Check(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs("cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs("key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}
