// Package temporaldev starts a throwaway Temporal on loopback, for tests and examples.
package temporaldev

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/doorsill/doorsill/internal/testkit/scratch"
)

// Program is Temporal's command-line tool, which includes a development server.
const Program = "temporal"

// Namespace is the path of the one namespace in the HTTP API.
const Namespace = "/api/v1/namespaces/default"

// Server is one running Temporal, which keeps everything in memory.
type Server struct {
	GRPC, HTTP string // as host:port

	process *os.Process
	ended   chan struct{}
}

// Start starts a server, and returns once its namespace is ready. The context limits only that wait, so the caller must
// call [Server.Stop].
func Start(ctx context.Context) (*Server, error) {
	grpcPort, err := scratch.Port()
	httpPort := grpcPort
	for err == nil && httpPort == grpcPort {
		httpPort, err = scratch.Port()
	}
	if err != nil {
		return nil, err
	}
	var output bytes.Buffer
	command := exec.Command(Program, "server", "start-dev", "--headless", "--log-level", "error",
		"--ip", "127.0.0.1", "--port", strconv.Itoa(grpcPort), "--http-port", strconv.Itoa(httpPort))
	// Temporal would otherwise check online for a newer version.
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1"), &output, &output
	if err := command.Start(); err != nil {
		return nil, err
	}
	s := &Server{fmt.Sprint("127.0.0.1:", grpcPort), fmt.Sprint("127.0.0.1:", httpPort), command.Process, make(chan struct{})}
	go func() { _ = command.Wait(); close(s.ended) }()
	for !s.ready(ctx) {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-s.ended:
		case <-ctx.Done():
		}
		s.Stop()
		return nil, fmt.Errorf("temporal did not start:\n%s", &output)
	}
	return s, nil
}

// ready looks up a workflow that does not exist. Answering "not found" needs every part of the server.
func (s *Server) ready(ctx context.Context) bool {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.HTTP+Namespace+"/workflows/none", nil)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	var body bytes.Buffer
	_, _ = body.ReadFrom(reply.Body)
	return bytes.Contains(body.Bytes(), []byte(".NotFoundFailure"))
}

// Stop kills the server and waits for it to exit.
func (s *Server) Stop() {
	_ = s.process.Kill()
	<-s.ended
}
