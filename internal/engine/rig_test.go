package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/external"
	httpconnector "github.com/doorsill/doorsill/internal/connector/http"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/store"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// rigRelease has actions that need the ERP and the bank, and actions that need one connector only.
const rigRelease = `
version: 1
connectors:
  erp: {http: {url: "http://erp.test", timeout: 30s}}
  bank: {concurrency: 2, http: {url: "http://bank.test", timeout: 30s}}
  teller: {external: {timeout: 30s}}
actions:
  pay:
    effect: irreversible
    input: &input {properties: {text: {type: string}}}
    identity: ${{ args.text }}
    resource: invoice:${{ args.text }}
    state: &state
      invoice: {connector: erp, get: "/invoices/${{ args.text }}", keep: [status]}
    execute: &execute {connector: bank, post: /effects, json: {key: "${{ intent.key }}", name: "${{ args.text }}"}}
    readback: {connector: bank, get: "/effects/${{ args.text }}", absent: result.status == 404, applied: result.ok}
    recovery: {settles_within: 2m}
  book:
    effect: irreversible
    input: *input
    execute: *execute
    readback: {connector: erp, get: "/effects/${{ args.text }}", absent: result.status == 404, applied: result.ok}
  refund: {effect: irreversible, input: *input, execute: *execute, readback: none}
  ship: {effect: irreversible, input: *input, state: *state, execute: &order {connector: teller, order: {name: "${{ args.text }}"}}, readback: none}
  stamp: {effect: irreversible, input: *input, execute: *order, readback: none}
policy:
  - {name: all, actions: ["*"], then: allow}
  - {name: large, actions: [pay], when: 'args.text == "large"', then: approve, approvers: {role: controller, expires: 30m}}
`

var admin = api.Person{ID: kernel.Admin, Roles: []string{kernel.AdminRole}}

// rig is a server without doors on a fake clock. Its database's clock can step, and its writes can stall or fail.
type rig struct {
	*testing.T
	*engine.Engine
	config  engine.Config
	release string
	path    string
	db      *store.Store
	grant   *kernel.Grant
	offset  atomic.Int64 // of the database's clock

	mu sync.Mutex
	// onCall, onWrite and the rest need the mutex. A call to which onCall gives an outcome does not reach the target.
	onCall  func(ctx context.Context, call string) *connector.Outcome
	onWrite func() error
	ledger  []string
	status  string // of every invoice
	log     bytes.Buffer
}

// withRig runs a test under the release in which each old text is replaced by the new one after it.
func withRig(t *testing.T, test func(*rig), oldnew ...string) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, release: strings.NewReplacer(oldnew...).Replace(rigRelease), path: filepath.Join(t.TempDir(), "db"), status: "open"}
		r.start()
		defer r.kill()
		r.grant = r.issue(100 * time.Hour)
		r.pass(10 * time.Minute) // or the wait after a start would hide what a step does
		test(r)
	})
}

func (r *rig) start() {
	r.db = Must(store.Open(r.Context(), r.path))(r)
	r.db.SetDatabaseClock(func() time.Time { return time.Now().Add(time.Duration(r.offset.Load())) })
	kind := *httpconnector.Kind
	kind.Open = func(settings *yamlfile.Node) connector.Opened {
		url := settings.Get("url").Text()
		return connector.Opened{Connector: port{r, strings.TrimSuffix(strings.TrimPrefix(url, "http://"), ".test")}, Destination: url}
	}
	d := &active.Releases{
		Store: r.db.WithClock(time.Now).WithInterceptor(r.transact), Log: slog.New(slog.NewTextHandler(r, nil)),
		Options: release.Options{Kinds: []*connector.Kind{&kind, external.Kind}},
	}
	Must(d.Store.SyncClock(r.Context()))(r)
	Check(r, d.Activate(r.Context(), Must(release.Parse("doorsill.yaml", []byte(r.release), d.Options))(r)))
	r.config = engine.Config{Store: d.Store, Releases: d, Log: d.Log, Keys: signing.Keys(nil).Rotated}
	r.Engine = engine.New(r.config)
	r.Start()
}

// kill closes the store first, so that nothing under way gets to record its end.
func (r *rig) kill() {
	Check(r, r.db.Close())
	over, cancel := context.WithCancel(context.Background())
	cancel()
	r.Stop(over)
}

