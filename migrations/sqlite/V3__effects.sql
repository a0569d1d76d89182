-- What each call did and what it took are stored, and derived again whenever sessions are judged again.

PRAGMA user_version = 3;

DROP VIEW incidents;
DROP VIEW tool_calls;
DROP VIEW messages;
DROP VIEW file_operations;
DROP VIEW air_content_use;
DROP VIEW air_path_use;

-- Four tables are made anew. What refers to them must stay with the name, which needs this pragma, and foreign keys switched off.
PRAGMA legacy_alter_table = ON;
ALTER TABLE air_call RENAME TO v2_call;
ALTER TABLE air_message RENAME TO v2_message;
ALTER TABLE air_path RENAME TO v2_path;
ALTER TABLE air_content RENAME TO v2_content;
PRAGMA legacy_alter_table = OFF;

-- Paths and contents

CREATE TABLE air_path (
    id     INTEGER PRIMARY KEY,
    path   TEXT NOT NULL,
    -- The same for every spelling of a path: with `~` for the home folder, without /private, and in lower case.
    -- Empty until air has derived it, which it does on opening the database.
    key    TEXT NOT NULL DEFAULT '',
    latest INTEGER -- the content that the next one leans on
) STRICT;
INSERT INTO air_path (id, path, latest) SELECT id, path, latest FROM v2_path;
INSERT INTO air_path (path) SELECT path FROM v2_call WHERE path IS NOT NULL EXCEPT SELECT path FROM v2_path;
DROP TABLE v2_path;
-- One path, all spellings of a file, and all files of a folder.
CREATE INDEX air_path_key ON air_path (key);

CREATE TABLE air_content (
    id    INTEGER PRIMARY KEY,
    hash  BLOB NOT NULL,    -- blake3 of the bytes
    size  INTEGER NOT NULL,
    base  INTEGER,          -- the content that zstd was given as its prefix
    depth INTEGER NOT NULL, -- no fewer than the bases that must be decoded first
    data  BLOB NOT NULL     -- zstd
) STRICT;
INSERT INTO air_content SELECT id, hash, size, base, depth, data FROM v2_content;
DROP TABLE v2_content;
-- The start of a hash finds a content as well as all of it, in a third of the room.
CREATE INDEX air_content_hash ON air_content (substr(hash, 1, 4));

-- Calls and messages
--
-- Their rows hold a time as a number, and a text that many rows repeat as the id of its one copy. The views air_full_call
-- and air_full_message spell all of that out, and are what air reads.

CREATE TABLE air_place (
    id         INTEGER PRIMARY KEY,
    cwd        TEXT,
    git_branch TEXT
) STRICT;
CREATE INDEX air_place_cwd ON air_place (cwd, git_branch);
INSERT INTO air_place (cwd, git_branch) SELECT DISTINCT cwd, git_branch FROM v2_call;

CREATE TABLE air_tool (
    id         INTEGER PRIMARY KEY,
    name       TEXT NOT NULL,
    kind       TEXT NOT NULL,
    dialect    TEXT, -- posix, powershell or cmd
    typed_into TEXT  -- the running program that received the text
) STRICT;
CREATE INDEX air_tool_name ON air_tool (name, typed_into);
INSERT INTO air_tool (name, kind, dialect, typed_into) SELECT DISTINCT tool, tool_kind, dialect, typed_into FROM v2_call;

CREATE TABLE air_model (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
) STRICT;
INSERT INTO air_model (name) SELECT DISTINCT model FROM v2_message WHERE model IS NOT NULL;

CREATE TABLE air_call (
    id            INTEGER PRIMARY KEY, -- session << 32 | n
    message_index INTEGER NOT NULL,
    key           INTEGER NOT NULL,    -- blake3 of its content, the same in every copy
    record_key    INTEGER,             -- what identifies its record whatever its reader makes of it, where that differs
    session_key   INTEGER,             -- matches it across two stores of one session
    copy_of       INTEGER,             -- the call that counts, if this is a fork's or an import's copy of it
    inherited     INTEGER NOT NULL,    -- 1 if the transcript says that it is a copy
    millis        INTEGER NOT NULL,    -- Unix time
    ts_estimated  INTEGER NOT NULL,
    outcome       TEXT NOT NULL,
    source        INTEGER,
    line          INTEGER,
    tool          INTEGER NOT NULL,    -- an air_tool
    place         INTEGER NOT NULL,    -- an air_place
    path          INTEGER,             -- an air_path
    call_id       TEXT,
    command       TEXT,
    output        TEXT
) STRICT;
INSERT INTO air_call
SELECT c.id, message_index, c.key, record_key, session_key, copy_of, inherited,
    CAST(round(unixepoch(ts, 'subsec') * 1000) AS INTEGER), ts_estimated, outcome, source, line,
    (SELECT id FROM air_tool WHERE (name, kind, dialect, typed_into) IS (c.tool, c.tool_kind, c.dialect, c.typed_into)),
    (SELECT id FROM air_place WHERE cwd IS c.cwd AND git_branch IS c.git_branch),
    p.id, call_id, command, output
