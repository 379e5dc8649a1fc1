package store

import (
	"context"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// ReadTx is a transaction that can only read. After a read returns an error, the values returned with it mean nothing.
type ReadTx struct{ tx *txn }

// WriteTx is a transaction that can also write. A method without results queues its statements. If one of them fails,
// the next read or the commit returns the error.
type WriteTx struct{ *ReadTx }

func reading(op func(*ReadTx) error) func(*txn) error {
	return func(tx *txn) error { return op(&ReadTx{tx}) }
}
func writing(op func(*WriteTx) error) func(*txn) error {
	return func(tx *txn) error { return op(&WriteTx{&ReadTx{tx}}) }
}

// Get runs op in [Store.Read] and returns its result, or the zero value with an error.
func Get[T any](ctx context.Context, s *Store, op func(*ReadTx) (T, error)) (T, error) {
	var value, zero T
	err := s.Read(ctx, func(tx *ReadTx) (err error) {
		value, err = op(tx)
		return err
	})
	if err != nil {
		return zero, err
	}
	return value, nil
}

func (s *Store) WriteAsync(ctx context.Context, op func(*WriteTx) error) func() error {
	return s.txWriteAsync(ctx, writing(op))
}
func (s *Store) WriteAfter(ctx context.Context, after time.Duration, op func(*WriteTx) error) func() (bool, error) {
	return s.txWriteAfter(ctx, after, writing(op))
}
func (tx *WriteTx) ExtendLog(limit int) (int, error)     { return tx.tx.Tree().Extend(limit) }
func (tx *ReadTx) LogHead() (evidence.Checkpoint, error) { return tx.tx.Tree().Head() }
func (s *Store) Read(ctx context.Context, op func(*ReadTx) error) error {
	return s.txRead(ctx, reading(op))
}
func (s *Store) ReadNoSnapshot(ctx context.Context, op func(*ReadTx) error) error {
	return s.txReadNoSnapshot(ctx, reading(op))
}
func (s *Store) Write(ctx context.Context, op func(*WriteTx) error) error {
	return s.txWrite(ctx, writing(op))
}
func (s *Store) WriteExclusive(ctx context.Context, op func(*WriteTx) error) error {
	return s.txWriteExclusive(ctx, writing(op))
}
func (s *Store) WriteUnverified(ctx context.Context, op func(*WriteTx) error) error {
	return s.txWriteUnverified(ctx, writing(op))
}
func (tx *WriteTx) PutPreApproval(a *kernel.PreApproval) { tx.tx.PutPreApproval(a) }
func (tx *ReadTx) PreApproval(id string) (*kernel.PreApproval, error) {
	got := tx.tx.PreApproval(id)
	return got, tx.tx.err
}
func (tx *ReadTx) PreApprovals(cursor int64, limit int) ([]*kernel.PreApproval, int64, error) {
	got, next := tx.tx.PreApprovals(cursor, limit)
	return got, next, tx.tx.err
}
func (tx *ReadTx) UsablePreApprovals() ([]*kernel.PreApproval, error) {
	got := tx.tx.UsablePreApprovals()
	return got, tx.tx.err
}
func (tx *WriteTx) WithdrawPreApproval(a *kernel.PreApproval, by string) (*kernel.PreApproval, error) {
	return tx.tx.WithdrawPreApproval(a, by)
}
func (tx *WriteTx) WithdrawPreApprovals(key, by string) error {
	return tx.tx.WithdrawPreApprovals(key, by)
}
func (tx *WriteTx) LockAuthority(id string)          { tx.tx.LockAuthority(id) }
func (tx *WriteTx) ShareAuthority(ids ...string)     { tx.tx.ShareAuthority(ids...) }
func (tx *ReadTx) Case(id string) (*api.Case, error) { got := tx.tx.Case(id); return got, tx.tx.err }
func (tx *ReadTx) CaseVersion(id string) (int64, error) {
	got := tx.tx.CaseVersion(id)
	return got, tx.tx.err
}
func (tx *ReadTx) CaseAt(id string, version int64) (*api.Case, error) {
	got := tx.tx.CaseAt(id, version)
	return got, tx.tx.err
}
func (tx *WriteTx) PutCase(c *api.Case) { tx.tx.PutCase(c) }
func (tx *ReadTx) Cases(cursor int64, limit int) ([]*api.Case, int64, error) {
	got, next := tx.tx.Cases(cursor, limit)
	return got, next, tx.tx.err
}
func (tx *ReadTx) CaseHistory(id string, cursor int64, limit int) ([]*api.Case, int64, error) {
	got, next := tx.tx.CaseHistory(id, cursor, limit)
	return got, next, tx.tx.err
}
func (tx *WriteTx) PutClaim(caseID string, c *api.CaseClaim) { tx.tx.PutClaim(caseID, c) }
func (tx *ReadTx) CaseIntents(id string, mostDone int) ([]*kernel.Intent, error) {
	got := tx.tx.CaseIntents(id, mostDone)
	return got, tx.tx.err
}
func (tx *ReadTx) CaseOutputs(id string, limit int) ([]string, error) {
	got := tx.tx.CaseOutputs(id, limit)
	return got, tx.tx.err
}
func (tx *WriteTx) EraseCase(id string) (int, error) {
	got := tx.tx.EraseCase(id)
	return got, tx.tx.err
}
func (tx *ReadTx) HasCommit(c Commit) (bool, error) { got := tx.tx.HasCommit(c); return got, tx.tx.err }
func (tx *ReadTx) Server() (string, bool, error) {
	got, next := tx.tx.Server()
	return got, next, tx.tx.err
}
func (tx *ReadTx) ConfigState() (ConfigState, error) {
	got := tx.tx.ConfigState()
	return got, tx.tx.err
}
func (tx *WriteTx) SetConfigState(s ConfigState) { tx.tx.SetConfigState(s) }
func (tx *WriteTx) Erase(story string, erased *kernel.Intent) (int, error) {
	got := tx.tx.Erase(story, erased)
	return got, tx.tx.err
}
func (tx *WriteTx) AddWorkerRead(e WorkerRead) { tx.tx.AddWorkerRead(e) }
func (tx *ReadTx) WorkerRead(id string) (*WorkerRead, error) {
	got := tx.tx.WorkerRead(id)
	return got, tx.tx.err
}
func (tx *ReadTx) UnclaimedWorkerReads(connector string, limit int) ([]string, error) {
	got := tx.tx.UnclaimedWorkerReads(connector, limit)
	return got, tx.tx.err
}
func (tx *WriteTx) UpdateWorkerRead(e *WorkerRead) { tx.tx.UpdateWorkerRead(e) }
func (tx *WriteTx) DeleteWorkerRead(id string)     { tx.tx.DeleteWorkerRead(id) }
func (tx *WriteTx) Record(events ...kernel.Event)  { tx.tx.Record(events...) }
func (tx *ReadTx) Timeline(subject string, cursor int64, limit int) ([]*api.Event, int64, error) {
	got, next := tx.tx.Timeline(subject, cursor, limit)
	return got, next, tx.tx.err
}
func (tx *ReadTx) Facts(w kernel.FactQuery) (kernel.Facts, error) {
	got := tx.tx.Facts(w)
	return got, tx.tx.err
}
func (tx *ReadTx) SignIn(person string) (*SignIn, error) {
	got := tx.tx.SignIn(person)
	return got, tx.tx.err
}
func (tx *WriteTx) PutSignIn(person string, s SignIn) { tx.tx.PutSignIn(person, s) }
func (tx *WriteTx) LockGrantByToken(hash string) (*kernel.Grant, error) {
	got := tx.tx.LockGrantByToken(hash)
	return got, tx.tx.err
}
func (tx *WriteTx) UseProof(id string, until time.Time) (bool, error) {
	got := tx.tx.UseProof(id, until)
	return got, tx.tx.err
}
func (tx *WriteTx) DeleteExpiredProofs(before time.Time) { tx.tx.DeleteExpiredProofs(before) }
func (tx *ReadTx) Intent(id string) (*kernel.Intent, error) {
	got := tx.tx.Intent(id)
	return got, tx.tx.err
}
func (tx *WriteTx) ReloadIfChanged(w IntentSnapshot) (*kernel.Intent, error) {
	got := tx.tx.ReloadIfChanged(w)
	return got, tx.tx.err
}
func (tx *ReadTx) PeekIntent(id string) (*kernel.Intent, error) {
	got := tx.tx.PeekIntent(id)
	return got, tx.tx.err
}
func (tx *WriteTx) Apply(c *kernel.Change) IntentSnapshot { return tx.tx.Apply(c) }
func (tx *ReadTx) Intents(states []api.State, cursor int64, limit int) ([]*kernel.Intent, int64, error) {
	got, next := tx.tx.Intents(states, cursor, limit)
	return got, next, tx.tx.err
}
func (tx *ReadTx) EachIntent(action string, visit func(*kernel.Intent) error) error {
	return tx.tx.EachIntent(action, visit)
}
func (tx *ReadTx) WaitingIntents(grant string) ([]*kernel.Intent, error) {
	got := tx.tx.WaitingIntents(grant)
	return got, tx.tx.err
}
func (tx *ReadTx) StateStats(state api.State) (int64, time.Duration, error) {
	got, next := tx.tx.StateStats(state)
	return got, next, tx.tx.err
}
func (tx *ReadTx) OpenIntents() ([]*kernel.Intent, error) {
	got := tx.tx.OpenIntents()
	return got, tx.tx.err
}
func (tx *WriteTx) PutLastRead(r *kernel.LastRead, began time.Time) { tx.tx.PutLastRead(r, began) }
func (tx *ReadTx) Sequel(i *kernel.Intent) (kernel.FollowUps, error) {
	got := tx.tx.Sequel(i)
	return got, tx.tx.err
}
func (tx *ReadTx) LaterChanges(i *kernel.Intent) (kernel.LaterChanges, error) {
	got := tx.tx.LaterChanges(i)
	return got, tx.tx.err
}
func (tx *WriteTx) LockLog()               { tx.tx.LockLog() }
func (tx *ReadTx) LogSize() (int64, error) { got := tx.tx.LogSize(); return got, tx.tx.err }
func (tx *ReadTx) CountUnsequenced(limit int) (int64, error) {
	got := tx.tx.CountUnsequenced(limit)
	return got, tx.tx.err
}
func (tx *ReadTx) Checkpoint() (string, error)  { got := tx.tx.Checkpoint(); return got, tx.tx.err }
func (tx *WriteTx) SetCheckpoint(signed string) { tx.tx.SetCheckpoint(signed) }
func (tx *ReadTx) LogEntries(from int64, limit int, bare bool) ([]evidence.Entry, error) {
	got := tx.tx.LogEntries(from, limit, bare)
	return got, tx.tx.err
}
func (tx *ReadTx) LogEntriesOf(subject string) ([]evidence.Entry, error) {
	got := tx.tx.LogEntriesOf(subject)
	return got, tx.tx.err
}
func (tx *ReadTx) Losses() (Losses, error)                   { got := tx.tx.Losses(); return got, tx.tx.err }
func (tx *WriteTx) AddLoss(from time.Time, outlets []string) { tx.tx.AddLoss(from, outlets) }
func (tx *WriteTx) CloseLoss()                               { tx.tx.CloseLoss() }
func (tx *ReadTx) MeterName(meter string) string             { return tx.tx.MeterName(meter) }
func (tx *ReadTx) MeterUsage(c policy.Charge) (int64, error) {
	got := tx.tx.MeterUsage(c)
	return got, tx.tx.err
}
func (tx *WriteTx) ChargeRead(holder string, charges []policy.Charge) {
	tx.tx.ChargeRead(holder, charges)
}
func (tx *ReadTx) Halts() ([]api.Halt, error)     { got := tx.tx.Halts(); return got, tx.tx.err }
func (tx *WriteTx) PutHalt(h api.Halt)            { tx.tx.PutHalt(h) }
func (tx *WriteTx) DeleteHalt(connector string)   { tx.tx.DeleteHalt(connector) }
func (tx *ReadTx) SigningKeys() ([]string, error) { got := tx.tx.SigningKeys(); return got, tx.tx.err }
func (tx *WriteTx) AddSigningKey(public string)   { tx.tx.AddSigningKey(public) }
func (tx *WriteTx) MarkBackup(taken time.Time)    { tx.tx.MarkBackup(taken) }
func (tx *ReadTx) BackupMark() (string, error)    { got := tx.tx.BackupMark(); return got, tx.tx.err }
func (tx *WriteTx) DeleteBackupMark()             { tx.tx.DeleteBackupMark() }
func (tx *ReadTx) Backlogs() (map[string]Backlog, error) {
	got := tx.tx.Backlogs()
	return got, tx.tx.err
}
func (tx *ReadTx) Destination(name string) (*Destination, error) {
	got := tx.tx.Destination(name)
	return got, tx.tx.err
}
func (tx *WriteTx) PutDestination(name string, o *Destination) { tx.tx.PutDestination(name, o) }
func (tx *ReadTx) NextNotification(outlet string) (*Notification, error) {
	got := tx.tx.NextNotification(outlet)
	return got, tx.tx.err
}
func (tx *WriteTx) PostponeNotification(id string, until time.Time) {
	tx.tx.PostponeNotification(id, until)
}
func (tx *WriteTx) DeleteNotification(id string) { tx.tx.DeleteNotification(id) }
func (tx *WriteTx) TrimOutbox(outlet string, madeBy time.Time, keep int) ([]string, error) {
	got := tx.tx.TrimOutbox(outlet, madeBy, keep)
	return got, tx.tx.err
}
func (tx *ReadTx) Session(hash string) (*Session, error) {
	got := tx.tx.Session(hash)
	return got, tx.tx.err
}
func (tx *WriteTx) AddSession(p Session, most int) { tx.tx.AddSession(p, most) }
func (tx *WriteTx) DeleteSession(hash string)      { tx.tx.DeleteSession(hash) }
func (tx *WriteTx) DeleteSessions(person string)   { tx.tx.DeleteSessions(person) }
func (tx *ReadTx) Grant(id string) (*kernel.Grant, error) {
	got := tx.tx.Grant(id)
	return got, tx.tx.err
}
func (tx *ReadTx) GrantByToken(hash string) (*kernel.Grant, error) {
	got := tx.tx.GrantByToken(hash)
	return got, tx.tx.err
}
func (tx *WriteTx) AddGrant(g *kernel.Grant, tokenHash string) { tx.tx.AddGrant(g, tokenHash) }
func (tx *ReadTx) GrantTree(root string) ([]*kernel.Grant, error) {
	got := tx.tx.GrantTree(root)
	return got, tx.tx.err
}
func (tx *WriteTx) LockGrantTree(root string) { tx.tx.LockGrantTree(root) }
func (tx *WriteTx) GrantTreeSize(root string) (int64, error) {
	got := tx.tx.GrantTreeSize(root)
	return got, tx.tx.err
}
func (tx *ReadTx) AgentGrants(agent string) ([]*kernel.Grant, error) {
	got := tx.tx.AgentGrants(agent)
	return got, tx.tx.err
}
func (tx *WriteTx) UpdateGrant(g *kernel.Grant) { tx.tx.UpdateGrant(g) }
func (tx *ReadTx) Grants(liveOnly bool, cursor int64, limit int) ([]*kernel.Grant, int64, error) {
	got, next := tx.tx.Grants(liveOnly, cursor, limit)
	return got, next, tx.tx.err
}
func (tx *ReadTx) Person(id string) (*api.Person, error) {
	got := tx.tx.Person(id)
	return got, tx.tx.err
}
func (tx *ReadTx) PersonByToken(hash string) (*api.Person, error) {
	got := tx.tx.PersonByToken(hash)
	return got, tx.tx.err
}
func (tx *ReadTx) People() ([]*api.Person, error)            { got := tx.tx.People(); return got, tx.tx.err }
func (tx *WriteTx) PutPerson(p api.Person, tokenHash string) { tx.tx.PutPerson(p, tokenHash) }
func (tx *WriteTx) DeletePerson(id string)                   { tx.tx.DeletePerson(id) }
func (tx *ReadTx) Worker(id string) (*api.Worker, error) {
	got := tx.tx.Worker(id)
	return got, tx.tx.err
}
func (tx *WriteTx) DeleteWorker(id string) { tx.tx.DeleteWorker(id) }
func (tx *ReadTx) WorkerByToken(hash string) (*api.Worker, error) {
	got := tx.tx.WorkerByToken(hash)
	return got, tx.tx.err
}
func (tx *WriteTx) PutWorker(w api.Worker, tokenHash string) { tx.tx.PutWorker(w, tokenHash) }
func (tx *ReadTx) IdempotencyRecord(grant, key string) (*IdempotencyRecord, error) {
	got := tx.tx.IdempotencyRecord(grant, key)
	return got, tx.tx.err
}
func (tx *WriteTx) PutIdempotencyRecord(grant, key string, k IdempotencyRecord) {
	tx.tx.PutIdempotencyRecord(grant, key, k)
}
func (tx *ReadTx) LastEventTime() (time.Time, error) {
	got := tx.tx.LastEventTime()
	return got, tx.tx.err
}
func (tx *ReadTx) CanRead(v kernel.ReadScope, id string) (bool, error) {
	got := tx.tx.CanRead(v, id)
	return got, tx.tx.err
}
func (tx *ReadTx) OldestIntents(state api.State, v kernel.ReadScope, cursor int64, limit int) ([]*kernel.Intent, int64, error) {
	got, next := tx.tx.OldestIntents(state, v, cursor, limit)
	return got, next, tx.tx.err
}
func (tx *ReadTx) QueueEntries(queue Queue, connector string, limit int, skip ...string) ([]QueueEntry, error) {
	got := tx.tx.QueueEntries(queue, connector, limit, skip...)
	return got, tx.tx.err
}
func (tx *WriteTx) Postpone(queue Queue, id string, until time.Time) {
	tx.tx.Postpone(queue, id, until)
}
func (tx *ReadTx) QueueLength(connector string, limit int) (int, error) {
	got := tx.tx.QueueLength(connector, limit)
	return got, tx.tx.err
}
func (tx *ReadTx) QueuedConnectors(queue Queue) ([]string, error) {
	got := tx.tx.QueuedConnectors(queue)
	return got, tx.tx.err
}
func (tx *WriteTx) RequeueAll() { tx.tx.RequeueAll() }
func (tx *ReadTx) NotBefore(connector string) (time.Time, error) {
	got := tx.tx.NotBefore(connector)
	return got, tx.tx.err
}
func (tx *WriteTx) ExtendNotBefore(connector string, until time.Time) {
	tx.tx.ExtendNotBefore(connector, until)
}
func (tx *ReadTx) ActiveRelease() (string, error) {
	got := tx.tx.ActiveRelease()
	return got, tx.tx.err
}
func (tx *WriteTx) ActivateRelease(digest string, source []byte) {
	tx.tx.ActivateRelease(digest, source)
}
func (tx *WriteTx) PutRelease(digest string, source []byte) { tx.tx.PutRelease(digest, source) }
func (tx *ReadTx) ReleaseSource(digest string) ([]byte, error) {
	got := tx.tx.ReleaseSource(digest)
	return got, tx.tx.err
}
func (tx *ReadTx) Rollout() (api.Rollout, error) { got := tx.tx.Rollout(); return got, tx.tx.err }
func (tx *ReadTx) RolloutVersion() (string, error) {
	got := tx.tx.RolloutVersion()
	return got, tx.tx.err
}
func (tx *WriteTx) SetRollout(r api.Rollout) { tx.tx.SetRollout(r) }
func (tx *ReadTx) Manifest(id string) (*Manifest, error) {
	got := tx.tx.Manifest(id)
	return got, tx.tx.err
}
func (tx *ReadTx) ManifestSource(id string) ([]byte, error) {
	got := tx.tx.ManifestSource(id)
	return got, tx.tx.err
}
func (tx *WriteTx) AddManifest(m *Manifest, source []byte) { tx.tx.AddManifest(m, source) }
func (tx *WriteTx) UpdateManifest(m *Manifest)             { tx.tx.UpdateManifest(m) }
func (tx *ReadTx) Manifests(cursor int64, limit int) ([]*Manifest, int64, error) {
	got, next := tx.tx.Manifests(cursor, limit)
	return got, next, tx.tx.err
}
func (tx *WriteTx) AddFindings(findings map[string]Finding) { tx.tx.AddFindings(findings) }
func (tx *ReadTx) Findings() ([]Finding, error)             { got := tx.tx.Findings(); return got, tx.tx.err }
func (tx *WriteTx) ClearFindings()                          { tx.tx.ClearFindings() }
func (tx *ReadTx) IdentitySchemes() (map[string]string, error) {
	got := tx.tx.IdentitySchemes()
	return got, tx.tx.err
}
func (tx *WriteTx) SetIdentityScheme(action, digest string) { tx.tx.SetIdentityScheme(action, digest) }
func (tx *ReadTx) LastFile() (*osfile.ID, error)            { got := tx.tx.LastFile(); return got, tx.tx.err }
func (tx *WriteTx) SetLastFile(id osfile.ID)                { tx.tx.SetLastFile(id) }
func (tx *ReadTx) Heartbeat() (Replica, error)              { got := tx.tx.Heartbeat(); return got, tx.tx.err }
func (tx *ReadTx) ConfirmedTimeline() (Timeline, error) {
	got := tx.tx.ConfirmedTimeline()
	return got, tx.tx.err
}
func (tx *WriteTx) ConfirmTimeline(t Timeline) { tx.tx.ConfirmTimeline(t) }
func (tx *ReadTx) Replicas() (map[string]Replica, error) {
	got := tx.tx.Replicas()
	return got, tx.tx.err
}
func (tx *WriteTx) PutReplica(id string, r Replica) { tx.tx.PutReplica(id, r) }
func (tx *WriteTx) DeleteReplica(id string)         { tx.tx.DeleteReplica(id) }
func (tx *ReadTx) LiveRootGrants() ([]*kernel.Grant, error) {
	got := tx.tx.LiveRootGrants()
	return got, tx.tx.err
}
func (tx *ReadTx) RemovedAt(person string) (time.Time, error) {
	got := tx.tx.RemovedAt(person)
	return got, tx.tx.err
}
func (tx *WriteTx) DeleteSignIn(person string)        { tx.tx.DeleteSignIn(person) }
func (tx *ReadTx) Run(id string) (*kernel.Run, error) { got := tx.tx.Run(id); return got, tx.tx.err }
func (tx *WriteTx) PutRun(r *kernel.Run)              { tx.tx.PutRun(r) }
func (tx *ReadTx) Runs(requestor string, cursor int64, limit int) ([]*kernel.Run, int64, error) {
	got, next := tx.tx.Runs(requestor, cursor, limit)
	return got, next, tx.tx.err
}
func (tx *ReadTx) RunOwner(r *kernel.Run) (*kernel.Grant, error) {
	got := tx.tx.RunOwner(r)
	return got, tx.tx.err
}
func (tx *ReadTx) IsRunParticipant(run, grant string) (bool, error) {
	got := tx.tx.IsRunParticipant(run, grant)
	return got, tx.tx.err
}
func (tx *WriteTx) AddTurn(run string, t *kernel.Turn)    { tx.tx.AddTurn(run, t) }
func (tx *WriteTx) AddStep(r *kernel.Run, s *kernel.Step) { tx.tx.AddStep(r, s) }
func (tx *WriteTx) MarkStepReturned(r *kernel.Run)        { tx.tx.MarkStepReturned(r) }
func (tx *ReadTx) Steps(run string) ([]*kernel.Step, error) {
	got := tx.tx.Steps(run)
	return got, tx.tx.err
}
func (tx *ReadTx) StepArgs(s api.Step) (string, error) {
	got := tx.tx.StepArgs(s)
	return got, tx.tx.err
}
func (tx *ReadTx) Runtime(id string) (*api.Runtime, error) {
	got := tx.tx.Runtime(id)
	return got, tx.tx.err
}
func (tx *ReadTx) Runtimes() ([]*api.Runtime, error) { got := tx.tx.Runtimes(); return got, tx.tx.err }
func (tx *WriteTx) PutRuntime(r api.Runtime)         { tx.tx.PutRuntime(r) }
func (tx *WriteTx) DeleteRuntime(id string)          { tx.tx.DeleteRuntime(id) }
func (tx *ReadTx) Search(q Query, cursor int64, limit int) ([]*api.Story, int64, error) {
	got, next := tx.tx.Search(q, cursor, limit)
	return got, next, tx.tx.err
}
func (tx *ReadTx) SearchIntents(q Query, cursor int64, limit int) ([]*kernel.Intent, int64, error) {
	got, next := tx.tx.SearchIntents(q, cursor, limit)
	return got, next, tx.tx.err
}
func (tx *ReadTx) SearchEntry(id string) (*api.Story, error) {
	got := tx.tx.SearchEntry(id)
	return got, tx.tx.err
}
func (tx *WriteTx) Signal(topic string) { tx.tx.Signal(topic) }
func (tx *ReadTx) ActionsWithContent() ([]string, error) {
	got := tx.tx.ActionsWithContent()
	return got, tx.tx.err
}
func (tx *ReadTx) ExpiredEntries(action string, by time.Time, limit int) ([]string, error) {
	got := tx.tx.ExpiredEntries(action, by, limit)
	return got, tx.tx.err
}
func (tx *ReadTx) LinkedIntents(id string) ([]string, error) {
	got := tx.tx.LinkedIntents(id)
	return got, tx.tx.err
}
func (tx *ReadTx) FenceNeighbors(i *kernel.Intent) ([]*kernel.Intent, error) {
	got := tx.tx.FenceNeighbors(i)
	return got, tx.tx.err
}
func (tx *ReadTx) Meters(budget policy.Budget, limit int) ([]Meter, error) {
	got := tx.tx.Meters(budget, limit)
	return got, tx.tx.err
}
func (tx *ReadTx) DecisionCounts(since time.Time) (map[DecisionBucket]int64, error) {
	got := tx.tx.DecisionCounts(since)
	return got, tx.tx.err
}
func (tx *WriteTx) AddTask(t Task)               { tx.tx.AddTask(t) }
func (tx *ReadTx) Task(id string) (*Task, error) { got := tx.tx.Task(id); return got, tx.tx.err }
func (tx *ReadTx) Tasks(grant, context string, limit int) ([]*Task, error) {
	got := tx.tx.Tasks(grant, context, limit)
	return got, tx.tx.err
}
func (tx *ReadTx) Now() time.Time { return tx.tx.Now() }

func (tx *ReadTx) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	return tx.tx.Tree().ReadHashes(indexes)
}

// Tx is the name by which the commands know a write transaction.
type Tx = WriteTx

func (tx *WriteTx) LastEventTime() time.Time { return tx.tx.LastEventTime() }
