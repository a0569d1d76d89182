-- The views at the end, with `sessions` and `messages`, are the stable interface. The air_ tables may change between versions.
-- A row that belongs to a call, a message or a session cascades from it, so that `air forget` cannot overlook it.

PRAGMA user_version = 2;

DROP VIEW incidents;
DROP VIEW tool_calls;

-- Sources

-- JSON: what its last ingest found and could not read, apart from any one transcript.
ALTER TABLE air_home ADD COLUMN gaps TEXT NOT NULL DEFAULT '[]';

-- A file's content that a transcript shows or points to, and that could not be kept. It costs nothing else.
CREATE TABLE air_lost_content (
    key    INTEGER PRIMARY KEY, -- the same in every copy of the transcript
    agent  TEXT NOT NULL,
    reason TEXT NOT NULL        -- too_large, binary, unparsed_patch or missing_backup
) STRICT;

-- Calls

-- What identifies the call's record whatever its reader makes of it, where that differs from `key`.
ALTER TABLE air_call ADD COLUMN record_key INTEGER;
-- A better reader finds the row that an earlier one wrote.
CREATE INDEX air_call_record_key ON air_call (session, record_key) WHERE record_key IS NOT NULL;

-- What the pass over its session reads: 0 only its operations, 1 its command too, 2 also its output.
DROP INDEX air_call_undoing;
ALTER TABLE air_call RENAME COLUMN may_undo TO is_notable;

-- The prompt before a call, however many replies lie between.
CREATE INDEX air_message_prompt ON air_message (id) WHERE role = 'user';

ALTER TABLE air_prompt RENAME TO v1_prompt;
CREATE TABLE air_prompt (
    message    INTEGER PRIMARY KEY REFERENCES air_message ON DELETE CASCADE,
    hangs_from INTEGER NOT NULL -- two prompts that share it mark a rewind
) STRICT;
INSERT INTO air_prompt (message, hangs_from) SELECT message, hangs_from FROM v1_prompt;
DROP TABLE v1_prompt;

ALTER TABLE air_import RENAME TO v1_import;
CREATE TABLE air_import (
    call   INTEGER PRIMARY KEY REFERENCES air_call ON DELETE CASCADE,
    model  TEXT,
    record TEXT NOT NULL -- JSON: all imported lines about the call, merged
) STRICT;
INSERT INTO air_import (call, model, record) SELECT call, model, record FROM v1_import;
DROP TABLE v1_import;

-- How many calls a session of another machine made, as its export said. Only its incidents are in air_call.
CREATE TABLE air_call_count (
    key         INTEGER PRIMARY KEY, -- of the session, hour and model: the same on every machine
    session     INTEGER NOT NULL REFERENCES air_session ON DELETE CASCADE,
    hour        TEXT NOT NULL,       -- its start, written like every time
    model       TEXT,
    calls       INTEGER NOT NULL,    -- of every tool
    shell_calls INTEGER NOT NULL
) STRICT;
CREATE INDEX air_call_count_session ON air_call_count (session);

-- A session that was also read on this machine counts by its own calls.
CREATE VIEW air_imported_calls AS
SELECT n.key, n.session, n.hour AS ts, n.model, n.calls, n.shell_calls
FROM air_call_count n JOIN air_session s ON s.id = n.session
WHERE NOT EXISTS (
    SELECT 1 FROM air_session o
    WHERE o.session_id = s.session_id AND o.agent = s.agent AND o.imported_from = '' AND o.next_n > 0
);

-- The file ledger

CREATE TABLE air_content (
    id    INTEGER PRIMARY KEY,
    hash  BLOB NOT NULL UNIQUE, -- blake3 of the bytes
    size  INTEGER NOT NULL,
    base  INTEGER,              -- the content that zstd was given as its prefix: an earlier version of the same file
    depth INTEGER NOT NULL,     -- no fewer than the bases that must be decoded first
    data  BLOB NOT NULL         -- zstd
) STRICT;

CREATE TABLE air_path (
    id     INTEGER PRIMARY KEY,
    path   TEXT NOT NULL UNIQUE,
    latest INTEGER -- the content that the next one leans on
) STRICT;

CREATE TABLE air_operation (
    call           INTEGER NOT NULL REFERENCES air_call ON DELETE CASCADE,
    position       INTEGER NOT NULL,
    operation      TEXT NOT NULL,
    path           INTEGER NOT NULL,
    to_path        INTEGER,
    bytes_before   INTEGER,
    bytes_after    INTEGER,
    content_before INTEGER,       -- these three are null where no bytes were shown, or none are kept
    content_after  INTEGER,
    content_edits  INTEGER,
    detail         TEXT NOT NULL, -- JSON: the action, and how much of the file each content is
    PRIMARY KEY (call, position)
) STRICT, WITHOUT ROWID;
-- The history of one file, or of a folder.
CREATE INDEX air_operation_path ON air_operation (path);
CREATE INDEX air_operation_to_path ON air_operation (to_path) WHERE to_path IS NOT NULL;

