//! The rules on the instruction stream, one case to a line. A line such as
//!
//! ```text
//! b0 policy=hardware: ds_load_b32 v1, v0 | 2 * s_nop 0 | v_mov_b32 v2, v1 !load-pending
//! ```
//!
//! starts with options, if it has any. Each instruction must break exactly the rules that follow it,
//! and `!wmma-float-gap*3` is three slots short. There are also these words:
//!
//! - `{`, `/` and `}` enclose ways that branch and meet again.
//! - `2 * a ; b` runs `a` and `b` twice.
//! - `call` stands for a function that keeps the calling convention.
//! - `owes` lists what later code must supply, as `rule*remaining`. `assumes` lists the assumptions.

mod paths;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rjcheck_semantics::hazard::{Observed, Rules, Scoreboard, Site, Start};
use rjcheck_semantics::isa::{Banks, Instruction, Vgpr, assemble};
use rjcheck_semantics::model::{Fact, Model, Stepping};

fn instruction(text: &str) -> Instruction {
    let listing = assemble(text).unwrap_or_else(|error| panic!("`{text}`: {error}"));
    Instruction::decode(&listing.words).unwrap()
}

fn usual_rules() -> Rules<'static> {
    static MODEL: LazyLock<Model> = LazyLock::new(Model::default);
    Rules { model: &MODEL, stepping: Stepping::A0, last_vgpr: Vgpr(63) }
}

fn step(board: &mut Scoreboard, rules: Rules, site: u32, op: &Instruction, seen: &mut Observed) {
    let accesses = Vec::from_iter(op.accesses(Banks(0)));
    board.step(rules, Site(site), op, (Banks(0), &accesses), seen);
}

fn label(fact: Fact, count: u8) -> String {
    if count == 1 { fact.name().into() } else { format!("{}*{count}", fact.name()) }
}

struct Run<'a> {
    rules: Rules<'a>,
    board: Scoreboard,
    /// For each open brace, the state before it and the ways that have ended.
    forks: Vec<(Scoreboard, Vec<Scoreboard>)>,
    observed: Observed,
    site: u32,
    /// With the option `loop`, the instructions so far. Equal ones are then the same site.
    looped: Option<Vec<Instruction>>,
}

impl Run<'_> {
    /// What `word` finds, if it finds anything, and the rules that it names.
    fn take<'w>(&mut self, word: &'w str) -> (BTreeSet<String>, &'w str) {
        match word.split_once(' ').unwrap_or((word, "")) {
            ("{", _) => self.forks.push((self.board.clone(), Vec::new())),
            ("/", _) => {
                let (start, ways) = self.forks.last_mut().unwrap();
                ways.push(std::mem::replace(&mut self.board, start.clone()));
            }
            ("}", _) => self.forks.pop().unwrap().1.iter().for_each(|way| _ = self.board.join(way)),
            ("call", _) => self.board.return_from_call(self.rules.model),
            ("owes", named) => {
                let debts = self.board.debts(self.rules, &mut self.observed);
                return (debts.iter().map(|it| label(it.fact, it.remaining)).collect(), named);
            }
            ("assumes", named) => {
                return (self.observed.assumptions.iter().map(|it| label(it, 1)).collect(), named);
            }
            _ => {
                let (text, named) = word.split_once(" !").unwrap_or((word, ""));
                let op = instruction(text);
                self.site += 1;
                self.looped.iter_mut().for_each(|all| all.push(op));
                let first = self.looped.iter().flatten().position(|it| *it == op);
                let site = first.map_or(self.site, |it| it as u32);
                step(&mut self.board, self.rules, site, &op, &mut self.observed);
                let broken = self.observed.violations.drain(..);
                return (broken.map(|it| label(it.fact, it.shortfall)).collect(), named);
            }
        }
        Default::default()
    }
}

fn check(line: &str) -> Result<(), String> {
    let (options, code) =
        line.split_once(": ").filter(|it| !it.0.contains(['|', ':'])).unwrap_or(("", line));
    let (mut model, mut stepping, mut start) = (Model::default(), Stepping::A0, Start::Fragment);
    let mut looped = None;
    for option in options.split_whitespace() {
        match option {
            "loop" => looped = Some(Vec::new()),
            "b0" => stepping = Stepping::B0,
            "kernel" => start = Start::Kernel,
            "function" => start = Start::Function,
            setting => model.set(setting).unwrap(),
        }
    }
    let rules = Rules { model: &model, stepping, ..usual_rules() };
    let board = Scoreboard::new(&model, start);
    let mut run =
        Run { rules, board, forks: Vec::new(), observed: Observed::default(), site: 0, looped };
    for part in code.split(" | ") {
        let (count, words) = part.split_once(" * ").unwrap_or(("1", part));
        for word in std::iter::repeat_n(words.split(" ; "), count.parse().unwrap()).flatten() {
            let (found, named) = run.take(word);
            if found != named.split_whitespace().map(|it| it.replace('!', "")).collect() {
                return Err(format!("{line}\n    `{word}` gives {found:?}"));
            }
        }
    }
    Ok(())
}

/// The cases of a file. A line `NAME = text` defines a word for the lines after it.
fn cases(text: &str) -> Vec<String> {
    let (mut words, mut cases) = (Vec::<(&str, &str)>::new(), Vec::new());
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let spell = |line: String, word: &(&str, &str)| line.replace(word.0, word.1);
        match line.split_once(" = ") {
            Some(word) => words.push(word),
            None => cases.push(words.iter().rfold(line.to_owned(), spell)),
        }
    }
    cases
}

macro_rules! files {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            let cases = cases(include_str!(concat!(stringify!($name), ".txt")));
            let failures = Vec::from_iter(cases.iter().filter_map(|line| check(line).err()));
            assert!(failures.is_empty(), "{}", failures.join("\n"));
        }
    )*};
}

files!(accesses, neighbours, scalars, vectors);

#[test]
fn a_violation_names_the_registers_that_were_touched() {
    let rules = usual_rules();
    for (producer, consumer, names) in [
        ("ds_load_b128 v[2:5], v0", "ds_store_b128 v0, v[4:7]", "v4 v5"),
        ("s_load_b64 s[6:7], s[0:1], 0", "s_mov_b32 s9, s7", "s7"),
        ("s_barrier_signal_isfirst -1", "s_cselect_b32 s9, 1, 0", "scc"),
    ] {
        let (board, seen) = (&mut Scoreboard::default(), &mut Observed::default());
        (0..)
            .zip([producer, consumer])
            .for_each(|it| step(board, rules, it.0, &instruction(it.1), seen));
        let touched = seen.violations[0].registers.iter().map(|it| it.to_string());
        assert_eq!(Vec::from_iter(touched).join(" "), names);
    }
}
