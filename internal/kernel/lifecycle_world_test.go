package kernel_test

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure/softkey"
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
	"github.com/doorsill/doorsill/internal/service/history"
	"github.com/doorsill/doorsill/internal/service/record"
	"github.com/doorsill/doorsill/internal/store"
	_ "github.com/doorsill/doorsill/internal/testkit/lessgc" // for speed
	"github.com/doorsill/doorsill/internal/testkit/scratch"
)

// world is the engine and services that a transcript drives, with a real database and a simulated target.
type world struct {
	t                *testing.T
	folder, database string
	document         canon.Object
	target           *target

	*engine.Engine
	Store     *store.Store
	running   bool
	history   *history.Monitor
	tokens    map[string]string
	agent     string
	intents   []string // in the order that they were first seen
	stateHash string
	last      api.Decision
	lease     *api.Lease
	lastID    string // the id of the last output or pre-approval
	refusal   string // the error from adding the last claim

	authenticators map[string]softkey.Authenticator
	asserted       *api.Assertion
}

var admin = api.Person{ID: kernel.Admin, Roles: []string{kernel.AdminRole}}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parseYAML(text string) any {
	var faults yamlfile.Diagnostics
	root := yamlfile.Parse("transcript", []byte(text), &faults)
	if faults != nil {
		panic(faults)
	}
	return root.Value()
}

func newWorld(t *testing.T) *world {
	w := &world{
		t: t, folder: scratch.MemoryFolder(t), database: "live", tokens: map[string]string{},
		authenticators: map[string]softkey.Authenticator{},
		document:       parseYAML(string(must(os.ReadFile("testdata/release.yaml")))).(canon.Object),
		target:         &target{records: map[string]canon.Object{}, down: map[string]bool{}},
	}
	t.Cleanup(w.kill)
	return w
}

// patch sets the value at a dotted path of the release. A nil value removes it.
func (w *world) patch(path string, value any) {
	at, keys := w.document, strings.Split(path, ".")
	for _, key := range keys[:len(keys)-1] {
		if at[key] == nil {
			at[key] = canon.Object{}
		}
		at = at[key].(canon.Object)
	}
	at[keys[len(keys)-1]] = value
	if value == nil {
		delete(at, keys[len(keys)-1])
	}
}

func (w *world) options() release.Options {
	kind := *httpconnector.Kind
	kind.Open = func(settings *yamlfile.Node) connector.Opened {
		url := settings.Get("url").Text()
		return connector.Opened{Connector: targetConnector{w.target, strings.Contains(url, "elsewhere")}, Destination: url}
	}
	return release.Options{Kinds: []*connector.Kind{&kind, external.Kind}}
}

func (w *world) start() error {
	path := filepath.Join(w.folder, "doorsill.yaml")
	must(0, os.WriteFile(path, canon.Bytes(w.document), 0o600))
	db := must(store.Open(w.t.Context(), filepath.Join(w.folder, w.database)))
	must(keys.Unlock(w.t.Context(), db, false))
	log := slog.New(slog.NewTextHandler(w.t.Output(), nil))
	d := active.New(db, w.options(), log)
	if err := d.Activate(w.t.Context(), must(release.Load(path, d.Options()))); err != nil {
		must(0, db.Close())
		return err
	}
	w.history = must(history.Open(w.t.Context(), db, d, log, w.folder, filepath.Join(w.folder, w.database)))
	must(0, w.history.Start(w.t.Context()))
	w.Store = db
	w.Engine = engine.New(engine.Config{Store: db, Releases: d, Log: log, Keys: func() signing.Keys { return keys }})
	w.Start()
	w.running = true
	return nil
}

func (w *world) backUp() {
	w.grant() // create the grant now, so that the backup has it
	backup := must(store.Open(w.t.Context(), filepath.Join(w.folder, "backup")))
	must(w.Store.Backup(w.t.Context(), backup))
	must(0, backup.Close())
}

// kill simulates a crash. It closes the store first, so that work in progress cannot record its result.
func (w *world) kill() {
	if !w.running {
		return
	}
	must(0, w.history.Save())
	must(0, w.Store.Close())
	over, cancel := context.WithCancel(context.Background())
	cancel()
	w.Stop(over)
	w.running = false
}

func (w *world) authService() *auth.Service {
	return auth.New(w.Store, w.Releases(), slog.New(slog.DiscardHandler))
}

// actAs switches to the grant with this name, issuing it with these terms on first use.
func (w *world) actAs(name, terms string) {
	w.agent = name
	if w.tokens[name] != "" {
		return
	}
	asked := api.NewGrant{
		Terms: api.Terms{Requestor: "person:clerk", Agent: "agent:" + name, Actions: []string{"*"}},
		TTL:   api.Duration(1000 * time.Hour),
	}
	must(0, canon.Decode(canon.Bytes(parseYAML("{"+terms+"}")), &asked))
	w.tokens[name] = must(w.authService().IssueGrant(w.t.Context(), admin, asked)).Token
}

func (w *world) grant() *kernel.Grant {
	if w.agent == "" {
		w.actAs("first", "")
	}
	grant, _, err := w.authService().GrantByToken(w.t.Context(), w.tokens[w.agent])
	return must(grant, err)
}

// person enrols and returns the person with this name. Their role is the name without any trailing digits.
func (w *world) person(name string) api.Person {
	p := api.Person{ID: "person:" + name, Roles: []string{strings.TrimRight(name, "0123456789")}}
	if p.ID == kernel.Admin {
		must(0, auth.BootstrapAdmin(w.t.Context(), w.Store, false, func() (string, error) { return "token", nil }))
	} else {
		must(w.authService().EnrolPerson(w.t.Context(), admin, p))
	}
	return p
}

var keys = signing.Keys(nil).Rotated()

func (w *world) recordService() *record.Service {
	return record.New(record.Config{Store: w.Store, Releases: w.Releases(), Keys: func() signing.Keys { return keys }})
}

// verifyExport verifies and replays the export, and compares each intent with its envelope in the export.
func (w *world) verifyExport() {
	if !w.running { // the transcript ended with a failed start
		return
	}
	var export bytes.Buffer
	var entries []evidence.Entry
	must(0, w.recordService().Export(w.t.Context(), &export))
	must(evidence.Verifier{
		Keys:  keys.Verifiers(w.Store.Origin()),
		Visit: func(e evidence.Entry) error { entries = append(entries, e); return nil },
	}.Verify(bytes.NewReader(export.Bytes())))
	w.replay(export.Bytes(), entries)
	intents, _, err := w.ListIntents(w.t.Context(), admin, nil, 0, 500)
	for _, i := range must(intents, err) {
		told := must(evidence.NewEnvelope(i.ID, entries))
		if told.State.State != i.State || len(told.Evidence.Attempts) > len(i.Attempts) {
			w.t.Errorf("%s is %s after %d attempts, and the export says %s after %d",
				i.ID, i.State, len(i.Attempts), told.State.State, len(told.Evidence.Attempts))
		}
	}
}
