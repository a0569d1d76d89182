-- Evidence for incidents, and counts of calls. A server that version 0.2 has used has all of this already.

-- Null in a row that version 0.1 pushed.
ALTER TABLE incidents
    ADD COLUMN IF NOT EXISTS tool_kind text,
    ADD COLUMN IF NOT EXISTS evidence  text[],
    ADD COLUMN IF NOT EXISTS bypass_of text;

DO $$
DECLARE
    given record;
BEGIN
    IF EXISTS (
        SELECT FROM pg_class incidents JOIN pg_class counts USING (relnamespace)
        WHERE incidents.oid = 'incidents'::regclass AND counts.relname = 'call_counts'
    ) THEN
        RETURN;
    END IF;

    CREATE TABLE call_counts (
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

    CREATE INDEX call_counts_hour ON call_counts (hour);

    COMMENT ON TABLE call_counts IS 'How many tool calls a session made with one model in one hour, from `air push`';

    -- Each role may do with the counts what it may do with the incidents.
    FOR given IN
        SELECT grantee, privilege_type FROM pg_class, aclexplode(relacl) WHERE oid = 'incidents'::regclass
    LOOP
        EXECUTE format('GRANT %s ON call_counts TO %s', given.privilege_type,
            CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END);
    END LOOP;
END
$$;
