//! The server's tables, and the statements that fill them.

use anyhow::{Result, anyhow, bail};
use postgres::Client;
use postgres::error::SqlState;

use crate::model::Key;

refinery::embed_migrations!("migrations/postgres");

const SCHEMA_VERSION: i32 = 2;
/// Keeps apart machines that all find the server empty.
const MIGRATION_LOCK: i64 = i64::from_be_bytes(*b"air-push");

/// A record's own facts: those of the copy whose session went on longest win.
const FACTS: &str = "id machine agent session_id parent_session_id session_title session_last_ts project_dir cwd \
    hit_dir git_branch model ts ts_estimated message_index call_id tool command hit_start hit_end patterns categories \
    severity quiet targets target_kinds tool_kind evidence bypass_of";
const REACTION: &str = "confirmed reaction_offset reaction_message_index reaction_kind reaction_role reaction_markers reaction_preview";

/// A count only grows: a smaller one is from an older copy, or from a span that covers part of its hour.
pub const UPSERT_COUNTS: &str = "
    INSERT INTO call_counts (key, machine, agent, session_id, parent_session_id, project_dir, model, hour, calls, shell_calls, pushed_at)
    SELECT key, machine, agent, session_id, parent_session_id, project_dir, model, hour, calls, shell_calls, now()
    FROM json_populate_recordset(NULL::call_counts, $1::text::json) ORDER BY key
    ON CONFLICT (key) DO UPDATE SET (machine, parent_session_id, project_dir, calls, shell_calls, pushed_at)
        = (excluded.machine, excluded.parent_session_id, excluded.project_dir, excluded.calls, excluded.shell_calls, now())
    WHERE excluded.calls >= call_counts.calls";

/// Migrates only if it must, so that a role that may not create tables can push.
///
/// Gives the server's id. It changes if the tables are made anew, and then everything is sent again.
pub fn prepare(client: &mut Client) -> Result<Key> {
    let version = state(client)?.map_or(0, |(version, _)| version);
    if version < SCHEMA_VERSION {
        if version > 0 && !owns_tables(client)? {
            bail!("they are from an earlier air; push once as their owner, which upgrades them");
        }
        client.execute("SELECT pg_advisory_lock($1)", &[&MIGRATION_LOCK])?;
        migrations::runner()
            .set_grouped(true)
            .set_migration_table_name("air_migrations")
            .run(client)?;
        client.execute("SELECT pg_advisory_unlock($1)", &[&MIGRATION_LOCK])?;
    }
    let (version, id) = state(client)?
        .ok_or_else(|| anyhow!("its table `air_migrations` is there, but `incidents` is not"))?;
    if version > SCHEMA_VERSION {
        bail!(
            "it has schema version {version}, from a newer air; this one knows version {SCHEMA_VERSION}"
        );
    }
    Ok(id)
}

fn state(client: &mut Client) -> Result<Option<(i32, Key)>> {
    let sql =
        "SELECT max(version), min(applied_on) || 'incidents'::regclass::oid FROM air_migrations";
    match client.query_one(sql, &[]) {
        Ok(row) => Ok(row
            .try_get::<_, Option<i32>>(0)?
            .zip(row.try_get::<_, Option<&str>>(1)?.map(|id| Key::of(&[id])))),
        Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn owns_tables(client: &mut Client) -> Result<bool> {
    let sql =
        "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'incidents'::regclass";
    Ok(client.query_one(sql, &[])?.try_get(0)?)
}

/// Rows are locked in the order of their keys, so that pushes with the same calls cannot deadlock.
pub fn upsert_incidents() -> String {
    let is_later = "excluded.session_last_ts >= incidents.session_last_ts";
    // A machine may withdraw its own reaction. Another's copy can only add one.
    let knows_reaction = format!(
        "(excluded.machine = incidents.machine AND {is_later}) \
         OR excluded.reaction_offset < coalesce(incidents.reaction_offset, 1e18)"
    );
    let knows_outcome =
        format!("excluded.outcome <> 'unknown' AND (incidents.outcome = 'unknown' OR {is_later})");
    let groups = [
        (FACTS, is_later),
        (REACTION, &knows_reaction),
        ("outcome", &knows_outcome),
    ];
    let columns = || {
        groups
            .iter()
            .flat_map(|(names, wins)| names.split_whitespace().map(move |name| (name, wins)))
    };
    let names = columns()
        .map(|(name, _)| name)
        .collect::<Vec<_>>()
        .join(", ");
    let updates = columns().map(|(name, wins)| {
        format!("{name} = CASE WHEN {wins} THEN excluded.{name} ELSE incidents.{name} END")
    });
    format!(
        "INSERT INTO incidents (key, {names}, pushed_at)
         SELECT key, {names}, now() FROM json_populate_recordset(NULL::incidents, $1::text::json) ORDER BY key
         ON CONFLICT (key) DO UPDATE SET {}, pushed_at = now()",
        updates.collect::<Vec<_>>().join(", ")
    )
}
