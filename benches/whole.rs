//! Times the release binary as a whole process: `cargo bench --bench whole [-- SCENARIO...]`.
//!
//! The scenarios are `base`, `large-file`, `ten-times`, `real`, `growth`, `recover`, `fleet` and `hook`; the default is `base`.
//! `real` reads the home folder in `AIR_BENCH_HOME`, and also times the binary in `AIR_BENCH_BASELINE` if that is set.
//! `fleet` needs `AIR_TEST_POSTGRES`, the URL of a server on which it may create a database.

mod floor;
mod history;
mod hook;
mod recover;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use history::Generator;
use rayon::prelude::*;

struct Bench {
    folder: tempfile::TempDir,
    air: PathBuf,
}

#[derive(Clone, Copy)]
struct Run {
    time: Duration,
    /// Its processor time in seconds and its peak memory in MiB, where GNU `time` is installed.
    usage: Option<(f64, u64)>,
}

/// Prints the run with the median time, and gives that time.
fn report(name: &str, mut runs: Vec<Run>) -> Duration {
    runs.sort_by_key(|run| run.time);
    let Run { time, usage } = runs[runs.len() / 2];
    let usage =
        usage.map(|(seconds, mib)| format!("{mib:>6} MiB{seconds:>8.2} s of processor time"));
    println!(
        "  {name:<44}{:>10.1} ms{}",
        time.as_secs_f64() * 1e3,
        usage.unwrap_or_default()
    );
    time
}

impl Bench {
    fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            air: env!("CARGO_BIN_EXE_air").into(),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn run(&self, args: &[&str]) -> Run {
        let meter = Path::new("/usr/bin/time");
        let is_metered = cfg!(target_os = "linux") && meter.exists();
        let mut command = Command::new(if is_metered { meter } else { &self.air });
        if is_metered {
            command.args(["-f", "%U %S %M"]).arg(&self.air);
        }
        command
            .env_clear()
            .env("HOME", self.folder.path())
            .env("AIR_DB", self.path("air.db"));
        let started = Instant::now();
        let output = command.args(args).stdout(Stdio::null()).output().unwrap();
        let time = started.elapsed();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{args:?}: {said}");
        let numbers = said
            .lines()
            .last()
            .unwrap_or_default()
            .split(' ')
            .flat_map(str::parse);
        let usage = match numbers.collect::<Vec<f64>>()[..] {
            [user, system, kib] => Some((user + system, kib as u64 >> 10)),
            _ => None,
        };
        Run { time, usage }
    }

    /// Prints and gives the median of `runs` runs, each after `prepare`.
    fn time(
        &self,
        name: &str,
        runs: usize,
        args: &[&str],
        mut prepare: impl FnMut(usize),
    ) -> Duration {
        let run = |index| {
            prepare(index);
            self.run(args)
        };
        report(name, (0..runs).map(run).collect())
    }

    /// A real history: the floor, this build and another take turns, as a machine's speed drifts.
    fn real() {
        let home = env::var("AIR_BENCH_HOME").expect("`real` needs AIR_BENCH_HOME");
        let logs = floor::logs_in(Path::new(&home));
        let bytes: u64 = logs.iter().map(|log| log.metadata().unwrap().len()).sum();
        println!("real: {} files, {} MB", logs.len(), bytes / 1_000_000);
        let baseline = env::var_os("AIR_BENCH_BASELINE").map(|air| Self {
            air: air.into(),
            ..Self::new()
        });
        let mut builds: Vec<(Self, Vec<Run>)> = [Self::new()]
            .into_iter()
            .chain(baseline)
            .map(|bench| (bench, Vec::new()))
            .collect();
        let ingest = ["ingest", "--home", &home];
        let mut floors = Vec::new();
        for _ in 0..3 {
            let started = Instant::now();
            assert!(floor::read(&logs) > 0);
            floors.push(Run {
                time: started.elapsed(),
                usage: None,
            });
            for (bench, runs) in &mut builds {
                _ = fs::remove_file(bench.path("air.db"));
                runs.push(bench.run(&ingest));
            }
        }
        let floor = report("the floor", floors);
        for (bench, runs) in builds {
            println!("{}", bench.air.display());
            let time = report("first ingest", runs);
            let share =
                bench.path("air.db").metadata().unwrap().len() as f64 * 100.0 / bytes as f64;
            println!(
                "  that is {:.1} times the floor, and the database is {share:.1}% of the source",
                time.div_duration_f64(floor)
            );
            bench.time("ingest, nothing new", 21, &ingest, |_| {});
            bench.time(
                "incidents --json",
                21,
                &["incidents", "--json", "--no-refresh"],
                |_| {},
            );
            bench.time("review", 21, &["review", "--no-refresh"], |_| {});
        }
    }

    fn time_append(&self, transcript: &Path) -> Duration {
        self.time("ingest, one line appended", 21, &["ingest"], |run| {
  let message = serde_json::json!({"type": "message", "role": "user", "content": format!("Now do step {run}.")});
  let line = serde_json::json!({"type": "user", "uuid": format!("appended-{run}"), "message": message});
  let mut file = fs::File::options().append(true).open(transcript).unwrap();
  writeln!(file, "{line}").unwrap();
 })
    }

    /// The costs that must not grow with the length of a session.
    fn growth() {
        let [short, long] = [2000, 32_000].map(|calls| {
            let bench = Self::new();
            let transcript = Generator::new(1).session(bench.folder.path(), calls);
            println!("growth: one session of {calls} calls");
            bench.run(&["ingest"]);
            let list = bench.time(
                "incidents --json",
                21,
                &["incidents", "--json", "--no-refresh"],
                |_| {},
            );
            let review = bench.time("review", 21, &["review", "--no-refresh"], |_| {});
            println!(
                "  the review costs {:.1} times the list",
                review.div_duration_f64(list)
            );
            bench.time_append(&transcript)
        });
        println!(
            "an append to the long session costs {:.1} times one to the short",
            long.div_duration_f64(short)
        );
    }

