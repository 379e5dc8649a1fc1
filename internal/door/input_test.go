package door_test

import (
	"bufio"
	"io"
	"net/http"
	"testing"

	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMalformedRequestsAreRejected(t *testing.T) {
	d := startDoors(t, server.Config{})
	get := func(route string) call { return call{d.operator, "GET " + route, "", nil} }
	with := func(c call, name string, values ...string) call { c.header = http.Header{name: values}; return c }
	for _, c := range []struct {
		call
		status int
		text   string
	}{
		{d.post(``), 400, "required"},
		{d.post(`null`), 400, "object"},
		{d.post(`[]`), 400, "object"},
		{d.post(`{"action":"note"`), 400, ""},
		{d.post(`{"action":"look"} {}`), 400, "data after the JSON value"},
		{d.post("\ufeff" + `{"action":"look"}`), 400, ""},
		{d.post(`{"action":"look","action":"note"}`), 400, "duplicate"},
		{d.note(`"text":"a","t\u0065xt":"b"`), 400, "duplicate"},
		{d.post(`{"Action":"look"}`), 400, "Action"},
		{d.post(`{"action":"look","ACTION":"note"}`), 400, "ACTION"},
		{d.post(`{"action":"look","approved":true}`), 400, "approved"},
		{d.note(`"text":"a","Text":"b"`), 422, "args.Text"},
		{d.post(`{"action":"look","args":7}`), 422, "args must be"},
		{d.grant(`"ttl":"1h","Uses":1`), 400, "Uses"},
		{d.grant(`"ttl":"1h","resources":[]`), 400, "resources"},
		{d.grant(`"ttl":"1h","resources":[null]`), 400, "resources"},
		{d.grant(`"ttl":"-1h"`), 400, "duration"},
		{d.grant(`"ttl":"1h","max_amount":{"currency":"GBP","value":null}`), 400, "max_amount"},
		{get("/v0/intents?State=open"), 400, "State"},
		{get("/v0/intents?state=opne"), 400, "choose open"},
		{get("/v0/intents?state=%zz"), 400, "query"},
		{get("/v0/intents?state=failed;limit=1"), 400, "query"},
		{get("/v0/intents?state=failed&state=open"), 400, "state"},
		{get("/v0/intents?limit=0"), 400, "limit"},
		{get("/v0/intents?after=-1"), 400, "after"},
		{get("/v0/nothing"), 404, "/openapi.json"},
		{get("//v0/intents"), 404, "/openapi.json"},
		{get("/v0/intents/../grants"), 404, "/openapi.json"},
		{call{d.operator, "PUT /v0/intents", "", nil}, 404, "PUT"},
		{call{d.agent, "POST /v0/intents?wait=20", `{"action":"look"}`, nil}, 400, "duration"},
		{with(d.note(`"text":"a"`), "Idempotency-Key", "a", "b"), 400, "Idempotency-Key"},
		{with(get("/v0/nothing/at/all"), "Accept", "text/html"), 404, ""},
		{with(get("/v0/intents/none"), "Accept", "text/html"), 404, "no intent"},
		{with(d.post(`{"action":"look"}`), "Content-Type", "application/x-www-form-urlencoded"), 200, ""},
	} {
		c.expect(t, c.status, c.text)
	}
	Want(t, "[]", d.Target.Effects())
}

func TestTruncatedBodyIsABadRequest(t *testing.T) {
	d := startDoors(t, server.Config{})
	for _, framing := range []string{"Content-Length: 99\r\n\r\n{", "Transfer-Encoding: chunked\r\n\r\nzz\r\n"} {
		conn := raw(t, d.agent, "/v0/intents", framing)
		Check(t, conn.CloseWrite())
		r, err := http.ReadResponse(bufio.NewReader(conn), nil)
		Check(t, err)
		defer r.Body.Close()
		reply{r.StatusCode, r.Header, string(Must(io.ReadAll(r.Body))(t))}.check(t, framing, 400, "not received completely")
	}
}
