package door_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/assure/conformance/caller"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// bareDoor is a door with no store or network, so that it can run on a fake clock. It accepts any token that does not
// start with "bad", and blocks each request to /hold until the test ends.
type bareDoor struct {
	*door.Door[string]
	lookups, held atomic.Int64
	finish        chan struct{}
	requests      sync.WaitGroup
}

func onBareDoor(t *testing.T, test func(*testing.T, *bareDoor)) {
	synctest.Test(t, func(t *testing.T) {
		d := &bareDoor{finish: make(chan struct{})}
		config := door.Config{Rate: server.DefaultRate, Log: slog.New(slog.DiscardHandler)}
		d.Door = door.New("bare", "", config, func(_ context.Context, credentials verify.Credentials) (string, string, error) {
			d.lookups.Add(1)
			if strings.HasPrefix(credentials.Token, "bad") {
				return "", "", kernel.Unauthenticatedf("no")
			}
			return credentials.Token, credentials.Token, nil
		})
		d.Inactive = func(token string) bool { return token == "revoked" }
		d.Mount("/quick", func(http.ResponseWriter, *http.Request, string) error { return nil })
		d.Mount("/hold", func(http.ResponseWriter, *http.Request, string) error {
			d.held.Add(1)
			<-d.finish
			return nil
		})
		d.MountAnonymous("/open", func(w http.ResponseWriter, r *http.Request, refused error) {
			if refused != nil {
				d.WriteError(w, r, refused)
			} else if r.Header.Get("Cookie") == "person" {
				door.SetSessionOwner(r.Context(), "person")
			}
		})
		test(t, d)
		close(d.finish)
		d.requests.Wait()
	})
}

func (d *bareDoor) request(token, path string, body io.Reader) int {
	r, w := httptest.NewRequestWithContext(context.Background(), http.MethodPost, path, body), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Cookie", token)
	d.ServeHTTP(w, r)
	return w.Code
}

// flood starts count requests, and returns once each has finished or is blocked.
func (d *bareDoor) flood(count int, request func(n int)) {
	for n := range count {
		d.requests.Go(func() { request(n) })
	}
	synctest.Wait()
}

func TestBadTokenFloodDoesNotOverloadDatabaseOrDelayKnownCallers(t *testing.T) {
	onBareDoor(t, func(t *testing.T, d *bareDoor) {
		d.request("known", "/quick", nil)
		for n := range 2 * door.FailedLookupRate {
			d.request(fmt.Sprint("bad", n), "/quick", nil)
		}
		d.lookups.Store(0)
		d.flood(1000, func(n int) { Want(t, "401", d.request(fmt.Sprint("bad-again", n), "/quick", nil)) })
		Want(t, "true", d.lookups.Load() <= door.MaxLookups)
		began := time.Now()
		Want(t, "200 0s", d.request("known", "/quick", nil), time.Since(began))
		Want(t, "200", d.request("new", "/quick", nil))
	})
}

func TestRefusedAndRevokedTokensAreRateLimitedBeforeLookup(t *testing.T) {
	for token, want := range map[string]string{"bad": fmt.Sprint(401, 1+2*door.RetryLookupRate), "revoked": fmt.Sprint(429, door.InactiveBurst)} {
		onBareDoor(t, func(t *testing.T, d *bareDoor) {
			var status int
			for range 1000 {
				status = d.request(token, "/quick", nil)
			}
			Want(t, want, status, d.lookups.Load())
		})
	}
}

func TestOneCredentialCannotTakeEveryRequestSlot(t *testing.T) {
	onBareDoor(t, func(t *testing.T, d *bareDoor) {
		d.request("greedy", "/quick", nil)
		d.flood(door.MaxRequests, func(int) { d.request("greedy", "/hold", nil) })
		Want(t, "503 200", d.request("greedy", "/quick", nil), d.request("modest", "/quick", nil))
	})
}

func TestBodiesWaitForTheirCredentialsMemory(t *testing.T) {
	body := "[" + strings.Repeat(`{"":0},`, 130_000) + "0]"
	onBareDoor(t, func(t *testing.T, d *bareDoor) {
		d.flood(8, func(int) { Want(t, "200", d.request("greedy", "/hold", strings.NewReader(body))) })
		Want(t, "1 200", d.held.Load(), d.request("modest", "/quick", strings.NewReader(body[:100_000])))
	})
}

