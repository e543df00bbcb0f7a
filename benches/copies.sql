-- Copies the one stored drain `bench.copies` times, a day apart, each with its own pods and nodes.
-- The indexes are dropped and created again afterwards, which is far faster than updating them for each row.
SET maintenance_work_mem = '256MB';

CREATE TEMPORARY TABLE original AS SELECT * FROM events ORDER BY position;
CREATE TEMPORARY TABLE copies AS
SELECT
    n,
    lpad(to_hex(n), 32, '0')::uuid AS id
FROM generate_series(1, current_setting('bench.copies')::int) AS n;

INSERT INTO drains (id, cluster, requester, requested_at, state, active, open, version, labels, request, status, concerns, reason)
SELECT c.id, cluster, requester, requested_at + n * interval '1 day', state, active, open, version, labels, request,
       replace(status::text, d.id::text, c.id::text)::json, concerns, reason
FROM drains AS d, copies AS c;

DO $$
DECLARE
    length bigint := (SELECT position FROM last_position);
    definitions text[];
    definition text;
    item record;
BEGIN
    FOR item IN SELECT indexname, indexdef FROM pg_indexes WHERE tablename = 'events' AND indexdef NOT LIKE '%UNIQUE%' LOOP
        definitions := definitions || item.indexdef;
        EXECUTE format('DROP INDEX %I', item.indexname);
    END LOOP;
    FOR item IN SELECT n, id FROM copies ORDER BY n LOOP
        INSERT INTO events (position, drain, seq, time, type, format, actor, requester, cluster, node, namespace, pod, pod_uid, data)
        SELECT position + item.n * length, item.id, seq, time + item.n * interval '1 day', type, format, actor, requester,
               cluster, item.n || node, namespace, pod || item.n, lpad(to_hex(item.n), 4, '0') || substr(pod_uid, 5), data
        FROM original;
    END LOOP;
    FOREACH definition IN ARRAY definitions LOOP
        EXECUTE definition;
    END LOOP;
END
$$;

UPDATE last_position SET position = (SELECT max(position) FROM events);
