-- +goose Up

-- Times are microseconds since 1970. A body is the record's JSON; the other
-- columns of its row only index it.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE releases (digest TEXT PRIMARY KEY, source BLOB NOT NULL) STRICT;
-- Every release that was pushed or read from a file. Only one that has governed is in releases too.
CREATE TABLE manifests (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, body BLOB NOT NULL, source BLOB NOT NULL) STRICT;
-- How often the trial under way has found each thing.
CREATE TABLE findings (kind TEXT PRIMARY KEY, count INTEGER NOT NULL, body BLOB NOT NULL) STRICT;
-- The keying under which each action's intents have their keys.
CREATE TABLE keyings (action TEXT PRIMARY KEY, digest TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- The public half of every key that has signed.
CREATE TABLE signing_keys (public_key TEXT PRIMARY KEY, added_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
-- Connectors that may not send; * stands for all.
CREATE TABLE halts (connector TEXT PRIMARY KEY, body BLOB NOT NULL) STRICT;

CREATE TABLE people (id TEXT PRIMARY KEY, token_hash TEXT NOT NULL UNIQUE, body BLOB NOT NULL) STRICT;
CREATE TABLE workers (id TEXT PRIMARY KEY, token_hash TEXT NOT NULL UNIQUE, body BLOB NOT NULL) STRICT;
CREATE TABLE runtimes (id TEXT PRIMARY KEY, body BLOB NOT NULL) STRICT;
CREATE TABLE grants (
    seq        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    token_hash TEXT NOT NULL UNIQUE,
    root       TEXT NOT NULL,
    agent      TEXT NOT NULL,
    ends_at    INTEGER NOT NULL,
    body       BLOB NOT NULL
) STRICT;
CREATE INDEX grants_by_root ON grants (root, ends_at);
CREATE INDEX grants_by_agent ON grants (agent, ends_at);

CREATE TABLE intents (
    seq         INTEGER PRIMARY KEY, -- its story's
    id          TEXT NOT NULL UNIQUE,
    action      TEXT NOT NULL,
    grant_id    TEXT NOT NULL,
    requestor   TEXT NOT NULL,
    repeat_of   TEXT,
    undoes      TEXT,
    consequence TEXT NOT NULL,
    state       TEXT NOT NULL,
    since       INTEGER NOT NULL,
    phase       INTEGER NOT NULL, -- 0 void, 1 done, 2 open, 3 open beside another
    connector   TEXT NOT NULL,
    ready_at    INTEGER,
    due_at      INTEGER,
    body        BLOB NOT NULL
) STRICT;
CREATE INDEX intents_by_consequence ON intents (consequence, phase, seq);
CREATE INDEX intents_by_state ON intents (state, seq);
CREATE INDEX intents_for_people ON intents (state, seq, action, requestor) WHERE state IN ('awaiting_approval', 'unknown', 'escalated');
CREATE INDEX intents_ready ON intents (connector, ready_at) WHERE ready_at IS NOT NULL;
CREATE INDEX intents_due ON intents (connector, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX intents_by_repeat ON intents (repeat_of) WHERE repeat_of IS NOT NULL;
CREATE INDEX intents_by_undo ON intents (undoes) WHERE undoes IS NOT NULL;
CREATE UNIQUE INDEX one_open_intent_per_consequence ON intents (consequence) WHERE phase = 2;

-- A fence is named by a digest. Places have its number, so that those of new fences are close together in each index.
CREATE TABLE fences (seq INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, effects INTEGER NOT NULL) STRICT;
-- Where each intent stands at each of its fences.
CREATE TABLE places (
    fence    INTEGER NOT NULL,
    intent   INTEGER NOT NULL,
    standing INTEGER NOT NULL, -- 0 away, 1 queued, 2 holds, 3 holds beside another
    since    INTEGER NOT NULL,
    PRIMARY KEY (fence, intent)
) STRICT, WITHOUT ROWID;
CREATE INDEX places_by_time ON places (fence, since);
CREATE INDEX places_taken ON places (fence, standing DESC, since) WHERE standing > 0;
CREATE UNIQUE INDEX one_holder_per_fence ON places (fence) WHERE standing = 2;

-- A meter's total is the sum of its charges that are later than its since.
CREATE TABLE meters (name TEXT PRIMARY KEY, since INTEGER NOT NULL, total INTEGER NOT NULL, budget TEXT, currency TEXT NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX meters_by_budget ON meters (budget) WHERE budget IS NOT NULL;
CREATE TABLE charges (
    meter      TEXT NOT NULL,
    charged_at INTEGER NOT NULL,
    holder     TEXT NOT NULL,
    amount     INTEGER NOT NULL,
    held       INTEGER NOT NULL, -- 1 while its intent is open, when it counts however old it is
    PRIMARY KEY (meter, charged_at, holder)
) STRICT, WITHOUT ROWID;
-- Without held among its columns, SQLite would rather go through all of a meter's charges.
CREATE INDEX charges_held ON charges (meter, held, charged_at, amount) WHERE held = 1;

CREATE TABLE request_keys (
    grant_id TEXT NOT NULL,
    key      TEXT NOT NULL,
    subject  TEXT NOT NULL,
    body     BLOB NOT NULL,
    PRIMARY KEY (grant_id, key)
) STRICT;
CREATE INDEX request_keys_by_subject ON request_keys (subject);
CREATE TABLE tasks (id TEXT PRIMARY KEY, grant_id TEXT NOT NULL, context TEXT NOT NULL, made_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX tasks_by_grant ON tasks (grant_id, made_at);
CREATE INDEX tasks_by_context ON tasks (grant_id, context, made_at);

-- What each grant was last shown of some resources, which are named by their digest.
CREATE TABLE last_reads (
    grant_id  TEXT NOT NULL,
    resources TEXT NOT NULL,
    read_at   INTEGER NOT NULL,
    body      BLOB NOT NULL,
    PRIMARY KEY (grant_id, resources)
) STRICT, WITHOUT ROWID;

-- Approvals given in advance. One that is used or withdrawn has no usable_until.
CREATE TABLE advances (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, key TEXT NOT NULL, usable_until INTEGER, body BLOB NOT NULL) STRICT;
CREATE INDEX advances_usable ON advances (key, usable_until) WHERE usable_until IS NOT NULL;

-- A case is named by the subject of its events. Erasure leaves only its row in cases.
CREATE TABLE cases (seq INTEGER PRIMARY KEY, subject TEXT NOT NULL UNIQUE, version INTEGER NOT NULL) STRICT;
CREATE TABLE case_versions (subject TEXT NOT NULL, version INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (subject, version)) STRICT;
CREATE TABLE claims (seq INTEGER PRIMARY KEY, subject TEXT NOT NULL, id TEXT NOT NULL, body BLOB NOT NULL, UNIQUE (subject, id)) STRICT;

CREATE TABLE runs (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, requestor TEXT NOT NULL, body BLOB NOT NULL) STRICT;
CREATE INDEX runs_by_requestor ON runs (requestor, seq);
CREATE TABLE catalogues (digest TEXT PRIMARY KEY, body BLOB NOT NULL) STRICT;
CREATE TABLE turns (run TEXT NOT NULL, grant_id TEXT NOT NULL, number INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (run, grant_id, number)) STRICT, WITHOUT ROWID;
-- The candidates of each run. Equivalent ones have one key.
CREATE TABLE steps (
    run      TEXT NOT NULL,
    number   INTEGER NOT NULL,
    key      TEXT NOT NULL,
    action   TEXT NOT NULL,
    intent   TEXT,
    returned INTEGER NOT NULL,
    body     BLOB NOT NULL,
    PRIMARY KEY (run, number)
) STRICT;
CREATE INDEX steps_by_key ON steps (run, key, number);
CREATE INDEX steps_by_action ON steps (run, action, number);

-- Reads on their way to a worker and back. A row lives no longer than its read.
CREATE TABLE errands (
    id        TEXT PRIMARY KEY,
    connector TEXT NOT NULL,
    not_after INTEGER NOT NULL,
    taken     INTEGER NOT NULL,
    body      BLOB NOT NULL
) STRICT;
CREATE INDEX errands_waiting ON errands (connector, taken, not_after);

-- Notifications that have yet to arrive. A row lives no longer than its intent stays in that state.
CREATE TABLE outbox (
    intent   TEXT NOT NULL,
    outlet   TEXT NOT NULL,
    id       TEXT NOT NULL UNIQUE,
    state    TEXT NOT NULL,
    made_at  INTEGER NOT NULL,
    due_at   INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    PRIMARY KEY (intent, outlet)
) STRICT;
CREATE INDEX outbox_due ON outbox (outlet, due_at, made_at);
CREATE TABLE outlets (name TEXT PRIMARY KEY, body BLOB NOT NULL) STRICT;

CREATE TABLE events (seq INTEGER PRIMARY KEY, subject TEXT NOT NULL, body BLOB NOT NULL, salt BLOB, content BLOB) STRICT;
CREATE INDEX events_by_subject ON events (subject, seq);

-- The Merkle log. Events get their places in it after they have committed.
CREATE TABLE log (position INTEGER PRIMARY KEY, event INTEGER NOT NULL UNIQUE, hashes BLOB NOT NULL) STRICT;
-- The numbers that it has passed over, whose events may yet commit.
CREATE TABLE gaps (event INTEGER PRIMARY KEY) STRICT;

-- How intents, other candidates and reads of state are searched, and found when their content is due to go.
CREATE TABLE stories (
    seq       INTEGER PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE,
    action    TEXT NOT NULL,
    requestor TEXT NOT NULL,
    agent     TEXT NOT NULL,
    standing  TEXT NOT NULL,
    at        INTEGER NOT NULL,
    erased    INTEGER NOT NULL
) STRICT;
CREATE INDEX stories_with_content ON stories (action, at) WHERE erased = 0;
CREATE INDEX stories_by_action ON stories (action, seq);
CREATE INDEX stories_by_requestor ON stories (requestor, seq);
CREATE INDEX stories_by_agent ON stories (agent, seq);
CREATE INDEX stories_by_standing ON stories (standing, seq) WHERE standing <> '';
CREATE INDEX stories_by_time ON stories (at, seq);
CREATE TABLE marks (mark TEXT NOT NULL, story INTEGER NOT NULL, PRIMARY KEY (mark, story)) STRICT, WITHOUT ROWID;
-- How many decisions of each verdict fell in the five minutes from at.
CREATE TABLE tallies (at INTEGER NOT NULL, verdict TEXT NOT NULL, count INTEGER NOT NULL, PRIMARY KEY (at, verdict)) STRICT, WITHOUT ROWID;

-- For each person of a provider: when their newest token was issued, and up to when their tokens are refused.
CREATE TABLE sign_ins (person TEXT PRIMARY KEY, newest INTEGER NOT NULL, barred INTEGER NOT NULL) STRICT, WITHOUT ROWID;
-- The DPoP proofs that have been used, for as long as they would be taken.
CREATE TABLE proofs (id TEXT PRIMARY KEY, ends_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
-- The console's one-time codes and sessions. No session that comes of one lasts past its horizon.
CREATE TABLE passes (hash TEXT PRIMARY KEY, kind TEXT NOT NULL, person TEXT NOT NULL, made_at INTEGER NOT NULL, ends_at INTEGER NOT NULL, horizon INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX passes_by_person ON passes (person, kind, made_at);