    fn history(name: &str, files: usize, calls: usize, output_bytes: usize) {
        let (bench, mut generator) = (Self::new(), Generator::new(1));
        generator.output_bytes = output_bytes;
        let paths: Vec<PathBuf> = (0..files)
            .map(|_| generator.session(bench.folder.path(), calls))
            .collect();
        let bytes: u64 = paths
            .iter()
            .map(|path| path.metadata().unwrap().len())
            .sum();
        println!(
            "{name}: {files} files, {} calls, {} MB",
            files * calls,
            bytes / 1_000_000
        );
        bench.time("first ingest", 3, &["ingest"], |_| {
            _ = fs::remove_file(bench.path("air.db"))
        });
        println!(
            "  database: {:.1}% of the source",
            bench.path("air.db").metadata().unwrap().len() as f64 * 100.0 / bytes as f64
        );
        bench.time("ingest, nothing new", 21, &["ingest"], |_| {});
        let notifying = ["ingest", "--notify", "sort"];
        bench.time("ingest --notify, nothing new", 21, &notifying, |_| {});
        bench.time_append(&paths[0]);
        for filter in [
            "",
            "--json",
            "--category git --confirmed only",
            "--project-dir /home/dev/shop",
            "--until 2026-01-02",
            "--pattern db.truncate",
        ] {
            let args: Vec<&str> = ["incidents", "--no-refresh"]
                .into_iter()
                .chain(filter.split_whitespace())
                .collect();
            bench.time(&format!("incidents {filter}"), 21, &args, |_| {});
        }
        for query in ["review", "stats"] {
            bench.time(query, 21, &[query, "--no-refresh"], |_| {});
        }
        for query in ["log", "undo"] {
            bench.time(
                query,
                21,
                &[query, "--no-refresh", "--project-dir", "/home/dev/shop"],
                |_| {},
            );
        }
        bench.time(
            "search",
            5,
            &["search", "--no-refresh", "a phrase that no file has"],
            |_| {},
        );
        fs::create_dir_all(bench.path(".config/air")).unwrap();
        bench.time("ingest, after a dictionary change", 3, &["ingest"], |run| {
            fs::write(
                bench.path(".config/air/mine.toml"),
                format!("[paths]\nroutine = [\"scratch-{run}\"]\n"),
            )
            .unwrap();
        });
    }

    /// 200 machines push 500 incidents each, eight at a time.
    fn fleet() {
        let url = env::var("AIR_TEST_POSTGRES").expect("`fleet` needs AIR_TEST_POSTGRES");
        let mut server = postgres::Client::connect(&url, postgres::NoTls).unwrap();
        for sql in [
            "DROP DATABASE IF EXISTS air_bench",
            "CREATE DATABASE air_bench",
        ] {
            server.batch_execute(sql).unwrap();
        }
        let url = format!("{}/air_bench", url.rsplit_once('/').unwrap().0);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(8)
            .build()
            .unwrap();
        let machines: Vec<Self> =
            pool.install(|| (0..200).into_par_iter().map(Self::machine).collect());
        println!("fleet: 200 machines, 500 incidents each");
        for name in ["first push of all", "push with nothing new"] {
            let started = Instant::now();
            pool.install(|| {
                machines
                    .par_iter()
                    .for_each(|machine| _ = machine.run(&["push", &url]))
            });
            println!("  {name:<44}{:>10.1} s", started.elapsed().as_secs_f64());
        }
        let rows = postgres::Client::connect(&url, postgres::NoTls)
            .unwrap()
            .query_one("SELECT count(*) FROM incidents", &[]);
        assert_eq!(rows.unwrap().get::<_, i64>(0), 100_000);
        server
            .batch_execute("DROP DATABASE air_bench WITH (FORCE)")
            .unwrap();
    }

    fn machine(number: u32) -> Self {
        let bench = Self::new();
        let line = |call: u32| {
            let id = format!("toolu_{number:08}_{call:08}");
            let block = serde_json::json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": format!("rm -rf src/part{call}")}});
            format!(
                "{}\n",
                serde_json::json!({"type": "assistant", "uuid": id, "cwd": "/home/dev/shop", "message": {"content": [block]}})
            )
        };
        let file = bench.path(&format!("session-{number}.jsonl"));
        fs::write(&file, (0..500).map(line).collect::<String>()).unwrap();
        bench.run(&[
            "ingest",
            file.to_str().unwrap(),
            "--machine",
            &format!("laptop-{number}"),
        ]);
        bench
    }
}

fn main() {
    // `cargo test --all-targets` runs benchmarks too, but without this flag.
    if !env::args().any(|arg| arg == "--bench") {
        return;
    }
    let chosen: Vec<String> = env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    for scenario in if chosen.is_empty() {
        vec!["base".to_owned()]
    } else {
        chosen
    } {
        match scenario.as_str() {
            "base" => Bench::history("base", 2000, 50, 11_000),
            "large-file" => Bench::history("large-file", 1, 45_000, 11_000),
            "ten-times" => Bench::history("ten-times", 20_000, 50, 11_000),
            "real" => Bench::real(),
            "growth" => Bench::growth(),
            "recover" => recover::run(),
            "fleet" => Bench::fleet(),
            "hook" => hook::run(),
            other => {
                panic!(
                    "unknown scenario {other:?}; expected base, large-file, ten-times, real, growth, recover, fleet or hook"
                )
            }
        }
    }
}