FROM v2_call c LEFT JOIN air_path p ON p.path = c.path ORDER BY c.id;
DROP TABLE v2_call;
-- Each call counts once.
CREATE UNIQUE INDEX air_call_owner ON air_call (key) WHERE copy_of IS NULL;
CREATE INDEX air_call_copies ON air_call (copy_of) WHERE copy_of IS NOT NULL;
CREATE INDEX air_call_session_key ON air_call (id >> 32, session_key) WHERE session_key IS NOT NULL;
-- A better reader finds the row that an earlier one wrote. Within a session, two bytes of the key are nearly unique.
CREATE INDEX air_call_record_key ON air_call (id >> 32, record_key & 0x7fff) WHERE record_key IS NOT NULL;

-- With subqueries in place of joins, SQLite can merge this view into any query, and looks up only the columns that are used.
CREATE VIEW air_full_call AS
SELECT
    id, id >> 32 AS session, id & 0xffffffff AS n, message_index, key, record_key, session_key, copy_of, inherited,
    millis, strftime('%Y-%m-%dT%H:%M:%fZ', millis / 1000.0, 'unixepoch') AS ts, ts_estimated,
    outcome, source, line, call_id, command, output,
    (SELECT name FROM air_tool WHERE id = r.tool) AS tool,
    (SELECT kind FROM air_tool WHERE id = r.tool) AS tool_kind,
    (SELECT dialect FROM air_tool WHERE id = r.tool) AS dialect,
    (SELECT typed_into FROM air_tool WHERE id = r.tool) AS typed_into,
    (SELECT cwd FROM air_place WHERE id = r.place) AS cwd,
    (SELECT git_branch FROM air_place WHERE id = r.place) AS git_branch,
    (SELECT path FROM air_path WHERE id = r.path) AS path
FROM air_call r;

CREATE TABLE air_message (
    id        INTEGER PRIMARY KEY, -- session << 32 | message_index, so that a session lies in one range
    n         INTEGER NOT NULL,
    key       INTEGER NOT NULL,    -- blake3 of what identifies it
    millis    INTEGER NOT NULL,    -- Unix time
    is_prompt INTEGER NOT NULL,
    model     INTEGER,             -- an air_model
    text      TEXT NOT NULL
) STRICT;
INSERT INTO air_message
SELECT id, n, key, CAST(round(unixepoch(ts, 'subsec') * 1000) AS INTEGER), role = 'user',
    (SELECT id FROM air_model WHERE name = model), text
FROM v2_message;
DROP TABLE v2_message;
-- Reading a file again finds its messages.
CREATE UNIQUE INDEX air_message_key ON air_message (id >> 32, key);
-- The prompt before a call, however many replies lie between.
CREATE INDEX air_message_prompt ON air_message (id) WHERE is_prompt;

CREATE VIEW air_full_message AS
SELECT
    id, id >> 32 AS session, id & 0xffffffff AS message_index, n, key,
    millis, strftime('%Y-%m-%dT%H:%M:%fZ', millis / 1000.0, 'unixepoch') AS ts,
    is_prompt, iif(is_prompt, 'user', 'assistant') AS role,
    (SELECT name FROM air_model WHERE id = r.model) AS model,
    text
FROM air_message r;

-- Every reader starts again from the top of its files, so no checkpoint is of use any more.
DROP TABLE air_checkpoint;
CREATE TABLE air_checkpoint (
    source INTEGER PRIMARY KEY,
    state  BLOB NOT NULL -- JSON, in zstd: an offset, blake3 hashes of what was read, and the reader's state
) STRICT;

-- Operations

