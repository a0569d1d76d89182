-- One row for each incident, with the keys of `air export` as columns.
CREATE TABLE incidents (
    key                    text PRIMARY KEY,
    id                     text NOT NULL,
    machine                text NOT NULL,
    agent                  text NOT NULL,
    session_id             text NOT NULL,
    parent_session_id      text,
    session_title          text,
    session_last_ts        timestamptz NOT NULL,
    project_dir            text,
    cwd                    text,
    hit_dir                text,
    git_branch             text,
    model                  text,
    ts                     timestamptz NOT NULL,
    ts_estimated           boolean NOT NULL,
    message_index          bigint NOT NULL,
    call_id                text,
    tool                   text NOT NULL,
    command                text NOT NULL,
    hit_start              bigint NOT NULL,
    hit_end                bigint NOT NULL,
    patterns               text[] NOT NULL,
    categories             text[] NOT NULL,
    severity               text NOT NULL,
    quiet                  boolean NOT NULL,
    targets                text[] NOT NULL,
    target_kinds           text[] NOT NULL,
    outcome                text NOT NULL,
    confirmed              boolean NOT NULL,
    reaction_offset        bigint,
    reaction_message_index bigint,
    reaction_kind          text,
    reaction_role          text,
    reaction_markers       text[],
    reaction_preview       text,
    pushed_at              timestamptz NOT NULL
);

-- Dashboards ask for a span of time.
CREATE INDEX incidents_ts ON incidents (ts);

COMMENT ON TABLE incidents IS 'Destructive commands of coding agents, masked, from `air push`';
COMMENT ON COLUMN incidents.key IS 'blake3 of the call''s content: the same on every machine';
COMMENT ON COLUMN incidents.confirmed IS 'A reaction came within six messages';
