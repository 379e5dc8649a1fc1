package door_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/worker"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/schema"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestSizeLimits(t *testing.T) {
	d := startDoors(t, server.Config{})
	for _, c := range []struct {
		call
		limit, status int
	}{
		{d.note(`"text":"a"`), door.MaxBody, 200},
		{d.grant(`"ttl":"1h"`), door.MaxBody, 200},
		{call{d.worker, "POST /v0/adapter/outcomes", `{"lease":"a","work_order_hash":"a","delivery":"not_sent"}`, nil}, worker.MaxReport, 409},
	} {
		c.body += strings.Repeat(" ", c.limit-len(c.body))
		c.expect(t, c.status, "")
		// Without a Content-Length, the door finds the excess only by reading.
		c.stream(t, io.MultiReader(strings.NewReader(c.body), strings.NewReader(" "))).check(t, c.route, 413, fmt.Sprint(c.limit))
		c.body, c.header = c.body+" ", http.Header{"Expect": {"100-continue"}}
		c.expect(t, 413, fmt.Sprint(c.limit))
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth) }

// noise returns random text. It does not compress, so PostgreSQL cannot index more than 2704 bytes of it.
func noise(runes int, from, to rune) string {
	text := make([]rune, runes)
	for n := range text {
		text[n] = from + rand.N(to-from)
	}
	return string(text)
}

func TestValueLimits(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, d doors) {
		long := func(n int) string { return strings.Repeat("1", n) }
		key := func(n int) call {
			c := d.note(`"text":"keyed"`)
			c.header = http.Header{"Idempotency-Key": {long(n)}}
			return c
		}
		for _, c := range []struct {
			at             func(n int) call
			limit          int
			within, beyond int
			text           string
		}{
			{func(n int) call { return d.note(`"text":"a","data":` + nested(n-1)) }, schema.MaxDepth, 200, 422, "32"},
			{func(n int) call { return d.note(`"text":"a","data":` + nested(n-2)) }, canon.MaxDepth, 422, 400, "64"},
			{func(n int) call { return d.note(`"text":"` + long(n) + `"`) }, schema.MaxText, 200, 422, "args.text"},
			{func(n int) call { return d.note(`"text":"a","data":` + long(n)) }, canon.MaxDigits, 200, 400, "400"},
			{func(n int) call { return d.pay(noise(n-len("account:"), 'a', 'z'), "1") }, contract.MaxResourceLength, 200, 422, "1024"},
			{func(n int) call { return d.post(`{"action":"look","purpose":"` + long(n) + `"}`) }, 200, 200, 400, "purpose"},
			{func(n int) call { return d.post(`{"action":"look","claims":["a"` + strings.Repeat(`,"a"`, n-1) + `]}`) }, 100, 403, 400, "claims"},
			{func(n int) call { return call{d.agent, "GET /v0/intents/" + long(n), "", nil} }, 300, 404, 400, "path.id"},
			{func(n int) call { return call{d.operator, fmt.Sprint("GET /v0/grants?limit=", n), "", nil} }, 500, 200, 400, "limit"},
			{func(n int) call { return call{d.operator, "POST /v0/people", `{"id":"person:` + long(n) + `"}`, nil} }, 200, 200, 400, "200"},
			{key, 255, 200, 400, "Idempotency-Key"},
		} {
			c.at(c.limit).expect(t, c.within, "")
			c.at(c.limit+1).expect(t, c.beyond, c.text)
		}
		d.pay(noise(contract.MaxResourceLength-len("account:"), 0x20000, 0x2a000), "1").expect(t, 422, "1024")
		d.post(nested(door.MaxBody/4)).expect(t, 400, "64")
	})
}

func TestRateLimit(t *testing.T) {
	const rate = 3
	d := startDoors(t, server.Config{Rate: rate})
	other := d.agent
	other.Token = d.Grant(api.Terms{}).Token
	ask, began, passed := call{d.agent, "GET /v0/actions", "", nil}, time.Now(), 0
	for ; passed < 1000 && ask.do(t).status == 200; passed++ {
	}
	if most := rate * (2 + time.Since(began).Seconds()); passed < 2*rate || float64(passed) > most {
		t.Errorf("%d requests passed; want from %d to %.1f", passed, 2*rate, most)
	}
	refused := ask.do(t)
	for refused.status == 200 { // the limiter may have refilled in the meantime
		refused = ask.do(t)
	}
	Want(t, "1", refused.check(t, ask, 429, "3 requests a second").header.Get("Retry-After"))
	call{other, "GET /v0/actions", "", nil}.expect(t, 200, "")
}

func TestLongWaitIsCapped(t *testing.T) {
	for text, want := range map[string]string{"119s": "1m59s", "121s": "2m0s", "7d": "2m0s"} {
		var wait door.Wait
		Check(t, wait.UnmarshalText([]byte(text)))
		Want(t, want, wait.Duration)
	}
}