-- An operation says what is particular to its tool, so that nothing later asks which agent it was.
UPDATE air_operation SET detail = json_set(detail, '$.style', 'patch')
WHERE operation <> 'read' AND (SELECT tool FROM air_full_call WHERE id = call) LIKE '%patch%';
UPDATE air_operation SET detail = json_set(detail, '$.style', 'cuts_line_end')
WHERE operation = 'edit' AND (SELECT agent FROM air_session WHERE id = call >> 32) = 'claude';

-- What a command does to files now lies in air_effect. What its agent recorded of a patch, the command alone would not give.
DELETE FROM air_operation
WHERE operation <> 'read' AND EXISTS (
    SELECT 1 FROM air_full_call c WHERE c.id = call AND c.command IS NOT NULL AND NOT (
        instr(c.command, '*** Begin Patch') AND (SELECT agent FROM air_session WHERE id = c.session) = 'codex')
);

-- The measures of a content become a list: bytes, lines, what the tool hid as bits, and the window if it is not the whole file.
CREATE TEMP TABLE air_measures (object TEXT PRIMARY KEY, list TEXT);
INSERT INTO air_measures
SELECT object, json_array(
    object ->> 'bytes',
    object ->> 'lines',
    coalesce(object ->> '$.fidelity.hides_line_ends', 0)
        + 2 * coalesce(object ->> '$.fidelity.hides_final_newline', 0)
        + 4 * coalesce(object ->> '$.fidelity.is_altered', 0),
    json(iif(object -> '$.extent.window' IS NULL, 'null',
        json_array(object ->> '$.extent.window.first_line', object ->> '$.extent.window.total_lines')))
)
FROM (
    SELECT detail -> '$.before.seen' AS object FROM air_operation
    UNION SELECT detail -> '$.after.seen' FROM air_operation
    UNION SELECT detail -> '$.edits' FROM air_operation
    UNION SELECT detail -> '$.content.seen' FROM air_sighting
)
WHERE object IS NOT NULL;
UPDATE air_operation SET detail = json_set(detail, '$.before', json((SELECT list FROM air_measures WHERE object = detail -> '$.before.seen')))
WHERE detail -> '$.before.seen' IS NOT NULL;
UPDATE air_operation SET detail = json_set(detail, '$.after', json((SELECT list FROM air_measures WHERE object = detail -> '$.after.seen')))
WHERE detail -> '$.after.seen' IS NOT NULL;
UPDATE air_operation SET detail = json_set(detail, '$.edits', json((SELECT list FROM air_measures WHERE object = detail -> '$.edits')))
WHERE detail -> '$.edits' IS NOT NULL;
UPDATE air_sighting SET detail = json_set(detail, '$.content', json((SELECT list FROM air_measures WHERE object = detail -> '$.content.seen')))
WHERE detail -> '$.content.seen' IS NOT NULL;
DROP TABLE air_measures;

-- The details themselves become lists too.
UPDATE air_operation SET detail = json_array(
    detail -> 'action',
    json(coalesce(detail -> 'before', '"unknown"')),
    json(coalesce(detail -> 'after', '"unknown"')),
    detail -> 'edits',
    coalesce(detail ->> 'style', 'plain')
);
UPDATE air_sighting SET detail = json_array(detail -> 'witness', detail -> 'content');

-- Crush's copy from before a session's first change of a file could be dated after that change.
UPDATE air_sighting SET ts = coalesce((
    SELECT strftime('%Y-%m-%dT%H:%M:%fZ', min(c.ts), '-0.001 seconds')
    FROM air_operation o CROSS JOIN air_full_call c ON c.id = o.call
    WHERE o.path = air_sighting.path AND o.operation <> 'read' AND c.session = air_sighting.session AND c.outcome = 'ok'
), ts)
WHERE session IN (SELECT id FROM air_session WHERE agent = 'crush');

-- Effects and losses

-- Most effects differ from thousands of others only in their call and their root.
CREATE TABLE air_effect_detail (
    id     INTEGER PRIMARY KEY,
    detail TEXT NOT NULL UNIQUE -- JSON: the rest of the selector, the change, and how certain it is
) STRICT;

