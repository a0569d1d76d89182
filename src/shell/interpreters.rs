//! The programs that execute text, and where each takes it from.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::script::Comments;
use crate::model::Dialect;
use crate::text::lists;

#[derive(Clone, Copy)]
pub enum Language {
    Shell(Dialect),
    Sql,
    Redis,
    Script(Comments),
}

pub struct Receiver {
    programs: &'static str,
    /// One of these words must be among the arguments, if there are any.
    pub subcommands: &'static str,
    pub language: Language,
    /// The options whose value is code.
    pub code: &'static str,
    pub operands: Operands,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operands {
    Ignored,
    /// Any operand with a space in it is code.
    Code,
    /// The first operand is the file to run.
    File,
}

pub const HASH: Language = Language::Script(Comments::Hash);
pub const SLASHES: Language = Language::Script(Comments::Slashes);

const fn receiver(
    programs: &'static str,
    subcommands: &'static str,
    language: Language,
    code: &'static str,
    operands: Operands,
) -> Receiver {
    Receiver {
        programs,
        subcommands,
        language,
        code,
        operands,
    }
}

const RECEIVERS: &[Receiver] = &[
    receiver(
        "psql pgcli usql ysqlsh vsql",
        "",
        Language::Sql,
        "-c --command",
        Operands::Ignored,
    ),
    receiver(
        "mysql mariadb mycli cqlsh mysqlsh ycqlsh cockroach beeline hive spark-sql",
        "",
        Language::Sql,
        "-e --execute",
        Operands::Ignored,
    ),
    receiver(
        "sqlite3 sqlite duckdb litecli sqlite-utils",
        "",
        Language::Sql,
        "",
        Operands::Code,
    ),
    receiver(
        "sqlcmd osql mssql-cli invoke-sqlcmd invoke-dbaquery invoke-sqlitequery invoke-mysqlquery invoke-sqlupdate",
        "",
        Language::Sql,
        "-Q -q -Query -query",
        Operands::Code,
    ),
    receiver(
        "clickhouse clickhouse-client snowsql snow dolt trino presto impala-shell",
        "",
        Language::Sql,
        "-q --query --execute",
        Operands::Ignored,
    ),
    receiver(
        "sqlplus sqlcl isql isql-fb db2 hdbsql cypher-shell",
        "",
        Language::Sql,
        "",
        Operands::Code,
    ),
    receiver("influx", "", Language::Sql, "-execute", Operands::Ignored),
    receiver(
        "bq wp supabase drush",
        "query sql:query sqlq",
        Language::Sql,
        "",
        Operands::Code,
    ),
    receiver("turso pscale", "shell", Language::Sql, "", Operands::Code),
    receiver(
        "wrangler prisma",
        "execute",
        Language::Sql,
        "--command",
        Operands::Ignored,
    ),
    receiver(
        "heroku fly flyctl",
        "pg:psql connect",
        Language::Sql,
        "-c --command",
        Operands::Ignored,
    ),
    receiver(
        "aws gcloud",
        "execute-statement start-query-execution execute-sql",
        Language::Sql,
        "--sql --query-string",
        Operands::Ignored,
    ),
    receiver(
        "manage.py django-admin rails",
        "dbshell dbconsole db",
        Language::Sql,
        "-c",
        Operands::Ignored,
    ),
    receiver(
        "redis-cli valkey-cli keydb-cli",
        "",
        Language::Redis,
        "",
        Operands::Ignored,
    ),
    receiver("mongosh mongo", "", SLASHES, "--eval", Operands::Ignored),
    receiver(
        "manage.py django-admin flask",
        "shell shell_plus",
        HASH,
        "-c --command",
        Operands::Ignored,
    ),
    receiver("rails", "runner r console c", HASH, "", Operands::Code),
    receiver("artisan", "tinker", SLASHES, "--execute", Operands::Ignored),
    receiver("deno", "eval", SLASHES, "", Operands::Code),
    receiver("python py pypy ipython", "", HASH, "-c", Operands::File),
    receiver(
        "ruby perl irb rscript r julia elixir",
        "",
        HASH,
        "-e -E",
        Operands::File,
    ),
    receiver(
        "node nodejs tsx ts-node bun deno",
        "",
        SLASHES,
        "-e --eval -p --print",
        Operands::File,
    ),
    receiver("php", "", SLASHES, "-r", Operands::File),
];

pub static BY_PROGRAM: LazyLock<HashMap<&str, Vec<&Receiver>>> = LazyLock::new(|| {
    let programs = RECEIVERS
        .iter()
        .flat_map(|receiver| receiver.programs.split(' '));
    programs
        .map(|program| {
            (
                program,
                RECEIVERS
                    .iter()
                    .filter(|receiver| lists(receiver.programs, program))
                    .collect(),
            )
        })
        .collect()
});
