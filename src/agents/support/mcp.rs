//! The tools of MCP servers: how agents name them and pass them on, and what their arguments run or act on.

use std::borrow::Cow;

use super::json::{Json, Object};
use crate::model::{Dialect, ShellCommand};

/// Tools whose input names a server's tool, and holds its arguments.
const RELAYS: [&str; 4] = [
    "use_mcp_tool",
    "CallMcpTool",
    "CallDynamicTool",
    "call_mcp_tool",
];
/// Goose names its own tools as it does a server's.
const BUILT_IN_SERVERS: &[&str] = &["developer", "todo", "platform"];
const DATABASE_WORDS: [&str; 4] = ["sql", "postgres", "supabase", "database"];
const SQL_KEYS: &[&str] = &[
    "sql",
    "query",
    "statement",
    "sqls",
    "queries",
    "statements",
    "sql_query",
    "sqlQuery",
    "sql_statement",
    "sqlStatement",
    "sql_statements",
    "sqlStatements",
];
const SQL_VERBS: &[&str] = &[
    "select", "insert", "update", "delete", "drop", "truncate", "alter", "create", "with", "begin",
    "grant", "revoke", "--",
];
const MAX_SQL_DEPTH: usize = 4;
const MAX_TARGET_BYTES: usize = 200;

/// Whether a name in lower case joins a server's to its tool's. Agents' own tools have only single underscores.
pub fn is_servers_tool(name: &str) -> bool {
    match name.split_once("__") {
        Some((server, _)) => !BUILT_IN_SERVERS.contains(&server),
        None => name.starts_with("mcp_") || name.contains(['-', '/']),
    }
}

/// The name of the tool that `tool` passes its call on to, and that tool's arguments as JSON.
pub fn relayed(tool: &str, input: Json<'_>) -> Option<(String, String)> {
    let input = RELAYS.contains(&tool).then(|| input.unwrapped())?;
    let fields = Json::new(&input).object();
    let name = format!(
        "mcp__{}__{}",
        fields
            .first("server_name server ServerName namespace")
            .name(),
        fields.first("tool_name toolName ToolName").string()?
    );
    let arguments = fields.first("arguments args Arguments");
    Some((name, arguments.raw().to_owned()))
}

/// What an MCP tool acts on: the last short argument that looks like a name, as the broader ones come first.
pub fn target_of(fields: &Object<'_>) -> Option<String> {
    let is_name = |key: &str| {
        [
            "id",
            "name",
            "key",
            "path",
            "table",
            "collection",
            "bucket",
            "branch",
            "title",
        ]
        .iter()
        .any(|ending| key.to_ascii_lowercase().ends_with(ending))
    };
    let short = fields.entries().filter_map(|(key, value)| {
        Some((
            is_name(key.name()),
            value
                .string()
                .filter(|text| text.len() <= MAX_TARGET_BYTES)?,
        ))
    });
    short
        .filter(|(is_name, text)| *is_name || !text.contains(' '))
        .max_by_key(|(is_name, _)| *is_name)
        .map(|(_, text)| text)
}

/// Code or SQL that a server executes, as if typed into the program for its language.
pub fn code_of(name: &str, fields: &Object<'_>) -> Option<ShellCommand> {
    let code = || {
        if is_servers_tool(name) {
            fields.get("code").string()
        } else {
            None
        }
    };
    let (text, program) = match (sql_of(name, fields), fields.get("language").name()) {
        (Some(sql), _) => (sql, Some("psql")),
        (_, "shell" | "bash" | "sh") => (code()?, None),
        (_, "python") => (code()?, Some("python")),
        (_, "javascript" | "typescript") => (code()?, Some("node")),
        _ => return None,
    };
    Some(ShellCommand {
        text,
        dialect: Dialect::Posix,
        typed_into: program.map(str::to_owned),
    })
}

fn sql_of(name: &str, fields: &Object<'_>) -> Option<String> {
    let names_a_database = DATABASE_WORDS.iter().any(|word| name.contains(word));
    let may_run_sql = names_a_database || name.contains("query") || name.contains("migration");
    // Copilot's `sql` keeps the agent's own notes.
    if !may_run_sql || name.contains("search") || name == "sql" {
        return None;
    }
    let mut statements = Vec::new();
    gather_sql(fields, MAX_SQL_DEPTH, &mut statements);
    let starts_as_sql = |statement: &Cow<'_, str>| {
        let verb = statement.split_whitespace().next().unwrap_or_default();
        SQL_VERBS.contains(&verb.to_ascii_lowercase().as_str())
    };
    let is_sql =
        (names_a_database && is_servers_tool(name)) || statements.iter().any(starts_as_sql);
    // On a line of its own, a separator cannot become part of a statement's last comment.
    let separator = if statements.iter().any(|statement| statement.contains("--")) {
        "\n;\n"
    } else {
        ";\n"
    };
    (is_sql && !statements.is_empty()).then(|| statements.join(separator))
}

/// Servers take one statement or a batch, by itself or inside a request.
fn gather_sql<'a>(fields: &Object<'a>, depth: usize, statements: &mut Vec<Cow<'a, str>>) {
    for (key, value) in fields.entries() {
        for value in value.items().into_iter().chain([value]) {
            if SQL_KEYS.contains(&key.name()) {
                statements.extend(value.str().filter(|text| !text.trim().is_empty()));
            }
            if depth > 0 {
                gather_sql(&value.object(), depth - 1, statements);
            }
        }
    }
}
