package door_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// sample is a valid request. Each string that the sender controls is marked with §, and each such number with #.
type sample struct {
	door        client.Door
	route, body string
}

func (d doors) samples(t testing.TB) []sample {
	waiting, escalated := d.Propose(Pay("large", "large", 600), 0).Intent, d.Propose(Do("note", Doubtful), Patience).Intent
	d.Propose(Do("ship", "parcel"), 0)
	lease := Must(client.Worker(d.worker).Claim(t.Context(), api.Claim{}, 0))(t)
	opinion := `{"digest":"§` + waiting.Digest + `","note":"§"}`
	return []sample{
		{d.agent, "POST /v0/intents?wait=§5s", `{"action":"§pay","args":{"§invoice":"§a","account":"§a","amount":{"currency":"§GBP","value":"§1"}}}`},
		{d.agent, "POST /v0/intents",
			`{"action":"pay","args":{"invoice":"b","account":"b","amount":{"currency":"GBP","value":#1}},"state_hash":"§"}`},
		{d.agent, "POST /v0/intents", `{"action":"note","args":{"text":"§","count":#1,"data":{"§":["§",#1]}},"repeat_of":"§"}`},
		{d.agent, "POST /v0/intents", `{"action":"look","args":{"data":["§",#1]},"§purpose":"§","case":"§","case_version":#1,"claims":["§"]}`},
		{d.agent, "POST /v0/read-state", `{"action":"§pay","args":{"account":"§a"}}`},
		{d.agent, "GET /v0/intents/§" + escalated.ID + "?§wait=§0s", ""},
		{d.agent, "POST /v0/intents/§" + escalated.ID + "/reconcile", ""},
		{d.agent, "POST /v0/intents/§a/cancel", ""},
		{d.agent, "POST /v0/intents/§a/compensate", ""},
		{d.operator, "POST /v0/people", `{"id":"person:§a","roles":["§a"]}`},
		{d.operator, "POST /v0/workers", `{"id":"workload:§a","connectors":["§courier"]}`},
		{d.operator, "POST /v0/grants", `{"requestor":"person:§a","agent":"agent:§a","actions":["§*"],"resources":["§"],"purposes":["§"],` +
			`"case":"§","workloads":["workload:§a"],"max_amount":{"currency":"§GBP","value":#1},"uses":#1,"ttl":"§1h"}`},
		{d.operator, "PUT /v0/runtimes/agent:§r", `{"capabilities":["§a"],"clearance":"§public","cost":#1,"format":"§a","address":"§"}`},
		{d.agent, "POST /v0/routes", `{"needs":{"capabilities":["§a"],"class":"§public"},"exclude":["agent:§a"],"grant":{"uses":#1}}`},
		{d.agent, "POST /v0/routes", `{"needs":{"case":"§a","purpose":"§"}}`},
		{d.operator, "DELETE /v0/runtimes/§a", ""},
		{d.operator, "DELETE /v0/people/§a", ""},
		{d.operator, "DELETE /v0/workers/§a", ""},
		{d.operator, "DELETE /v0/grants/§a", ""},
		{d.operator, "GET /§v0/intents?state=§open&after=#1&limit=#1", ""},
		{d.operator, "GET /v0/intents/§" + waiting.ID + "/events?after=#1", ""},
		{d.operator, "POST /v0/intents/§" + waiting.ID + "/approve", opinion},
		{d.operator, "POST /v0/intents/§" + waiting.ID + "/reject", opinion},
		{d.operator, "POST /v0/intents/§" + escalated.ID + "/resolve", `{"outcome":"§applied","note":"§a"}`},
		{d.operator, "POST /v0/halt", `{"connector":"§paced","note":"§"}`},
		{d.operator, "POST /v0/resume", `{"connector":"§paced","note":"§"}`},
		{d.worker, "POST /v0/adapter/work-orders/claims?kind=§read&nonce=§a&wait=§0s", ""},
		{d.worker, "POST /v0/adapter/outcomes",
			`{"lease":"§` + strings.Replace(lease.Lease, ".", ".#", 1) + `","work_order_hash":"§` + lease.WorkOrderHash +
				`","delivery":"§answered","result":{"ok":true,"body":["§",#1]},"detail":"§","retry_after":"§1s"}`},
	}
}

var unmark = strings.NewReplacer("§", "", "#", "").Replace

// mutate returns one copy of the text for each combination of a mark and an insertion, with that mark replaced and the
// others removed.
func mutate(text, mark string, insertions ...string) (all []string) {
	pieces := strings.Split(text, mark)
	for n := 1; n < len(pieces); n++ {
		for _, insertion := range insertions {
			all = append(all, unmark(strings.Join(pieces[:n], ""))+insertion+unmark(strings.Join(pieces[n:], "")))
		}
	}
	return all
}

func TestMalformedStringsAndNumbersCauseNoServerError(t *testing.T) {
	t.Parallel()
	huge := []string{"-", "922337203685477580", "1e99", "-1e999", "1e-999", "1e99999", "0.0", strings.Repeat("9", 399)}
	onBothDatabases(t, func(t *testing.T, d doors) {
		for _, s := range d.samples(t) {
			for _, route := range append(mutate(s.route, "§", "%00", "%ff", "%0a"), mutate(s.route, "#", huge...)...) {
				call{s.door, route, unmark(s.body), nil}.expect(t, 0, "")
			}
			for _, body := range mutate(s.body, "§", "\x00", "\xff", `\ud800`) {
				call{s.door, unmark(s.route), body, nil}.expect(t, 400, "")
			}
			for _, body := range append(mutate(s.body, "§", `\u0000`), mutate(s.body, "#", huge...)...) {
				call{s.door, unmark(s.route), body, nil}.expect(t, 0, "")
			}
		}
		for name, status := range map[string]int{"Authorization": 401, "Idempotency-Key": 400, "Accept": 200, "Content-Type": 200} {
			call{d.agent, "POST /v0/intents", `{"action":"look"}`, http.Header{name: {"Bearer \xff"}}}.expect(t, status, "")
		}
	})
}

// Numbers must not lose precision in the door, the store or the call to the target.
func TestNumbersStayExact(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, d doors) {
		const numbers = `[9007199254740993,0.1000000000000000000001,1e400]`
		d.post(`{"action":"look","args":{"data":`+numbers+`}}`).expect(t, 200, numbers)
		d.grant(`"ttl":"1h","uses":9007199254740993,"max_amount":{"currency":"GBP","value":9007199254740993.01}`).expect(t, 200, "")
		call{d.operator, "GET /v0/grants", "", nil}.expect(t, 200, `"value":"9007199254740993.01"},"uses":9007199254740993`)
		d.grant(`"ttl":"1h","uses":9223372036854775808`).expect(t, 400, "uses")
		d.pay("a", "1e3").expect(t, 422, "args.amount")
		d.pay("a", "99999999999999999999").expect(t, 422, "args.amount")
	})
}

func FuzzBodies(f *testing.F) {
	d := startDoors(f, server.Config{Rate: 1e6})
	samples := slices.DeleteFunc(d.samples(f), func(s sample) bool { return s.body == "" })
	for n, s := range samples {
		f.Add(uint(n), unmark(s.body))
	}
	f.Fuzz(func(t *testing.T, n uint, body string) {
		s := samples[n%uint(len(samples))]
		route, _, _ := strings.Cut(unmark(s.route), "?")
		if route == "POST /v0/intents" {
			route += "?wait=0s"
		}
		call{s.door, route, body, nil}.expect(t, 0, "")
	})
}
