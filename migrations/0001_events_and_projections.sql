-- The history. Everything else about a drain can be rebuilt from it.
-- `json` rather than `jsonb`, so that an event keeps the very bytes that were written.
CREATE TABLE events (
    position  bigint PRIMARY KEY,
    drain     uuid NOT NULL,
    seq       bigint NOT NULL,
    time      timestamptz NOT NULL,
    type      text NOT NULL,
    format    smallint NOT NULL,
    actor     text NOT NULL,
    requester text NOT NULL,
    cluster   text NOT NULL,
    node      text,
    namespace text,
    pod       text,
    pod_uid   text,
    data      json NOT NULL,
    UNIQUE (drain, seq)
);

CREATE INDEX events_of_backoffs ON events (cluster, position) WHERE type IN ('capacity_backed_off', 'capacity_recovered');

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'events are append-only';
END
$$;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- A sequence's order is not commit order. This row stays locked until the commit, so its order is.
CREATE TABLE last_position (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    position bigint NOT NULL
);
INSERT INTO last_position (position) VALUES (0);

-- A cluster's identity, and its lease.
CREATE TABLE clusters (
    name       text PRIMARY KEY,
    uid        text,
    holder     uuid,
    epoch      bigint NOT NULL DEFAULT 0,
    expires_at timestamptz NOT NULL DEFAULT '-infinity'
);

-- The replicas that manage several clusters, so that the leases can spread over them.
CREATE TABLE replicas (
    id         uuid PRIMARY KEY,
    clusters   text[] NOT NULL,
    expires_at timestamptz NOT NULL
);

-- How many leases fall to a replica, among those that could take this cluster. Null if it is not in the table.
CREATE FUNCTION fair_share(replica uuid, cluster text) RETURNS numeric LANGUAGE sql AS $$
    SELECT ceil(cardinality(clusters)::numeric / greatest(1, (
        SELECT count(*) FROM replicas WHERE cluster = ANY (clusters) AND expires_at > clock_timestamp()
    )))
    FROM replicas WHERE id = replica
$$;

-- Projections.
CREATE TABLE drains (
    id              uuid PRIMARY KEY,
    cluster         text NOT NULL,
    requester       text NOT NULL,
    requested_at    timestamptz NOT NULL,
    state           text NOT NULL,
    active          boolean NOT NULL,
    open            boolean NOT NULL,
    version         bigint NOT NULL,
    labels          jsonb NOT NULL,
    idempotency_key text,
    fingerprint     text,
    request         json NOT NULL,
    status          json NOT NULL,
    -- Blockers and warnings. They can be large, and change far less often than the counts in `status`.
    concerns        json NOT NULL,
    UNIQUE (requester, idempotency_key)
) WITH (fillfactor = 50);
-- Compressing what the next commit rewrites would take a sixth of Postgres's time. The same holds for a node's view.
ALTER TABLE drains ALTER concerns SET STORAGE EXTERNAL;
CREATE INDEX drains_open ON drains (cluster) WHERE open;

CREATE TABLE drain_nodes (
    drain uuid NOT NULL,
    slot  integer NOT NULL,
    name  text NOT NULL,
    uid   text NOT NULL,
    held  boolean NOT NULL,
    view  json NOT NULL,
    PRIMARY KEY (drain, slot),
    UNIQUE (name, drain)
) WITH (fillfactor = 70, toast_tuple_target = 8160);

CREATE TABLE drain_pods (
    drain uuid NOT NULL,
    -- namespace/name/uid: the order of the list, and its cursor.
    key   text COLLATE "C" NOT NULL,
    node  text NOT NULL,
    state text NOT NULL,
    view  json NOT NULL,
    PRIMARY KEY (drain, key)
) WITH (fillfactor = 70);
