-- Times are milliseconds since 1970, and truth values are 0 or 1. A doc is JSON.
-- migrate.go spells the words in braces for each database.

-- One row for each commit, so that every replica can learn what changed.
CREATE TABLE changes (
    serial  BIGINT PRIMARY KEY,
    stamp   TEXT NOT NULL,
    world   BIGINT NOT NULL,
    devices TEXT NOT NULL
);

CREATE TABLE authority (id BIGINT PRIMARY KEY CHECK (id = 1), doc TEXT NOT NULL);
CREATE TABLE campaigns (id BIGINT PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE bundles (sha256 {name} PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE bundle_chunks (sha256 {name}, start BIGINT NOT NULL, content {bytes} NOT NULL, PRIMARY KEY (sha256, start));

-- The digests of the statements that can stand behind a mark and are not intents.
CREATE TABLE issued (digest {name} PRIMARY KEY) {clustered};

-- What waves and idle check-ins change in bulk, and what lists filter by. It is
-- kept apart from the dossier, which is twenty times as wide.
CREATE TABLE devices (
    id         {name} PRIMARY KEY,
    folded_id  {name},
    campaign   BIGINT NOT NULL,
    floor      BIGINT NOT NULL,
    seen_at    BIGINT NOT NULL,
    version    {name},
    compatible {name},
    condition  {name},
    attention  BIGINT NOT NULL,
    ahead      BIGINT NOT NULL
) {clustered};
CREATE INDEX devices_by_version ON devices (version, id);
CREATE INDEX devices_by_condition ON devices (condition, id);
CREATE INDEX devices_needing_attention ON devices (attention, id) WHERE attention = 1;
CREATE INDEX devices_ahead ON devices (ahead, id) WHERE ahead = 1;

CREATE TABLE dossiers (device {name} PRIMARY KEY, last_event BIGINT NOT NULL, doc TEXT NOT NULL);

CREATE TABLE labels (device {name}, key {name}, value {name}, PRIMARY KEY (device, key)) {clustered};
CREATE INDEX labels_by_value ON labels (key, value, device);

CREATE TABLE events (device {name}, number BIGINT NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (device, number));

CREATE TABLE questions (
    device   {name},
    question {name},
    key      {name},
    since    BIGINT NOT NULL,
    doc      TEXT NOT NULL,
    PRIMARY KEY (device, question, key)
);
CREATE INDEX questions_by_kind ON questions (question, device, key);

CREATE TABLE targets (
    campaign  BIGINT NOT NULL,
    device    {name},
    wave      BIGINT NOT NULL,
    progress  {name},
    released  BIGINT NOT NULL,
    cancelled BIGINT NOT NULL,
    bundle    TEXT NOT NULL,
    patience  BIGINT NOT NULL,
    PRIMARY KEY (campaign, device)
) {clustered};
CREATE INDEX targets_by_progress ON targets (campaign, progress, device);
CREATE INDEX targets_awaited ON targets (patience) WHERE patience > 0;

-- Sums that each commit keeps true, so that no page has to count devices.
CREATE TABLE tallies (campaign BIGINT NOT NULL, wave BIGINT NOT NULL, progress {name}, n BIGINT NOT NULL, PRIMARY KEY (campaign, wave, progress)) {clustered};
CREATE TABLE counts (kind {name}, name {name}, n BIGINT NOT NULL, PRIMARY KEY (kind, name)) {clustered};

CREATE TABLE tokens (name {name} PRIMARY KEY, hash {name} UNIQUE, doc TEXT NOT NULL);
CREATE TABLE sessions (hash {name} PRIMARY KEY, token {name}, expires_at BIGINT NOT NULL);
CREATE TABLE audit (number BIGINT PRIMARY KEY, folded {name}, doc TEXT NOT NULL);