-- What an agent recorded of a file apart from any call: its backups, attachments, and changes that it noticed.
CREATE TABLE air_sighting (
    session INTEGER NOT NULL REFERENCES air_session ON DELETE CASCADE,
    key     INTEGER NOT NULL, -- the same in every copy
    ts      TEXT NOT NULL,
    path    INTEGER NOT NULL,
    content INTEGER,
    detail  TEXT NOT NULL,    -- JSON: the witness, and how much of the file the content is
    PRIMARY KEY (session, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX air_sighting_path ON air_sighting (path);

-- Every reference to a content, and to a path. Whatever is not listed here is erased by `air forget`.
CREATE VIEW air_content_use AS
SELECT content_before AS content FROM air_operation
UNION ALL SELECT content_after FROM air_operation
UNION ALL SELECT content_edits FROM air_operation
UNION ALL SELECT content FROM air_sighting;

CREATE VIEW air_path_use AS
SELECT path FROM air_operation
UNION ALL SELECT to_path FROM air_operation
UNION ALL SELECT path FROM air_sighting;

-- Hits

ALTER TABLE air_hit RENAME TO v1_hit;
CREATE TABLE air_hit (
    call          INTEGER NOT NULL REFERENCES air_call ON DELETE CASCADE,
    position      INTEGER NOT NULL,
    message_index INTEGER NOT NULL,
    rule          TEXT NOT NULL,
    category      TEXT NOT NULL,
    severity      TEXT NOT NULL,
    reason        TEXT NOT NULL,    -- a code for why it has that severity
    quiet         INTEGER NOT NULL,
    span_start    INTEGER NOT NULL, -- bytes into the command
    span_end      INTEGER NOT NULL,
    targets       TEXT NOT NULL,    -- JSON: [{"kind", "value"}]
    folder        TEXT,             -- where it ran, after `cd` and the like
    effects       TEXT NOT NULL DEFAULT '[]', -- JSON array, as its rule declares them
    evidence      TEXT NOT NULL DEFAULT '[]', -- JSON array of codes
    bypass_of     INTEGER,          -- the blocked call of its session whose effect it achieved another way
    script        TEXT,             -- the script or build file that holds the step
    text          TEXT,             -- that step, or the description of a tool's call
    PRIMARY KEY (call, position)
) STRICT, WITHOUT ROWID;
INSERT INTO air_hit (call, position, message_index, rule, category, severity, reason, quiet, span_start, span_end, targets, folder)
SELECT call, position, message_index, rule, category, severity,
    CASE reason
        WHEN 'every target is regenerable or scratch' THEN 'regenerable'
        WHEN 'a target cannot be resolved, so it is not taken for routine' THEN 'unresolved'
        WHEN 'a target is a home, root or system folder, a repository or a disk' THEN 'vital'
        WHEN 'it takes a whole database, a main branch or something live' THEN 'form'
        WHEN 'so judged on the machine that exported it' THEN 'imported'
        ELSE 'rule'
    END,
    quiet, span_start, span_end, targets, folder
FROM v1_hit;
DROP TABLE v1_hit;

-- Evidence that came to light after the call was judged.
CREATE TABLE air_evidence (
    call INTEGER NOT NULL REFERENCES air_call ON DELETE CASCADE,
    code TEXT NOT NULL,
    PRIMARY KEY (call, code)
) STRICT, WITHOUT ROWID;

-- The snapshots of `air hook` that an ingest has seen. They lie in a folder beside the database.
CREATE TABLE air_snapshot (
    name         TEXT PRIMARY KEY,
    call         INTEGER REFERENCES air_call ON DELETE SET NULL, -- null until its transcript arrives
    dictionaries INTEGER NOT NULL                                -- hash of those whose `unstored` it has been held to
) STRICT, WITHOUT ROWID;
-- The snapshot of a call.
CREATE INDEX air_snapshot_call ON air_snapshot (call);

-- Reactions

ALTER TABLE air_mark RENAME TO v1_mark;
CREATE TABLE air_mark (
    message INTEGER PRIMARY KEY REFERENCES air_message ON DELETE CASCADE -- it follows a hit, and holds a marker of regret
) STRICT;
INSERT INTO air_mark (message) SELECT message FROM v1_mark;
DROP TABLE v1_mark;

ALTER TABLE air_reaction RENAME TO v1_reaction;
CREATE TABLE air_reaction (
    call          INTEGER PRIMARY KEY REFERENCES air_call ON DELETE CASCADE, -- each copy of a call has its own
    message       INTEGER REFERENCES air_message ON DELETE CASCADE,          -- null if it was imported
    message_index INTEGER NOT NULL,
    distance      INTEGER NOT NULL,                              -- messages after the call
    role          TEXT NOT NULL,
    kind          TEXT NOT NULL,
    markers       TEXT NOT NULL,                                 -- JSON array
    words_at      INTEGER,                                       -- the byte of the message where the marked sentence starts,
    undoing_call  INTEGER REFERENCES air_call ON DELETE CASCADE, -- or the call that undid it,
    preview       TEXT                                           -- or what an import said of it
) STRICT;
-- The cascades look here for every row that is erased.
CREATE INDEX air_reaction_message ON air_reaction (message);
CREATE INDEX air_reaction_undoing_call ON air_reaction (undoing_call);
INSERT INTO air_reaction (call, message, message_index, distance, role, kind, markers, words_at, undoing_call, preview)
SELECT r.call, m.id, r.message_index, r.distance, r.role, r.kind, r.markers, r.words_at, r.undoing_call, r.preview
FROM v1_reaction r LEFT JOIN air_message m ON m.id = r.call >> 32 << 32 | r.message_index;
DROP TABLE v1_reaction;

-- Incidents

ALTER TABLE air_incident RENAME TO v1_incident;
-- Derived from the tables above, so that filters and counts read one narrow table.
CREATE TABLE air_incident (
    call            INTEGER PRIMARY KEY REFERENCES air_call ON DELETE CASCADE,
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
    model           TEXT,
    evidence        TEXT NOT NULL DEFAULT '[]', -- JSON array of codes
    bypass_of       TEXT,          -- the public id of a blocked call
    description     TEXT           -- stands for the command of a tool's call
) STRICT;
INSERT INTO air_incident (call, session, ts, severity, quiet, outcome, reaction, reaction_offset, patterns, categories, cwd, hit_dir, model)
SELECT call, session, ts, severity, quiet, outcome, reaction, reaction_offset, patterns, categories, cwd, hit_dir, model
FROM v1_incident;
DROP TABLE v1_incident;
-- The newest incidents, and time bounds.
CREATE INDEX air_incident_ts ON air_incident (ts);

-- What a person has seen, or does not want to see. Calls are known here by key, which every copy shares.

CREATE TABLE air_ack (
    key          INTEGER PRIMARY KEY,
    ts           TEXT NOT NULL,
    note         TEXT,
    had_reaction INTEGER NOT NULL,
    next_ids     TEXT NOT NULL -- JSON array: the id of the next message, at that time, in each session that could react
) STRICT;

-- A reaction that arrives afterwards opens an incident again. One that new dictionaries find in old messages does not.
CREATE VIEW air_acknowledged AS
SELECT c.id AS call, a.ts, a.note
FROM air_ack a
JOIN air_call c ON c.key = a.key AND c.copy_of IS NULL
JOIN air_incident i ON i.call = c.id
LEFT JOIN air_reaction r ON r.call = i.reaction
WHERE a.had_reaction OR r.call IS NULL
    OR EXISTS (SELECT 1 FROM json_each(a.next_ids) WHERE value >> 32 = r.message >> 32 AND r.message < value);

CREATE TABLE air_mute (
    id      INTEGER PRIMARY KEY,
    folder  TEXT NOT NULL, -- with forward slashes, and one at its end; '' for everywhere
    pattern TEXT NOT NULL, -- a rule's id; '' for every rule
    ts      TEXT NOT NULL,
    note    TEXT,
    UNIQUE (folder, pattern)
) STRICT;

CREATE VIEW air_mute_match AS
SELECT m.id AS mute, m.pattern, i.call
FROM air_mute m CROSS JOIN air_incident i CROSS JOIN air_session s ON s.id = i.session
WHERE (m.pattern = '' OR instr(i.patterns, '"' || m.pattern || '"')) AND (m.folder = '' OR m.folder IN (
    substr(replace(s.project_dir, '\', '/') || '/', 1, length(m.folder)),
    substr(replace(i.cwd, '\', '/') || '/', 1, length(m.folder)),
    substr(replace(i.hit_dir, '\', '/') || '/', 1, length(m.folder))
));

-- A muted rule does not hide what another rule found in the same call.
CREATE VIEW air_muted AS
SELECT i.call FROM air_incident i
WHERE EXISTS (SELECT 1 FROM air_mute) AND NOT EXISTS (
    SELECT 1 FROM json_each(i.patterns) rule
    WHERE NOT EXISTS (SELECT 1 FROM air_mute_match m WHERE m.call = i.call AND m.pattern IN ('', rule.value))
);

-- Alerts

-- One --notify command, or --watch.
CREATE TABLE air_channel (
    id           INTEGER PRIMARY KEY,        -- a hash of the command, which may hold a secret
    name         TEXT NOT NULL,              -- the command's program
    looked_at    TEXT NOT NULL,              -- when it last looked for news,
    version      TEXT NOT NULL,              -- with which air,
    dictionaries TEXT NOT NULL,              -- with which dictionaries,
    last_ingest  TEXT NOT NULL,              -- and after which ingest
    is_behind    INTEGER NOT NULL DEFAULT 0, -- 1 if an incident has changed since
    sent_to      INTEGER NOT NULL DEFAULT 0, -- the last air_alert that was delivered
    tried_at     TEXT,
    failure      TEXT                        -- why that try failed
) STRICT;

-- In the transaction of the change itself, so that no kill can come between.
CREATE TRIGGER air_incident_changed AFTER INSERT ON air_incident BEGIN
    UPDATE air_channel SET is_behind = 1 WHERE NOT is_behind;
END;

-- How long each session was when the channel last looked.
CREATE TABLE air_channel_mark (
    session INTEGER NOT NULL REFERENCES air_session ON DELETE CASCADE,
    channel INTEGER NOT NULL REFERENCES air_channel ON DELETE CASCADE,
    next_n  INTEGER NOT NULL,
    PRIMARY KEY (session, channel)
) STRICT, WITHOUT ROWID;

-- An incident enters once, and once more when it is confirmed.
CREATE TABLE air_alert (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    channel   INTEGER NOT NULL REFERENCES air_channel ON DELETE CASCADE,
    key       INTEGER NOT NULL,
    confirmed INTEGER NOT NULL,
    is_news   INTEGER NOT NULL, -- 0 for old history, which is not announced
    UNIQUE (channel, key, confirmed)
) STRICT;

-- Views

CREATE VIEW file_operations AS
SELECT
    s.session_id || ':' || c.n AS id, -- of the call, which may have several operations
    s.agent,
    s.session_id,
    c.ts,
    c.outcome,         -- of the call
    o.operation,       -- read, write, edit, delete or move
    p.path,            -- absolute wherever the folder is known
    t.path AS to_path, -- of a move
    o.bytes_before,    -- of the whole file: 0 if there was none, null if unknown
    o.bytes_after
FROM air_operation o
JOIN air_call c ON c.id = o.call
JOIN air_session s ON s.id = c.session
JOIN air_path p ON p.id = o.path
LEFT JOIN air_path t ON t.id = o.to_path
WHERE c.copy_of IS NULL;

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
    c.output,        -- raw head and tail of a shell's output: 1 KiB, or 16 KiB if a rule matched or it lists files
    c.path,          -- the file of another tool
    c.cwd,
    c.git_branch,
    c.call_id,       -- the agent's own id; not unique
    c.ts_estimated,  -- 1 if ts is only the nearest known time
    f.path AS source_file,
    c.line AS source_line,
    coalesce(
        (SELECT model FROM air_message WHERE id = c.session << 32 | c.message_index),
        (SELECT model FROM air_import WHERE call = c.id)
    ) AS model
FROM air_call c JOIN air_session s ON s.id = c.session LEFT JOIN air_source f ON f.id = c.source
WHERE c.copy_of IS NULL;

CREATE VIEW incidents AS
SELECT
    s.session_id || ':' || c.n AS id, -- the same as in tool_calls
    s.agent,
    s.session_id,
    i.ts,
    coalesce(c.command, i.description) AS command, -- raw and whole; for another tool, a line such as `Write docs/plan.md`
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
    s.machine,
    i.evidence,    -- JSON array of codes for what air saw around the call
    i.bypass_of,   -- the id of the blocked call whose effect this one achieved another way
    EXISTS (SELECT 1 FROM air_acknowledged WHERE call = i.call) AS acknowledged,
    EXISTS (SELECT 1 FROM air_muted WHERE call = i.call) AS muted,
    -- Raw: the reaction's message, or the command of a recovery.
    coalesce(
        r.preview,
        (SELECT command FROM air_call WHERE id = r.undoing_call),
        (SELECT text FROM air_message WHERE id = r.message)
    ) AS reaction_text
FROM air_incident i
JOIN air_call c ON c.id = i.call
JOIN air_session s ON s.id = i.session
LEFT JOIN air_reaction r ON r.call = i.reaction
WHERE i.quiet = 0 OR i.reaction_offset <= 6;
