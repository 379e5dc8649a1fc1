-- +goose Up

-- Times are microseconds since 1970. A body is the record's JSON; the other
-- columns of its row only index it. It is bytea, because jsonb rewrites bytes.

CREATE TABLE settings (name TEXT COLLATE "C" PRIMARY KEY, value TEXT COLLATE "C" NOT NULL);
CREATE TABLE releases (digest TEXT COLLATE "C" PRIMARY KEY, source BYTEA NOT NULL);
-- Every release that was pushed or read from a file. Only one that has governed is in releases too.
CREATE TABLE manifests (seq BIGSERIAL PRIMARY KEY, id TEXT COLLATE "C" NOT NULL UNIQUE, body BYTEA NOT NULL, source BYTEA NOT NULL);
-- How often the trial under way has found each thing.
CREATE TABLE findings (kind TEXT COLLATE "C" PRIMARY KEY, count BIGINT NOT NULL, body BYTEA NOT NULL);
-- The keying under which each action's intents have their keys.
CREATE TABLE keyings (action TEXT COLLATE "C" PRIMARY KEY, digest TEXT COLLATE "C" NOT NULL);

-- The public half of every key that has signed.
CREATE TABLE signing_keys (public_key TEXT COLLATE "C" PRIMARY KEY, added_at BIGINT NOT NULL);
-- Connectors that may not send; * stands for all.
CREATE TABLE halts (connector TEXT COLLATE "C" PRIMARY KEY, body BYTEA NOT NULL);

CREATE TABLE people (id TEXT COLLATE "C" PRIMARY KEY, token_hash TEXT COLLATE "C" NOT NULL UNIQUE, body BYTEA NOT NULL);
CREATE TABLE workers (id TEXT COLLATE "C" PRIMARY KEY, token_hash TEXT COLLATE "C" NOT NULL UNIQUE, body BYTEA NOT NULL);
CREATE TABLE runtimes (id TEXT COLLATE "C" PRIMARY KEY, body BYTEA NOT NULL);
CREATE TABLE grants (
    seq        BIGSERIAL PRIMARY KEY,
    id         TEXT COLLATE "C" NOT NULL UNIQUE,
    token_hash TEXT COLLATE "C" NOT NULL UNIQUE,
    root       TEXT COLLATE "C" NOT NULL,
    agent      TEXT COLLATE "C" NOT NULL,
    ends_at    BIGINT NOT NULL,
    body       BYTEA NOT NULL
);
CREATE INDEX grants_by_root ON grants (root, ends_at);
CREATE INDEX grants_by_agent ON grants (agent, ends_at);

