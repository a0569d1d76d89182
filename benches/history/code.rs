//! Invented source files, which compress about as well as real ones.

use fastrand::Rng;

const SYLLABLES: [&str; 24] = [
    "cart", "tax", "row", "id", "user", "page", "sum", "key", "item", "rate", "next", "old",
    "path", "size", "list", "map", "due", "net", "tag", "node", "span", "view", "lock", "job",
];
/// Each `N` is a name, and each `#` a number.
const SHAPES: [&str; 8] = [
    "    let N = N.get(#).map(|N| N.total())?;",
    "    if N.is_empty() || N > # {",
    "        return Err(Error::new(\"N\", N));",
    "    for N in self.N.iter().skip(#) {",
    "        N.push(N(N, #));",
    "pub fn N(N: &str, N: usize) -> Result<()> { // #",
    "    // Keeps N apart from N, as of step #.",
    "    assert_eq!(N.len(), #, \"N\");",
];
const NAMES_IN_A_FILE: usize = 40;

pub struct SourceFile {
    pub path: String,
    names: Vec<String>,
    lines: Vec<String>,
}

/// Whole lines, replaced by others.
pub struct Change {
    pub first_line: usize,
    pub old: Vec<String>,
    pub new: Vec<String>,
}

impl SourceFile {
    pub fn new(random: &mut Rng, project: &str, most_bytes: usize) -> Self {
        let mut name = || {
            let mut syllable = || SYLLABLES[random.usize(..SYLLABLES.len())];
            format!("{}_{}", syllable(), syllable())
        };
        let mut file = Self {
            path: format!("{project}/src/{}/{}.rs", SYLLABLES[name().len()], name()),
            names: (0..NAMES_IN_A_FILE).map(|_| name()).collect(),
            lines: Vec::new(),
        };
        let count = 10 + random.usize(..=most_bytes) / 50;
        file.lines = file.new_lines(random, count);
        file
    }

    fn new_lines(&self, random: &mut Rng, count: usize) -> Vec<String> {
        let mut line = || {
            let mut line = String::new();
            for letter in SHAPES[random.usize(..SHAPES.len())].chars() {
                match letter {
                    'N' => line += &self.names[random.usize(..self.names.len())],
                    '#' => line += &random.u16(..1000).to_string(),
                    _ => line.push(letter),
                }
            }
            line
        };
        (0..count).map(|_| line()).collect()
    }

    pub fn text(&self) -> String {
        self.lines.join("\n") + "\n"
    }

    pub fn change(&mut self, random: &mut Rng) -> Change {
        let (removed, added) = (random.usize(1..6), random.usize(5..12));
        let start = random.usize(..self.lines.len() - removed);
        let new = self.new_lines(random, added);
        let old = self.lines.splice(start..start + removed, new.clone());
        Change {
            first_line: start + 1,
            old: old.collect(),
            new,
        }
    }
}

impl Change {
    /// Its lines as a diff has them.
    pub fn marked_lines(&self) -> Vec<String> {
        let old = self.old.iter().map(|line| format!("-{line}"));
        old.chain(self.new.iter().map(|line| format!("+{line}")))
            .collect()
    }
}