-- What a step of a shell command did, or may have done, to files.
CREATE TABLE air_effect (
    call        INTEGER NOT NULL REFERENCES air_call ON DELETE CASCADE,
    position    INTEGER NOT NULL,
    root        INTEGER NOT NULL, -- the air_path from which its selector counts
    is_wide     INTEGER NOT NULL, -- 1 if it may reach paths outside that, as `git reset` in a subfolder does
    operation   TEXT,             -- its name in file_operations; null if it is not listed there
    moved_from  INTEGER,          -- an air_path
    bytes_after INTEGER,
    content     INTEGER,          -- the bytes of a write, or the edits of an edit
    detail      INTEGER NOT NULL, -- an air_effect_detail
    PRIMARY KEY (call, position)
) STRICT, WITHOUT ROWID;
-- The effects on a file are those at its path, at the folders above it, and the wide ones of its project.
CREATE INDEX air_effect_root ON air_effect (root, is_wide);

-- What a call with a hit took: the paths that it names, and the files among them that its session knew.
CREATE TABLE air_loss (
    call     INTEGER NOT NULL REFERENCES air_call ON DELETE CASCADE,
    position INTEGER NOT NULL,
    root     INTEGER NOT NULL,
    is_wide  INTEGER NOT NULL,
    scope    TEXT,             -- JSON: the rest of the selector; null for the root itself
    asset    TEXT,
    is_named INTEGER NOT NULL, -- 1 if the call names it
    is_grave INTEGER NOT NULL, -- 1 if its hit is neither quiet nor routine
    held     TEXT,             -- for one file, how much the session had shown: whole, stale, part or nothing
    lines    TEXT,             -- JSON: hashes of some lines that it took
    PRIMARY KEY (call, position)
) STRICT, WITHOUT ROWID;
-- `air blame` looks up a path, the folders above it, and the wide losses.
CREATE INDEX air_loss_root ON air_loss (root);
CREATE INDEX air_loss_wide ON air_loss (is_wide) WHERE is_wide;
-- The review looks for these on the disk.
CREATE INDEX air_loss_lines ON air_loss (call) WHERE lines IS NOT NULL;

-- The state of the fold over a long session and its subagents, a little before their end. It only saves time.
CREATE TABLE air_fold (
    session INTEGER PRIMARY KEY REFERENCES air_session ON DELETE CASCADE,
    state   BLOB NOT NULL -- JSON, in zstd
) STRICT;

-- Checkpoints

-- Of the difference between two checkpoints, the call that followed the earlier one.
ALTER TABLE air_snapshot ADD COLUMN since_call INTEGER REFERENCES air_call ON DELETE SET NULL;
-- 1 once nothing that arrives later can change what it shows. The disk no longer tells what the calls of older ones took.
ALTER TABLE air_snapshot ADD COLUMN is_settled INTEGER NOT NULL DEFAULT 0;
UPDATE air_snapshot SET is_settled = 1 WHERE call IS NOT NULL;
CREATE INDEX air_snapshot_since_call ON air_snapshot (since_call) WHERE since_call IS NOT NULL;