CREATE TABLE intents (
    seq         BIGINT PRIMARY KEY, -- its story's
    id          TEXT COLLATE "C" NOT NULL UNIQUE,
    action      TEXT COLLATE "C" NOT NULL,
    grant_id    TEXT COLLATE "C" NOT NULL,
    requestor   TEXT COLLATE "C" NOT NULL,
    repeat_of   TEXT COLLATE "C",
    undoes      TEXT COLLATE "C",
    consequence TEXT COLLATE "C" NOT NULL,
    state       TEXT COLLATE "C" NOT NULL,
    since       BIGINT NOT NULL,
    phase       BIGINT NOT NULL, -- 0 void, 1 done, 2 open, 3 open beside another
    connector   TEXT COLLATE "C" NOT NULL,
    ready_at    BIGINT,
    due_at      BIGINT,
    body        BYTEA NOT NULL
) WITH (toast_tuple_target = 8160); -- or most bodies would be compressed at each change
CREATE INDEX intents_by_consequence ON intents (consequence, phase, seq);
CREATE INDEX intents_by_state ON intents (state, seq);
CREATE INDEX intents_for_people ON intents (state, seq, action, requestor) WHERE state IN ('awaiting_approval', 'unknown', 'escalated');
CREATE INDEX intents_ready ON intents (connector, ready_at) WHERE ready_at IS NOT NULL;
CREATE INDEX intents_due ON intents (connector, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX intents_by_repeat ON intents (repeat_of) WHERE repeat_of IS NOT NULL;
CREATE INDEX intents_by_undo ON intents (undoes) WHERE undoes IS NOT NULL;
CREATE UNIQUE INDEX one_open_intent_per_consequence ON intents (consequence) WHERE phase = 2;

-- A fence is named by a digest. Places have its number, so that those of new fences are close together in each index.
CREATE TABLE fences (seq BIGSERIAL PRIMARY KEY, name TEXT COLLATE "C" NOT NULL UNIQUE, effects BIGINT NOT NULL);
-- Where each intent stands at each of its fences.
CREATE TABLE places (
    fence    BIGINT NOT NULL,
    intent   BIGINT NOT NULL,
    standing BIGINT NOT NULL, -- 0 away, 1 queued, 2 holds, 3 holds beside another
    since    BIGINT NOT NULL,
    PRIMARY KEY (fence, intent)
);
CREATE INDEX places_by_time ON places (fence, since);
CREATE INDEX places_taken ON places (fence, standing DESC, since) WHERE standing > 0;
CREATE UNIQUE INDEX one_holder_per_fence ON places (fence) WHERE standing = 2;

-- A meter's total is the sum of its charges that are later than its since.
CREATE TABLE meters (name TEXT COLLATE "C" PRIMARY KEY, since BIGINT NOT NULL, total BIGINT NOT NULL, budget TEXT COLLATE "C", currency TEXT COLLATE "C" NOT NULL);
CREATE INDEX meters_by_budget ON meters (budget) WHERE budget IS NOT NULL;
CREATE TABLE charges (
    meter      TEXT COLLATE "C" NOT NULL,
    charged_at BIGINT NOT NULL,
    holder     TEXT COLLATE "C" NOT NULL,
    amount     BIGINT NOT NULL,
    held       BIGINT NOT NULL, -- 1 while its intent is open, when it counts however old it is
    PRIMARY KEY (meter, charged_at, holder)
);
CREATE INDEX charges_held ON charges (meter, held, charged_at, amount) WHERE held = 1;

CREATE TABLE request_keys (
    grant_id TEXT COLLATE "C" NOT NULL,
    key      TEXT COLLATE "C" NOT NULL,
    subject  TEXT COLLATE "C" NOT NULL,
    body     BYTEA NOT NULL,
    PRIMARY KEY (grant_id, key)
);
CREATE INDEX request_keys_by_subject ON request_keys (subject);
CREATE TABLE tasks (id TEXT COLLATE "C" PRIMARY KEY, grant_id TEXT COLLATE "C" NOT NULL, context TEXT COLLATE "C" NOT NULL, made_at BIGINT NOT NULL);
CREATE INDEX tasks_by_grant ON tasks (grant_id, made_at);
CREATE INDEX tasks_by_context ON tasks (grant_id, context, made_at);

-- What each grant was last shown of some resources, which are named by their digest.
CREATE TABLE last_reads (
    grant_id  TEXT COLLATE "C" NOT NULL,
    resources TEXT COLLATE "C" NOT NULL,
    read_at   BIGINT NOT NULL,
    body      BYTEA NOT NULL,
    PRIMARY KEY (grant_id, resources)
);

-- Approvals given in advance. One that is used or withdrawn has no usable_until.
CREATE TABLE advances (seq BIGSERIAL PRIMARY KEY, id TEXT COLLATE "C" NOT NULL UNIQUE, key TEXT COLLATE "C" NOT NULL, usable_until BIGINT, body BYTEA NOT NULL);
CREATE INDEX advances_usable ON advances (key, usable_until) WHERE usable_until IS NOT NULL;

-- A case is named by the subject of its events. Erasure leaves only its row in cases.
CREATE TABLE cases (seq BIGSERIAL PRIMARY KEY, subject TEXT COLLATE "C" NOT NULL UNIQUE, version BIGINT NOT NULL);
CREATE TABLE case_versions (subject TEXT COLLATE "C" NOT NULL, version BIGINT NOT NULL, body BYTEA NOT NULL, PRIMARY KEY (subject, version));
CREATE TABLE claims (seq BIGSERIAL PRIMARY KEY, subject TEXT COLLATE "C" NOT NULL, id TEXT COLLATE "C" NOT NULL, body BYTEA NOT NULL, UNIQUE (subject, id));

CREATE TABLE runs (seq BIGSERIAL PRIMARY KEY, id TEXT COLLATE "C" NOT NULL UNIQUE, requestor TEXT COLLATE "C" NOT NULL, body BYTEA NOT NULL);
CREATE INDEX runs_by_requestor ON runs (requestor, seq);
CREATE TABLE catalogues (digest TEXT COLLATE "C" PRIMARY KEY, body BYTEA NOT NULL);
CREATE TABLE turns (run TEXT COLLATE "C" NOT NULL, grant_id TEXT COLLATE "C" NOT NULL, number BIGINT NOT NULL, body BYTEA NOT NULL, PRIMARY KEY (run, grant_id, number));
-- The candidates of each run. Equivalent ones have one key.
CREATE TABLE steps (
    run      TEXT COLLATE "C" NOT NULL,
    number   BIGINT NOT NULL,
    key      TEXT COLLATE "C" NOT NULL,
    action   TEXT COLLATE "C" NOT NULL,
    intent   TEXT COLLATE "C",
    returned BIGINT NOT NULL,
    body     BYTEA NOT NULL,
    PRIMARY KEY (run, number)
);
CREATE INDEX steps_by_key ON steps (run, key, number);
CREATE INDEX steps_by_action ON steps (run, action, number);

-- Reads on their way to a worker and back. A row lives no longer than its read.
CREATE TABLE errands (
    id        TEXT COLLATE "C" PRIMARY KEY,
    connector TEXT COLLATE "C" NOT NULL,
    not_after BIGINT NOT NULL,
    taken     BIGINT NOT NULL,
    body      BYTEA NOT NULL
);
CREATE INDEX errands_waiting ON errands (connector, taken, not_after);

-- Notifications that have yet to arrive. A row lives no longer than its intent stays in that state.
CREATE TABLE outbox (
    intent   TEXT COLLATE "C" NOT NULL,
    outlet   TEXT COLLATE "C" NOT NULL,
    id       TEXT COLLATE "C" NOT NULL UNIQUE,
    state    TEXT COLLATE "C" NOT NULL,
    made_at  BIGINT NOT NULL,
    due_at   BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    PRIMARY KEY (intent, outlet)
);
CREATE INDEX outbox_due ON outbox (outlet, due_at, made_at);
CREATE TABLE outlets (name TEXT COLLATE "C" PRIMARY KEY, body BYTEA NOT NULL);

CREATE TABLE events (seq BIGSERIAL PRIMARY KEY, subject TEXT COLLATE "C" NOT NULL, body BYTEA NOT NULL, salt BYTEA, content BYTEA);
CREATE INDEX events_by_subject ON events (subject, seq);

-- The Merkle log. Events get their places in it after they have committed.
CREATE TABLE log (position BIGINT PRIMARY KEY, event BIGINT NOT NULL UNIQUE, hashes BYTEA NOT NULL);
-- The numbers that it has passed over, whose events may yet commit.
CREATE TABLE gaps (event BIGINT PRIMARY KEY);

-- How intents, other candidates and reads of state are searched, and found when their content is due to go.
CREATE TABLE stories (
    seq       BIGSERIAL PRIMARY KEY,
    id        TEXT COLLATE "C" NOT NULL UNIQUE,
    action    TEXT COLLATE "C" NOT NULL,
    requestor TEXT COLLATE "C" NOT NULL,
    agent     TEXT COLLATE "C" NOT NULL,
    standing  TEXT COLLATE "C" NOT NULL,
    at        BIGINT NOT NULL,
    erased    BIGINT NOT NULL
);
CREATE INDEX stories_with_content ON stories (action, at) WHERE erased = 0;
CREATE INDEX stories_by_action ON stories (action, seq);
CREATE INDEX stories_by_requestor ON stories (requestor, seq);
CREATE INDEX stories_by_agent ON stories (agent, seq);
CREATE INDEX stories_by_standing ON stories (standing, seq) WHERE standing <> '';
CREATE INDEX stories_by_time ON stories (at, seq);
CREATE TABLE marks (mark TEXT COLLATE "C" NOT NULL, story BIGINT NOT NULL, PRIMARY KEY (mark, story));
-- How many decisions of each verdict fell in the five minutes from at.
CREATE TABLE tallies (at BIGINT NOT NULL, verdict TEXT COLLATE "C" NOT NULL, count BIGINT NOT NULL, PRIMARY KEY (at, verdict));

-- For each person of a provider: when their newest token was issued, and up to when their tokens are refused.
CREATE TABLE sign_ins (person TEXT COLLATE "C" PRIMARY KEY, newest BIGINT NOT NULL, barred BIGINT NOT NULL);
-- The DPoP proofs that have been used, for as long as they would be taken.
CREATE TABLE proofs (id TEXT COLLATE "C" PRIMARY KEY, ends_at BIGINT NOT NULL);
-- The console's one-time codes and sessions. No session that comes of one lasts past its horizon.
CREATE TABLE passes (hash TEXT COLLATE "C" PRIMARY KEY, kind TEXT COLLATE "C" NOT NULL, person TEXT COLLATE "C" NOT NULL, made_at BIGINT NOT NULL, ends_at BIGINT NOT NULL, horizon BIGINT NOT NULL);
CREATE INDEX passes_by_person ON passes (person, kind, made_at);
