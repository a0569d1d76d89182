-- What each call did and what it took are stored, and derived again whenever sessions are judged again.

PRAGMA user_version = 3;

DROP VIEW incidents;
DROP VIEW tool_calls;
DROP VIEW file_operations;
DROP VIEW air_content_use;
DROP VIEW air_path_use;

-- Calls

-- Where calls ran. A session has thousands of calls, and few places.
CREATE TABLE air_place (
    id         INTEGER PRIMARY KEY,
    cwd        TEXT,
    git_branch TEXT
) STRICT;
CREATE INDEX air_place_cwd ON air_place (cwd, git_branch);
INSERT INTO air_place (cwd, git_branch) SELECT DISTINCT cwd, git_branch FROM air_call;

ALTER TABLE air_call ADD COLUMN place INTEGER;
UPDATE air_call SET place = (SELECT id FROM air_place WHERE cwd IS air_call.cwd AND git_branch IS air_call.git_branch);
ALTER TABLE air_call DROP COLUMN cwd;
ALTER TABLE air_call DROP COLUMN git_branch;
ALTER TABLE air_call DROP COLUMN is_notable;

CREATE VIEW air_placed_call AS
SELECT c.*, p.cwd, p.git_branch FROM air_call c LEFT JOIN air_place p ON p.id = c.place;

-- Every reader starts again from the top of its files, so no checkpoint is of use any more.
DROP TABLE air_checkpoint;
CREATE TABLE air_checkpoint (
    source INTEGER PRIMARY KEY,
    state  BLOB NOT NULL -- JSON, in zstd: an offset, blake3 hashes of what was read, and the reader's state
) STRICT;

-- Paths

-- The same for every spelling of a path: with `~` for the home folder, without /private, and in lower case.
ALTER TABLE air_path ADD COLUMN key TEXT NOT NULL DEFAULT '';
-- All spellings of a file, and all files of a folder.
CREATE INDEX air_path_key ON air_path (key);

-- Operations

-- An operation says what is particular to its tool, so that nothing later asks which agent it was.
UPDATE air_operation SET detail = json_set(detail, '$.style', 'patch')
WHERE operation <> 'read' AND (SELECT tool FROM air_call WHERE id = call) LIKE '%patch%';
UPDATE air_operation SET detail = json_set(detail, '$.style', 'cuts_line_end')
WHERE operation = 'edit' AND (SELECT agent FROM air_session WHERE id = call >> 32) = 'claude';

-- What a command does to files now lies in air_effect. What its agent recorded of a patch, the command alone would not give.
DELETE FROM air_operation
WHERE operation <> 'read' AND EXISTS (
    SELECT 1 FROM air_call c WHERE c.id = call AND c.command IS NOT NULL AND NOT (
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

-- Crush's copy from before a session's first change of a file could be dated after that change.
UPDATE air_sighting SET ts = coalesce((
    SELECT strftime('%Y-%m-%dT%H:%M:%fZ', min(c.ts), '-0.001 seconds')
    FROM air_operation o CROSS JOIN air_call c ON c.id = o.call
    WHERE o.path = air_sighting.path AND o.operation <> 'read' AND c.session = air_sighting.session AND c.outcome = 'ok'
), ts)
WHERE session IN (SELECT id FROM air_session WHERE agent = 'crush');

-- Effects and losses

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
    detail      TEXT NOT NULL,    -- JSON: the rest of the selector, the change, and how certain it is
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
INSERT INTO air_meta (name, value) SELECT 'needs_judging', '1' WHERE EXISTS (SELECT 1 FROM air_call);

-- Every reference to a content, and to a path. Whatever is not listed here is erased by `air forget`.
CREATE VIEW air_content_use AS
SELECT content_before AS content FROM air_operation
UNION ALL SELECT content_after FROM air_operation
UNION ALL SELECT content_edits FROM air_operation
UNION ALL SELECT content FROM air_sighting
UNION ALL SELECT content FROM air_effect;

CREATE VIEW air_path_use AS
SELECT path FROM air_operation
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
    FROM top CROSS JOIN air_session s ON s.id = top.id CROSS JOIN air_message m ON m.id = coalesce(
        (SELECT id FROM air_message
         WHERE role = 'user' AND id BETWEEN top.id << 32 AND top.id << 32 | iif(top.depth = 0, c.message_index, 0xffffffff)
             AND (top.depth = 0 OR ts <= own.first_ts)
         ORDER BY id DESC LIMIT 1),
        (SELECT min(id) FROM air_message WHERE id BETWEEN top.id << 32 AND top.id << 32 | 0xffffffff))
) AS turn_id
FROM air_call c JOIN air_session own ON own.id = c.session;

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
    ) AS model,
    (SELECT turn_id FROM air_turn WHERE call = c.id) AS turn_id -- the id, in messages, of the prompt that it worked for
FROM air_placed_call c JOIN air_session s ON s.id = c.session LEFT JOIN air_source f ON f.id = c.source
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
JOIN air_call c ON c.id = o.call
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
        (SELECT command FROM air_call WHERE id = r.undoing_call),
        (SELECT text FROM air_message WHERE id = r.message)
    ) AS reaction_text
FROM air_incident i
JOIN air_placed_call c ON c.id = i.call
JOIN air_session s ON s.id = i.session
LEFT JOIN air_reaction r ON r.call = i.reaction
WHERE i.quiet = 0 OR i.reaction_offset <= 6;