func TestDecidedRequestShrinksItsMemoryReservation(t *testing.T) {
	for body, want := range map[string]string{
		`"` + strings.Repeat("x", 400_000) + `"`:        "48",
		"[" + strings.Repeat(`{"":0},`, 130_000) + "0]": "1",
	} {
		onBareDoor(t, func(t *testing.T, d *bareDoor) {
			d.Mount("/decide", func(_ http.ResponseWriter, r *http.Request, _ string) error {
				ratelimit.CallerFrom(r.Context()).Decided()
				d.held.Add(1)
				<-d.finish
				return nil
			})
			d.flood(48, func(int) { Want(t, "200", d.request("agent", "/decide", strings.NewReader(body))) })
			Want(t, want, d.held.Load())
		})
	}
}

func TestLargeRetriesAreAnsweredWithoutFillingTheRecord(t *testing.T) {
	d := startDoors(t, server.Config{})
	retry := d.note(`"text":"a","data":"` + strings.Repeat("x", 400_000) + `"`)
	retry.expect(t, 200, "")
	before := d.recordedBytes(t)
	for range 30 {
		retry.expect(t, 200, `"duplicate":true`)
	}
	Want(t, "1 true", len(d.Target.Effects()), d.recordedBytes(t)-before < engine.RefusedByteBurst*5/4)
}

func TestSlowBodiesTakeOnlyTheirCredentialsShare(t *testing.T) {
	onBareDoor(t, func(t *testing.T, d *bareDoor) {
		var read atomic.Int64
		d.flood(100, func(int) {
			body, sender := io.Pipe()
			go func() {
				if _, err := sender.Write(make([]byte, 100_000)); err == nil {
					read.Add(1)
				}
				<-d.finish
				_ = sender.Close()
			}()
			d.request("greedy", "/quick", body)
		})
		Want(t, fmt.Sprint(door.MaxBodyBytes/2/door.MaxBody, 200), read.Load(),
			d.request("modest", "/quick", strings.NewReader(strings.Repeat(" ", door.MaxBody))))
	})
}

func TestAnonymousFloodDoesNotRateLimitSignedInUsers(t *testing.T) {
	onBareDoor(t, func(t *testing.T, d *bareDoor) {
		d.request("person", "/open", nil)
		d.flood(1200, func(int) { d.request("stranger", "/open", nil) })
		Want(t, "429 200", d.request("stranger", "/open", nil), d.request("person", "/open", nil))
	})
}

func TestBodyTooLargeToDecodeIsRefused(t *testing.T) {
	d := startDoors(t, server.Config{})
	call{d.agent, "POST /v0/tool-calls?format=anthropic", "[" + strings.Repeat(`{"":0},`, 1_000_000) + "0]", nil}.expect(t, 413, "JSON values")
	d.note(`"text":"`+strings.Repeat("{", 500_000)+`"`).expect(t, 200, "")
}

// recordedBytes returns the total size of the content in the record.
func (d doors) recordedBytes(t *testing.T) (size int) {
	Check(t, d.SQL().QueryRowContext(t.Context(), `SELECT coalesce(sum(length(content)), 0) FROM events`).Scan(&size))
	return size
}

func TestRevokedGrantsProposalIsRecordedTruncated(t *testing.T) {
	d := startDoors(t, server.Config{})
	for _, protocol := range caller.Doors() {
		made := d.Grant(api.Terms{})
		Must(d.Admin.RevokeGrant(t.Context(), made.ID))(t)
		before := d.recordedBytes(t)
		decision := Must(protocol.Propose(t.Context(), client.Agent{URL: d.agent.URL, Token: made.Token},
			Do("note", strings.Repeat("x", 400_000)), 0))(t)
		grown := d.recordedBytes(t) - before
		Want(t, protocol.Name+" 403 grant_revoked true", protocol.Name, Outcome(decision), grown > 0 && grown < kernel.MaxInactiveProposalBytes)
	}
	Want(t, "[]", d.Target.Effects())
}

func TestRevokedChildrenShareARateLimitSeparateFromTheirParent(t *testing.T) {
	d := startDoors(t, server.Config{})
	batch := api.Batch{ID: "a", Proposals: slices.Repeat([]api.Proposal{Do("note", "a")}, engine.MaxBatch)}
	var statuses []int
	for range 4 {
		child := Must(d.Agent.Delegate(t.Context(), api.NewGrant{Terms: api.Terms{Agent: "agent:child"}}))(t)
		Must(d.Agent.RevokeGrant(t.Context(), child.ID))(t)
		statuses = append(statuses, Status(client.Agent{URL: d.agent.URL, Token: child.Token}.Batch(t.Context(), batch, 0)))
	}
	Want(t, "0 429", statuses[0], statuses[3])
	d.note(`"text":"a"`).expect(t, 200, "")
}

