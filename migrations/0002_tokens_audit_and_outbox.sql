-- A revoked token keeps its row, so that a name in the history only ever means one token.
CREATE TABLE tokens (
    name       text PRIMARY KEY,
    digest     bytea NOT NULL UNIQUE,
    role       text NOT NULL,
    clusters   text[],
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    expires_at timestamptz,
    revoked_by text,
    revoked_at timestamptz
);

-- For the auditor's questions.
CREATE INDEX events_of_pod ON events (pod, position) WHERE pod IS NOT NULL;
CREATE INDEX events_of_pod_uid ON events USING hash (pod_uid) WHERE pod_uid IS NOT NULL;
CREATE INDEX events_of_node ON events (node, position) WHERE node IS NOT NULL;
CREATE INDEX events_of_callers ON events (actor, position) WHERE actor <> 'ebbtide';
CREATE INDEX events_of_drains ON events (position) WHERE node IS NULL;
CREATE INDEX events_by_time ON events (time);

-- Apart from the request, which can be large, since every event is shown with it.
ALTER TABLE drains ADD COLUMN reason text;
UPDATE drains SET reason = request ->> 'reason';

-- How far each webhook receiver's notices have been taken from the events.
CREATE TABLE receivers (
    name     text PRIMARY KEY,
    position bigint NOT NULL
);

-- A row stays for a while after its delivery, so that a drain that is still blocked is not announced again.
CREATE TABLE outbox (
    receiver   text NOT NULL,
    id         text NOT NULL,
    body       text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    attempts   integer NOT NULL DEFAULT 0,
    -- Null once it is delivered or given up.
    due_at     timestamptz DEFAULT clock_timestamp(),
    PRIMARY KEY (receiver, id)
);
CREATE INDEX outbox_due ON outbox (receiver, due_at) WHERE due_at IS NOT NULL;
