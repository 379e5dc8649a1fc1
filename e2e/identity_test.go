package e2e

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestDPoPWithAnIndependentProviderAndClient(t *testing.T) {
	t.Parallel()
	u, s := newUser(t), Start(t, server.Config{})
	node := u.command("node", "testdata/dpop.js", s.URLs.Agent)
	stdin, stdout := Must(node.StdinPipe())(t), bufio.NewReader(Must(node.StdoutPipe())(t))
	Check(t, node.Start())
	issuer := strings.TrimSpace(Must(stdout.ReadString('\n'))(t))
	s.Rewrite(Release + fmt.Sprintf("identity: {urls: {agent: %q}, providers: [{issuer: %q, for: requestors}], exchange: {actions: note, ttl: 1h}}", s.URLs.Agent, issuer))
	Must(s.Reload(t.Context()))(t)
	Must(io.WriteString(stdin, "go\n"))(t)

	// Each token is used by its holder, as Bearer, with another key, and with a proof that is sent twice.
	const steps = " dpop 200 bearer dpop dpop 200 bearer dpop dpop invalid_request dpop\n"
	Want(t, "ES256"+steps+"Ed25519"+steps+"PS256"+steps, string(Must(io.ReadAll(stdout))(t)))
	Check(t, node.Wait())
	g := Must(s.Admin.Grants(t.Context(), client.Page{}))(t).Grants[0]
	Want(t, fmt.Sprintf("workload:%s#nightly agent:%[1]s#nightly", issuer), g.Requestor, g.Agent)
}
