package local

import (
	"net"
	"testing"
	"time"

	"github.com/hashicorp/yamux"
)

func TestLargeReplyToCancelledRequestDoesNotBlockServer(t *testing.T) {
	wrapEnd, serverEnd := net.Pipe()
	wrapSession, _ := yamux.Client(wrapEnd, yamuxConfig())
	serverSession, _ := yamux.Server(serverEnd, yamuxConfig())
	defer wrapSession.Close()
	request, err := (&connection{session: wrapSession}).openStream(t.Context(), "", "")
	if err != nil {
		t.Fatal(err)
	}
	reply, err := serverSession.Accept()
	if err != nil {
		t.Fatal(err)
	}
	_ = request.Close()
	_ = reply.SetWriteDeadline(time.Now().Add(20 * time.Second))
	if _, err := reply.Write(make([]byte, 1<<20)); err != nil {
		t.Errorf("writing the reply: %v", err)
	}
}