func TestLargeRefusalsAreRateLimited(t *testing.T) {
	d := startDoors(t, server.Config{})
	text := strings.Repeat("x", 500_000)
	refused, status := d.post(`{"action":"none","args":{"a":"`+text+text+`"}}`), 0
	for n := 0; n < 20 && status != http.StatusTooManyRequests; n++ {
		status = refused.do(t).status
	}
	Want(t, "429 true", status, d.recordedBytes(t) < 2*engine.RefusedByteBurst)
	d.post(`{"action":"none"}`).expect(t, 422, "unknown_action")
	d.note(`"text":"`+text+`"`).expect(t, 200, "")
}

func TestBatchResultSizeIsLimited(t *testing.T) {
	const size = 3 << 20
	answer := []byte(`"` + strings.Repeat("x", size) + `"`)
	var calls atomic.Int64
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		_, _ = w.Write(answer)
	}))
	defer target.Close()
	d := startDoors(t, server.Config{})
	d.Serve(Release, "${{ env.TARGET }}/bank", target.URL)
	returned := 0
	for _, decision := range Must(d.Agent.Batch(t.Context(),
		api.Batch{ID: "a", Proposals: slices.Repeat([]api.Proposal{{Action: "look"}}, 64)}, 0))(t) {
		if decision.Result != nil {
			returned++
		} else {
			Want(t, "read_failed true", decision.Reasons[0].Code, strings.Contains(decision.Reasons[0].Message, "a request of its own"))
		}
	}
	Want(t, fmt.Sprint(ratelimit.MaxRequestResults/size, true), returned, calls.Load() < 32)
	Want(t, fmt.Sprint(len(answer)), len(d.Propose(api.Proposal{Action: "look"}, 0).Result))
}

func TestJSONRPCBatchLengthIsLimited(t *testing.T) {
	d := startDoors(t, server.Config{})
	call{d.agent, "POST /mcp", "[" + strings.Repeat(`{"jsonrpc":"2.0","id":1,"method":"ping"},`, 128) + "{}]", nil}.expect(t, 413, "128 messages")
}

// unreadReply is a connection whose client never reads.
type unreadReply struct {
	*httptest.ResponseRecorder
	broken, finish chan struct{}
}

func (u unreadReply) Write([]byte) (int, error) {
	select {
	case <-u.broken:
	case <-u.finish:
	}
	return 0, io.ErrClosedPipe
}

func (u unreadReply) SetWriteDeadline(at time.Time) error {
	if !at.IsZero() && at.Before(time.Now()) {
		close(u.broken)
	}
	return nil
}

func TestSlowReadersLoseOnlyTheirOwnReplies(t *testing.T) {
	onBareDoor(t, func(t *testing.T, d *bareDoor) {
		reply, broken := make([]byte, door.MaxReplyBytes/4), make(chan string, 10)
		d.Mount("/large", func(w http.ResponseWriter, _ *http.Request, token string) error {
			_, _ = w.Write(reply)
			broken <- token
			return nil
		})
		for _, token := range []string{"modest", "greedy", "greedy", "greedy", "greedy", "greedy"} {
			r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/large", nil)
			r.Header.Set("Authorization", "Bearer "+token)
			d.flood(1, func(int) { d.ServeHTTP(unreadReply{httptest.NewRecorder(), make(chan struct{}), d.finish}, r) })
			time.Sleep(time.Second)
		}
		Want(t, "2 greedy greedy", len(broken), <-broken, <-broken)
	})
}

func TestPagesOfLargeIntentsAreShortAndComplete(t *testing.T) {
	const count = 20
	d := startDoors(t, server.Config{})
	d.Serve(Release, `{name: all, actions: ["*"], then: allow}`, `{name: all, actions: [note], then: approve, approvers: {role: admin}}`)
	for n := range count {
		d.note(fmt.Sprintf(`"text":"%d","data":"%s"`, n, strings.Repeat("x", 300_000))).expect(t, 202, "")
	}
	page := Must(d.Admin.Intents(t.Context(), "", client.Page{}))(t)
	first, all := len(page.Intents), len(page.Intents)
	for page.Next != "" {
		page = Must(d.Admin.Intents(t.Context(), "", client.Page{After: page.Next}))(t)
		all += len(page.Intents)
	}
	Want(t, fmt.Sprint(true, count), first < count, all)
}
