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

CREATE TABLE members (
    device       {name},
    campaign     BIGINT NOT NULL,
    wave         BIGINT NOT NULL,
    progress     {name},
    cancelled    BIGINT NOT NULL,
    from_version TEXT NOT NULL,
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

CREATE TABLE sweeps (campaign BIGINT PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE previews (id {name} PRIMARY KEY, made_at BIGINT NOT NULL, devices TEXT NOT NULL);
CREATE TABLE listening (id BIGINT PRIMARY KEY CHECK (id = 1), listened_at BIGINT NOT NULL);
