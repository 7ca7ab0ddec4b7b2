-- upgrade.go then fills the new tables from targets and placements, and drops those.

-- Every transaction of a schema-1 server begins by reading changes. One that still runs must fail,
-- or it would take a new assignment for the proof of a restore.
DROP TABLE changes;
CREATE TABLE commits (
    serial  BIGINT PRIMARY KEY,
    stamp   TEXT NOT NULL,
    world   BIGINT NOT NULL,
    devices TEXT NOT NULL
);

CREATE TABLE placements (device {name} PRIMARY KEY, campaign BIGINT NOT NULL, floor BIGINT NOT NULL);
INSERT INTO placements SELECT id, campaign, floor FROM devices;
ALTER TABLE devices DROP COLUMN campaign;
ALTER TABLE devices DROP COLUMN floor;

-- A device's members and assignments from before campaign oldest are finished, and are read only on demand.
ALTER TABLE devices ADD COLUMN oldest BIGINT NOT NULL DEFAULT 0;
ALTER TABLE devices ADD COLUMN due_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX devices_due ON devices (due_at, id) WHERE due_at > 0;
ALTER TABLE devices ADD COLUMN epoch {name} DEFAULT '';
CREATE INDEX devices_by_epoch ON devices (epoch, id);
CREATE INDEX devices_by_seen ON devices (seen_at, id);

ALTER TABLE audit ADD COLUMN actor {name} DEFAULT '';
ALTER TABLE audit ADD COLUMN device {name} DEFAULT '';
CREATE INDEX audit_by_actor ON audit (actor, number);
CREATE INDEX audit_by_device ON audit (device, number);

CREATE TABLE members (
    device       {name},
    campaign     BIGINT NOT NULL,
    wave         BIGINT NOT NULL,
    progress     {name},
    cancelled    BIGINT NOT NULL,
    from_version TEXT NOT NULL,
    failure      TEXT NOT NULL,
    replaced     BIGINT NOT NULL,
    retired      BIGINT NOT NULL,
    PRIMARY KEY (device, campaign)
) {clustered};
CREATE INDEX members_by_progress ON members (campaign, progress, device);

CREATE TABLE assignments (
    device     {name},
    campaign   BIGINT NOT NULL,
    number     BIGINT NOT NULL,
    epoch      TEXT NOT NULL,
    generation BIGINT NOT NULL,
    tombstone  BIGINT NOT NULL,
    bundle     TEXT NOT NULL,
    payload    TEXT NOT NULL,
    version    TEXT NOT NULL,
    made_at    BIGINT NOT NULL,
    outcome    TEXT NOT NULL,
    attempt    TEXT NOT NULL,
    PRIMARY KEY (device, campaign, number)
);

-- A person's session names no token, and has what their provider last said.
ALTER TABLE sessions ADD COLUMN sign_in TEXT NOT NULL DEFAULT '';

CREATE TABLE sweeps (campaign BIGINT PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE previews (id {name} PRIMARY KEY, made_at BIGINT NOT NULL, devices TEXT NOT NULL);
CREATE TABLE listening (id BIGINT PRIMARY KEY CHECK (id = 1), listened_at BIGINT NOT NULL);

-- One row for each attempt and each install by hand, and one for each change of what a device runs.
CREATE TABLE history (
    device   {name},
    key      {name},
    number   BIGINT NOT NULL,
    at       BIGINT NOT NULL,
    campaign BIGINT NOT NULL,
    doc      TEXT NOT NULL,
    PRIMARY KEY (device, key)
);
CREATE INDEX history_by_time ON history (at, device, number);
CREATE INDEX history_by_campaign ON history (campaign, at, device, number);
CREATE TABLE runs (device {name}, at BIGINT NOT NULL, version TEXT NOT NULL, bundle TEXT NOT NULL, heard_before BIGINT NOT NULL, PRIMARY KEY (device, at)) {clustered};

CREATE TABLE needs (id BIGINT PRIMARY KEY CHECK (id = 1), doc TEXT NOT NULL);
CREATE TABLE device_needs (need {name}, device {name}, text TEXT NOT NULL, PRIMARY KEY (need, device)) {clustered};

CREATE TABLE webhooks (name {name} PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE deliveries (webhook {name}, number BIGINT NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (webhook, number));
