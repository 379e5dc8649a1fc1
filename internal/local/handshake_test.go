package local_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
)

// The hello is written out here, because every released version sends and expects these names.
func TestOtherVersionGetsClearErrorAndCanStopServer(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.open("mail", "project")
	var address struct{ Addr, Ask, Answer string }
	must(0, json.Unmarshal(must(os.ReadFile(string(l.data())+"/background.json")), &address))
	send := func(secret, op string, protocol int) string {
		conn := must(net.Dial("tcp", address.Addr))
		defer conn.Close()
		must(fmt.Fprintf(conn, `{"Word":%q,"Protocol":%d,"Op":%q,"Name":"mail","Command":"sha256:0"}`+"\n", secret,
			protocol, op))
		return string(must(io.ReadAll(conn)))
	}
	l.wantEqual(send("wrong", "stop", 1), "")
	l.wantContains(send(address.Ask, "attach", 1), address.Answer+"\n", "newer version of doorsill; restart your MCP client")
	l.wantContains(send(address.Ask, "attach", 1000), address.Answer+"\n", "older version of doorsill; run doorsill stop")
	l.wantContains(send(address.Ask, "stop", 1), `"Error":""`)
	l.wantContains(l.run(0, "stop"), "No background server is running")
}