// Write takes the server's log.
func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *rig) transact(_ context.Context, write bool, run func() error) func() error {
	var onWrite func() error
	r.locked(func() { onWrite = r.onWrite })
	return func() error {
		if write && onWrite != nil {
			if err := onWrite(); err != nil {
				return err
			}
		}
		return run()
	}
}

// failWrites has every write fail for some time from now.
func (r *rig) failWrites(lasts time.Duration) {
	until := time.Now().Add(lasts)
	r.locked(func() {
		r.onWrite = func() error {
			if time.Now().Before(until) {
				return errors.New("the database is away")
			}
			return nil
		}
	})
}

// on runs a fault before each call that starts with a prefix, such as "erp GET /invoices/".
func (r *rig) on(prefix string, fault func(ctx context.Context) *connector.Outcome) {
	r.locked(func() {
		r.onCall = func(ctx context.Context, call string) *connector.Outcome {
			if strings.HasPrefix(call, prefix) {
				return fault(ctx)
			}
			return nil
		}
	})
}

func hang(ctx context.Context) *connector.Outcome {
	<-ctx.Done()
	return &connector.Outcome{Detail: "timeout"}
}

// port is one connector's way to the target, which acts twice if it is asked twice.
type port struct {
	*rig
	name string
}

func (port) Close() {}

func (p port) Do(ctx context.Context, request canon.Object) connector.Outcome {
	path, isRead := request["get"].(string)
	call := p.name + " GET " + path
	if !isRead {
		call = fmt.Sprint(p.name, " POST ", request["json"].(canon.Object)["name"])
	}
	var onCall func(context.Context, string) *connector.Outcome
	p.locked(func() { onCall = p.onCall })
	if onCall != nil {
		if outcome := onCall(ctx, call); outcome != nil {
			return *outcome
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	status := int64(200)
	switch name, isReadback := strings.CutPrefix(path, "/effects/"); {
	case !isRead:
		p.ledger = append(p.ledger, strings.TrimPrefix(call, p.name+" POST "))
	case isReadback && !slices.Contains(p.ledger, name):
		status = 404
	}
	result := canon.Object{"ok": status == 200, "status": canon.Int(status), "body": canon.Object{"status": p.status}}
	return connector.Outcome{Delivery: connector.Answered, Result: result}
}

func (r *rig) paid() (names []string) {
	r.locked(func() { names = slices.Clone(r.ledger) })
	return names
}

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) step(by time.Duration) { r.offset.Add(int64(by)) }

func (r *rig) authority() *auth.Service {
	return auth.New(r.config.Store, r.config.Releases, r.config.Log)
}

func (r *rig) issue(ttl time.Duration) *kernel.Grant {
	terms := api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"*"}}
	issued := Must(r.authority().IssueGrant(r.Context(), admin, api.NewGrant{Terms: terms, TTL: api.Duration(ttl)}))(r)
	grant, _, err := r.authority().GrantByToken(r.Context(), issued.Token)
	Check(r, err)
	return grant
}

func (r *rig) decide(action string, text any) api.Decision {
	r.Helper()
	return Must(r.Propose(r.Context(), engine.Request{Grant: r.grant}, Do(action, text)))(r)
}

// begin proposes, lets all happen that can at once, and gives the intent's id.
func (r *rig) begin(action string, text any) string {
	r.Helper()
	d := r.decide(action, text)
	if d.Intent == nil {
		r.Fatal("it was not taken on:", d.Reasons)
	}
	r.pass(time.Millisecond)
	return d.Intent.ID
}

// queue makes intents that wait for the scheduler, which starts on them once prepare has run.
func (r *rig) queue(action string, count int, prepare func()) (ids []string) {
	r.kill()
	r.start()
	r.Stop(r.Context())
	for n := range count {
		ids = append(ids, r.begin(action, n))
	}
	prepare()
	r.Engine = engine.New(r.config)
	r.Start()
	return ids
}

func (r *rig) state(id string) api.State { return Must(r.ShowIntent(r.Context(), admin, id))(r).State }

func (r *rig) worker() api.Worker {
	token := Must(r.authority().EnrolWorker(r.Context(), admin, api.Worker{ID: "workload:one", Connectors: []string{"teller"}}))(r).Token
	return *Must(r.authority().Worker(r.Context(), token))(r)
}

func (r *rig) claim(w api.Worker) *api.Lease {
	r.Helper()
	lease := Must(r.Claim(r.Context(), engine.Claim{Worker: w, Wait: 2 * time.Second}))(r)
	if lease == nil {
		r.Fatal("the claim got nothing")
	}
	return lease
}
