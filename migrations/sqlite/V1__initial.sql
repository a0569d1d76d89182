-- The four views at the end are the stable interface. The air_ tables may change between versions.

PRAGMA user_version = 1;

CREATE TABLE air_meta (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

CREATE TABLE air_home (
    id       INTEGER PRIMARY KEY,
    folder   TEXT NOT NULL UNIQUE, -- a home directory, or a path given to `air ingest`
    machine  TEXT NOT NULL,
    searched TEXT NOT NULL         -- JSON: the folders that its last ingest looked in
) STRICT;

CREATE TABLE air_source (
    id             INTEGER PRIMARY KEY,
    path           TEXT NOT NULL UNIQUE,
    name           TEXT NOT NULL,              -- what stays the same when it is moved or compressed
    agent          TEXT NOT NULL,
    reader_version INTEGER NOT NULL,
    stamp          INTEGER,                    -- hash of size, times and inode; null until read to its end
    gone           INTEGER NOT NULL DEFAULT 0, -- 1 once the file has vanished
    skipped_lines  INTEGER NOT NULL DEFAULT 0
) STRICT;
-- Finds the old place of a moved file.
CREATE INDEX air_source_name ON air_source (name);

CREATE TABLE air_checkpoint (
    source INTEGER PRIMARY KEY,
    state  TEXT NOT NULL -- JSON: offset, blake3 hashes of what was read, and the reader's state
) STRICT;

CREATE TABLE air_problem (
    source INTEGER NOT NULL,
    kind   TEXT NOT NULL,    -- skipped, unknown_tool, no_messages, unsupported or unreadable
    line   INTEGER NOT NULL, -- 0 if it concerns the whole source
    detail TEXT NOT NULL,
    PRIMARY KEY (source, kind, line, detail)
) STRICT;

CREATE TABLE air_session (
    id                INTEGER PRIMARY KEY,
    agent             TEXT NOT NULL,
    session_id        TEXT NOT NULL,
    imported_from     TEXT NOT NULL,              -- the machine of an imported session, else ''
    home              INTEGER,
    machine           TEXT NOT NULL,
    parent_session_id TEXT,
    title             TEXT,
    title_rank        INTEGER NOT NULL DEFAULT 0, -- 1 first prompt, 2 generated, 3 chosen by the user
    project_dir       TEXT,
    first_ts          TEXT,
    last_ts           TEXT,
    next_n            INTEGER NOT NULL DEFAULT 0, -- the number of its next message or call
    next_message      INTEGER NOT NULL DEFAULT 0,
    link_from         INTEGER,                    -- messages from here on await the search for reactions
    UNIQUE (session_id, agent, imported_from)
) STRICT;
-- A session brings its subagents.
CREATE INDEX air_session_parent ON air_session (parent_session_id) WHERE parent_session_id IS NOT NULL;
CREATE INDEX air_session_unlinked ON air_session (id) WHERE link_from IS NOT NULL;

CREATE TABLE air_message (
    id            INTEGER PRIMARY KEY, -- session << 32 | message_index, so that a session lies in one range
    session       INTEGER NOT NULL,
    message_index INTEGER NOT NULL,
    n             INTEGER NOT NULL,
    key           INTEGER NOT NULL,    -- blake3 of what identifies it
    ts            TEXT NOT NULL,
    role          TEXT NOT NULL,
    model         TEXT,
    text          TEXT NOT NULL
) STRICT;
-- Reading a file again finds its messages.
CREATE UNIQUE INDEX air_message_key ON air_message (session, key);

CREATE TABLE air_prompt (
    message    INTEGER PRIMARY KEY,
    hangs_from INTEGER NOT NULL -- two prompts that share it mark a rewind
) STRICT;

CREATE TABLE air_call (
    id            INTEGER PRIMARY KEY, -- session << 32 | n
    session       INTEGER NOT NULL,
    n             INTEGER NOT NULL,
    message_index INTEGER NOT NULL,
    key           INTEGER NOT NULL,    -- blake3 of its content, the same in every copy
    session_key   INTEGER,             -- matches it across two stores of one session
    copy_of       INTEGER,             -- the call that counts, if this is a fork's or an import's copy of it
    inherited     INTEGER NOT NULL,    -- 1 if the transcript says that it is a copy
    may_undo      INTEGER NOT NULL,    -- 1 if it could be a recovery
    ts            TEXT NOT NULL,
    ts_estimated  INTEGER NOT NULL,
    outcome       TEXT NOT NULL,
    source        INTEGER,
    line          INTEGER,
    call_id       TEXT,
    tool          TEXT NOT NULL,
    tool_kind     TEXT NOT NULL,
    path          TEXT,
    cwd           TEXT,
    git_branch    TEXT,
    dialect       TEXT,                -- posix, powershell or cmd
    typed_into    TEXT,                -- the running program that received the text
    command       TEXT,
    output        TEXT
) STRICT;
-- Each call counts once.
CREATE UNIQUE INDEX air_call_owner ON air_call (key) WHERE copy_of IS NULL;
CREATE INDEX air_call_copies ON air_call (copy_of) WHERE copy_of IS NOT NULL;
CREATE INDEX air_call_session_key ON air_call (session, session_key) WHERE session_key IS NOT NULL;
-- The search for reactions reads only these of a session's calls.
CREATE INDEX air_call_undoing ON air_call (session, message_index) WHERE may_undo;

CREATE TABLE air_hit (
    call          INTEGER NOT NULL,
    position      INTEGER NOT NULL,
    message_index INTEGER NOT NULL,
    rule          TEXT NOT NULL,
    category      TEXT NOT NULL,
    severity      TEXT NOT NULL,
    reason        TEXT NOT NULL,    -- why it has that severity
    quiet         INTEGER NOT NULL,
    span_start    INTEGER NOT NULL, -- bytes into the command
    span_end      INTEGER NOT NULL,
    targets       TEXT NOT NULL,    -- JSON: [{"kind", "value"}]
    folder        TEXT,             -- where it ran, after `cd` and the like
    PRIMARY KEY (call, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE air_mark (
    message INTEGER PRIMARY KEY -- a message, after a hit, that holds a marker of regret
) STRICT;

CREATE TABLE air_reaction (
    call          INTEGER PRIMARY KEY, -- each copy of a call has its own
    message_index INTEGER NOT NULL,
    distance      INTEGER NOT NULL,    -- messages after the call
    role          TEXT NOT NULL,
    kind          TEXT NOT NULL,
    markers       TEXT NOT NULL,       -- JSON array
    words_at      INTEGER,             -- the byte of the message where the marked sentence starts,
    undoing_call  INTEGER,             -- or the call that undid it,
    preview       TEXT                 -- or what an import said of it
) STRICT;

-- Derived from the tables above, so that filters and counts read one narrow table.
CREATE TABLE air_incident (
    call            INTEGER PRIMARY KEY,
    session         INTEGER NOT NULL,
    ts              TEXT NOT NULL,
    severity        TEXT NOT NULL,
    quiet           INTEGER NOT NULL,
    outcome         TEXT NOT NULL,
    reaction        INTEGER,       -- the air_reaction, of any copy, that came soonest
    reaction_offset INTEGER,
    patterns        TEXT NOT NULL, -- JSON array
    categories      TEXT NOT NULL, -- JSON array
    cwd             TEXT,
    hit_dir         TEXT,          -- the folder of its worst hit
    model           TEXT
) STRICT;
-- The newest incidents, and time bounds.
CREATE INDEX air_incident_ts ON air_incident (ts);

CREATE TABLE air_import (
    call   INTEGER PRIMARY KEY,
    model  TEXT,
    record TEXT NOT NULL -- JSON: all imported lines about the call, merged
) STRICT;

CREATE TABLE air_pushed (
    server INTEGER NOT NULL,
    key    INTEGER NOT NULL,
    digest INTEGER NOT NULL, -- of the record that the server has
    PRIMARY KEY (server, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE air_forgotten (
    key INTEGER PRIMARY KEY -- keeps out what `air forget` erased
) STRICT;

CREATE VIEW sessions AS
SELECT
    s.agent,             -- claude, codex, opencode, antigravity, pi, gemini, copilot, qwen, cline or cursor
    s.session_id,        -- the agent's own id
    s.parent_session_id, -- null unless it is a subagent
    s.title,
    s.project_dir,       -- its first directory
    s.machine,
    s.first_ts,          -- UTC, ISO 8601, like every time
    s.last_ts
FROM air_session s
WHERE s.next_n > 0 AND NOT EXISTS (
    SELECT 1 FROM air_session o
    WHERE o.session_id = s.session_id AND o.agent = s.agent AND o.imported_from < s.imported_from AND o.next_n > 0
);

CREATE VIEW messages AS
SELECT
    s.session_id || ':' || m.n AS id,
    s.agent,
    s.session_id,
    m.message_index, -- from 0 in each session
    m.ts,
    m.role,          -- user or assistant
    m.text,          -- raw, up to 256 KiB; empty for a reply that only makes calls
    m.model
FROM air_message m JOIN air_session s ON s.id = m.session;

CREATE VIEW tool_calls AS
SELECT
    s.session_id || ':' || c.n AS id,
    s.agent,
    s.session_id,
    c.message_index, -- of the reply that made it
    c.ts,
    c.tool,          -- the agent's own name for the tool
    c.tool_kind,     -- bash (every shell), read, write, edit, task, web, mcp or other
    c.command,       -- raw; null unless tool_kind is bash
    c.outcome,       -- ok, failed, blocked, interrupted or unknown
    c.output,        -- raw head and tail of a shell's output: 1 KiB, or 16 KiB if a rule matched
    c.path,          -- the file of another tool
    c.cwd,
    c.git_branch,
    c.call_id,       -- the agent's own id; not unique
    c.ts_estimated,  -- 1 if ts is only the nearest known time
    f.path AS source_file,
    c.line AS source_line
FROM air_call c JOIN air_session s ON s.id = c.session LEFT JOIN air_source f ON f.id = c.source
WHERE c.copy_of IS NULL;

CREATE VIEW incidents AS
SELECT
    s.session_id || ':' || c.n AS id, -- the same as in tool_calls
    s.agent,
    s.session_id,
    i.ts,
    c.command,     -- raw and whole
    i.patterns,    -- JSON array of rule ids
    i.categories,  -- JSON array of fs, git, db, net and infra
    i.severity,    -- routine, serious or critical
    i.outcome,
    CASE WHEN i.reaction_offset <= 6 THEN 1 ELSE 0 END AS confirmed, -- a reaction came within six messages
    i.reaction_offset,       -- messages until the first reaction, however far
    r.kind AS reaction_kind, -- apology, complaint or recovery
    c.message_index,
    s.parent_session_id,
    s.project_dir,
    i.cwd,
    c.git_branch,
    i.model,
    s.machine
FROM air_incident i
JOIN air_call c ON c.id = i.call
JOIN air_session s ON s.id = i.session
LEFT JOIN air_reaction r ON r.call = i.reaction
WHERE i.quiet = 0 OR i.reaction_offset <= 6;
