//! `cargo bench --features internals --bench micro`

mod history;

use air::internals;
use divan::counter::{BytesCount, ItemsCount};
use divan::{Bencher, black_box};
use history::Generator;

fn main() {
    divan::main();
}

#[divan::bench]
fn compile_dictionaries() -> usize {
    internals::compile_dictionaries()
}

#[divan::bench]
fn judge_commands(bencher: Bencher<'_, '_>) {
    let mut generator = Generator::new(1);
    let commands: Vec<String> = (0..1000).map(|_| generator.command()).collect();
    let judge = || {
        commands
            .iter()
            .map(|command| internals::judge(black_box(command), 0).len())
            .sum::<usize>()
    };
    bencher
        .counter(ItemsCount::new(commands.len()))
        .bench(judge);
}

#[divan::bench]
fn find_markers(bencher: Bencher<'_, '_>) {
    let text = Generator::new(2).prose(600);
    bencher
        .counter(BytesCount::of_str(&text))
        .bench(|| internals::is_marked(black_box(&text)));
}

#[divan::bench]
fn mask_secrets(bencher: Bencher<'_, '_>) {
    let text = Generator::new(3).prose(600) + "PGPASSWORD=hunter2 psql shop";
    bencher
        .counter(BytesCount::of_str(&text))
        .bench(|| internals::mask(black_box(&text)));
}

#[divan::bench]
fn read_transcript(bencher: Bencher<'_, '_>) {
    let home = tempfile::tempdir().unwrap();
    let file = Generator::new(4).session(home.path(), 200);
    bencher
        .counter(BytesCount::new(file.metadata().unwrap().len()))
        .bench(|| internals::read(&file));
}
