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

// rig is an engine with a fake target, in a synctest bubble. A test can step its database's clock, and make its
// writes and calls stall or fail.
type rig struct {
	*testing.T
	engine  *engine.Engine
	config  engine.Config
	release string
	path    string
	db      *store.Store
	grant   *kernel.Grant
	offset  atomic.Int64 // of the database's clock

	// mu guards the remaining fields.
	mu sync.Mutex
	// onCall runs before each call. If it returns an outcome, the call does not reach the target.
	onCall  func(ctx context.Context, call string) *connector.Outcome
	onWrite func() error
	ledger  []string
	status  string // of every invoice
	log     bytes.Buffer
}

// withRig runs a test with a new rig. oldnew has pairs of an old text in rigRelease and its replacement.
func withRig(t *testing.T, test func(*rig), oldnew ...string) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		text := strings.NewReplacer(oldnew...).Replace(rigRelease)
		r := &rig{T: t, release: text, path: filepath.Join(t.TempDir(), "db"), status: "open"}
		r.start()
		defer r.crash()
		r.grant = r.issueGrant(100 * time.Hour)
		r.sleep(10 * time.Minute) // otherwise the wait that follows a start would mask the effect of a clock step
		test(r)
	})
}

func (r *rig) start() {
	r.db = Must(store.Open(r.Context(), r.path))(r)
	r.db.SetDatabaseClock(func() time.Time { return time.Now().Add(time.Duration(r.offset.Load())) })
	kind := *httpconnector.Kind
	kind.Open = func(settings *yamlfile.Node) connector.Opened {
		url := settings.Get("url").Text()
		name := strings.TrimSuffix(strings.TrimPrefix(url, "http://"), ".test")
		return connector.Opened{Connector: fakeConnector{r, name}, Destination: url}
	}
	db := r.db.WithClock(time.Now).WithInterceptor(r.transact)
	log := slog.New(slog.NewTextHandler(r, nil))
	options := release.Options{Kinds: []*connector.Kind{&kind, external.Kind}}
	releases := active.New(db, options, log)
	Must(db.SyncClock(r.Context()))(r)
	Check(r, releases.Activate(r.Context(), Must(release.Parse("doorsill.yaml", []byte(r.release), options))(r)))
	r.config = engine.Config{Store: db, Releases: releases, Log: log, Keys: signing.Keys(nil).Rotated}
	r.engine = engine.New(r.config)
	r.engine.Start()
}

// crash closes the store before it stops the engine, so that no job in flight can record its outcome.
func (r *rig) crash() {
	Check(r, r.db.Close())
	over, cancel := context.WithCancel(context.Background())
	cancel()
	r.engine.Stop(over)
}

// Write collects the engine's log.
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

func (r *rig) transact(_ context.Context, write bool, run func() error) error {
	var onWrite func() error
	r.locked(func() { onWrite = r.onWrite })
	if write && onWrite != nil {
		if err := onWrite(); err != nil {
			return err
		}
	}
	return run()
}

// failWrites makes every write fail for the given time.
func (r *rig) failWrites(lasts time.Duration) {
	until := time.Now().Add(lasts)
	r.locked(func() {
		r.onWrite = func() error {
			if time.Now().Before(until) {
				return errors.New("the database is down")
			}
			return nil
		}
	})
}

// beforeCall runs fault before each call that starts with prefix, such as "erp GET /invoices/". It replaces any
// earlier fault.
func (r *rig) beforeCall(prefix string, fault func(ctx context.Context) *connector.Outcome) {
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

// fakeConnector reaches the rig's target, which does not deduplicate requests.
type fakeConnector struct {
	*rig
	name string
}

func (fakeConnector) Close() {}

func (p fakeConnector) Do(ctx context.Context, request canon.Object) connector.Outcome {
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

func (r *rig) sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) stepClock(by time.Duration) { r.offset.Add(int64(by)) }

func (r *rig) authService() *auth.Service {
	return auth.New(r.config.Store, r.config.Releases, r.config.Log)
}

func (r *rig) issueGrant(ttl time.Duration) *kernel.Grant {
	terms := api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"*"}}
	issued := Must(r.authService().IssueGrant(r.Context(), admin, api.NewGrant{Terms: terms, TTL: api.Duration(ttl)}))(r)
	grant, _, err := r.authService().GrantByToken(r.Context(), issued.Token)
	Check(r, err)
	return grant
}

func (r *rig) propose(action string, text any) api.Decision {
	r.Helper()
	return Must(r.engine.Propose(r.Context(), engine.Request{Grant: r.grant}, Do(action, text)))(r)
}

// admit proposes an action, lets the engine do all that it can without waiting, and returns the intent's id.
func (r *rig) admit(action string, text any) string {
	r.Helper()
	d := r.propose(action, text)
	if d.Intent == nil {
		r.Fatal("the proposal was not admitted:", d.Reasons)
	}
	r.sleep(time.Millisecond)
	return d.Intent.ID
}

// queue creates intents while the scheduler is stopped, calls prepare, and then starts a new engine.
func (r *rig) queue(action string, count int, prepare func()) (ids []string) {
	r.crash()
	r.start()
	r.engine.Stop(r.Context())
	for n := range count {
		ids = append(ids, r.admit(action, n))
	}
	prepare()
	r.engine = engine.New(r.config)
	r.engine.Start()
	return ids
}

func (r *rig) state(id string) api.State {
	return Must(r.engine.ShowIntent(r.Context(), admin, id))(r).State
}

func (r *rig) worker() api.Worker {
	worker := api.Worker{ID: "workload:one", Connectors: []string{"teller"}}
	token := Must(r.authService().EnrolWorker(r.Context(), admin, worker))(r).Token
	return *Must(r.authService().Worker(r.Context(), token))(r)
}

func (r *rig) claim(w api.Worker) *api.Lease {
	r.Helper()
	lease := Must(r.engine.Claim(r.Context(), engine.Claim{Worker: w, Wait: 2 * time.Second}))(r)
	if lease == nil {
		r.Fatal("the claim returned no lease")
	}
	return lease
}