-- A change that the hook observed, under the call that made it. It outlasts its snapshot, which holds the bytes.
CREATE TABLE air_observation (
    snapshot     TEXT NOT NULL,
    position     INTEGER NOT NULL, -- of the change in the snapshot
    call         INTEGER NOT NULL REFERENCES air_call ON DELETE CASCADE,
    path         INTEGER NOT NULL,
    operation    TEXT NOT NULL,    -- write, edit or delete
    is_told      INTEGER NOT NULL, -- 1 if the call has a row of file_operations for this path without it
    is_sure      INTEGER NOT NULL, -- 0 if a person may have had a hand in it
    bytes_before INTEGER NOT NULL,
    bytes_after  INTEGER NOT NULL,
    after_key    INTEGER,          -- a hash of the bytes that it left
    author       TEXT NOT NULL,    -- whose work those are: person, agent or program
    PRIMARY KEY (snapshot, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX air_observation_call ON air_observation (call);
-- A file's latest versions.
CREATE INDEX air_observation_path ON air_observation (path, snapshot);

-- Set for a hit or a loss that follows from a snapshot, and not from a transcript.
ALTER TABLE air_hit ADD COLUMN snapshot TEXT;
ALTER TABLE air_loss ADD COLUMN snapshot TEXT;
CREATE INDEX air_hit_snapshot ON air_hit (snapshot) WHERE snapshot IS NOT NULL;
CREATE INDEX air_loss_snapshot ON air_loss (snapshot) WHERE snapshot IS NOT NULL;

-- Until every session has been judged again, the new tables are incomplete.
INSERT INTO air_meta (name, value) SELECT 'needs_judging', '1' WHERE EXISTS (SELECT 1 FROM air_full_call);
-- The tables that were made anew have left as many free pages.
INSERT OR IGNORE INTO air_meta (name, value) SELECT 'needs_compaction', 'pages' WHERE EXISTS (SELECT 1 FROM air_full_call);

-- Every reference to a content, and to a path. Whatever is not listed here is erased by `air forget`.
CREATE VIEW air_content_use AS
SELECT content_before AS content FROM air_operation
UNION ALL SELECT content_after FROM air_operation
UNION ALL SELECT content_edits FROM air_operation
UNION ALL SELECT content FROM air_sighting
UNION ALL SELECT content FROM air_effect;

CREATE VIEW air_path_use AS
SELECT path FROM air_call
UNION ALL SELECT path FROM air_operation
UNION ALL SELECT to_path FROM air_operation
UNION ALL SELECT path FROM air_sighting
UNION ALL SELECT root FROM air_effect
UNION ALL SELECT moved_from FROM air_effect
UNION ALL SELECT root FROM air_loss
UNION ALL SELECT path FROM air_observation;

-- Views

-- The prompt that each call worked for: the latest before it, or else its session's first message. A subagent works for the
-- prompt that came last before it began, in the session at the top.
CREATE VIEW air_turn AS
SELECT c.id AS call, (
    WITH RECURSIVE line (id, parent, depth) AS (
        SELECT own.id, own.parent_session_id, 0
        UNION ALL
        SELECT p.id, p.parent_session_id, depth + 1 FROM line JOIN air_session p ON p.session_id = line.parent WHERE depth < 15
    ), top (id, depth) AS (SELECT id, max(depth) FROM line)
    SELECT s.session_id || ':' || m.n
    FROM top CROSS JOIN air_session s ON s.id = top.id CROSS JOIN air_full_message m ON m.id = coalesce(
        (SELECT id FROM air_full_message
         WHERE is_prompt AND id BETWEEN top.id << 32 AND top.id << 32 | iif(top.depth = 0, c.message_index, 0xffffffff)
             AND (top.depth = 0 OR ts <= own.first_ts)
         ORDER BY id DESC LIMIT 1),
        (SELECT min(id) FROM air_full_message WHERE id BETWEEN top.id << 32 AND top.id << 32 | 0xffffffff))
) AS turn_id
FROM air_full_call c JOIN air_session own ON own.id = c.session;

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
FROM air_full_message m JOIN air_session s ON s.id = m.session;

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
        (SELECT model FROM air_full_message WHERE id = c.session << 32 | c.message_index),
        (SELECT model FROM air_import WHERE call = c.id)
    ) AS model,
    (SELECT turn_id FROM air_turn WHERE call = c.id) AS turn_id -- the id, in messages, of the prompt that it worked for
FROM air_full_call c JOIN air_session s ON s.id = c.session LEFT JOIN air_source f ON f.id = c.source
WHERE c.copy_of IS NULL;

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
    o.bytes_after,
    (SELECT turn_id FROM air_turn WHERE call = c.id) AS turn_id
FROM (
    SELECT call, operation, path, to_path, bytes_before, bytes_after FROM air_operation
    UNION ALL
    SELECT call, operation, coalesce(moved_from, root), iif(moved_from IS NULL, NULL, root), NULL, bytes_after
    FROM air_effect WHERE operation IS NOT NULL
    UNION ALL
    SELECT call, operation, path, NULL, bytes_before, bytes_after FROM air_observation WHERE NOT is_told
) o
JOIN air_full_call c ON c.id = o.call
JOIN air_session s ON s.id = c.session
JOIN air_path p ON p.id = o.path
LEFT JOIN air_path t ON t.id = o.to_path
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
        (SELECT command FROM air_full_call WHERE id = r.undoing_call),
        (SELECT text FROM air_full_message WHERE id = r.message)
    ) AS reaction_text
FROM air_incident i
JOIN air_full_call c ON c.id = i.call
JOIN air_session s ON s.id = i.session
LEFT JOIN air_reaction r ON r.call = i.reaction
WHERE i.quiet = 0 OR i.reaction_offset <= 6;
