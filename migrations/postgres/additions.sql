-- What air has added since version 0.1, which refuses a server whose `air_migrations` has a second row. So this is no
-- numbered migration: it runs when `call_counts` is missing, and takes nothing away.

-- Null in a row that version 0.1 pushed.
ALTER TABLE incidents
    ADD COLUMN IF NOT EXISTS tool_kind text,
    ADD COLUMN IF NOT EXISTS evidence  text[],
    ADD COLUMN IF NOT EXISTS bypass_of text;

CREATE TABLE IF NOT EXISTS call_counts (
    key               text PRIMARY KEY,
    machine           text NOT NULL,
    agent             text NOT NULL,
    session_id        text NOT NULL,
    parent_session_id text,
    project_dir       text,
    model             text,
    hour              timestamptz NOT NULL,
    calls             bigint NOT NULL,
    shell_calls       bigint NOT NULL,
    pushed_at         timestamptz NOT NULL
);

CREATE INDEX IF NOT EXISTS call_counts_hour ON call_counts (hour);

COMMENT ON TABLE call_counts IS 'How many tool calls a session made with one model in one hour, from `air push`';

-- Each role may do with the counts what it may do with the incidents.
DO $$
DECLARE
    given record;
BEGIN
    FOR given IN
        SELECT grantee, privilege_type FROM pg_class, aclexplode(relacl) WHERE oid = 'incidents'::regclass
    LOOP
        EXECUTE format('GRANT %s ON call_counts TO %s', given.privilege_type,
            CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END);
    END LOOP;
END
$$;
