//! What in one program cannot run on A0.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use rjcheck_semantics::forms;
use rjcheck_semantics::isa::{Instruction, Opcode};
use rjcheck_semantics::model::{Fact, Facts, Model, Stepping};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::flow::{self, AddressUse, Graph, Kind, NodeId, Root, Setting, Side, Standing, explore};
use super::image::{Image, Kernel};
use super::launch::Envelope;
use super::limits::Limits;
use super::unit::function_names;
use super::validate::{Mismatch, select};
use crate::stream::{self, Severity};
use crate::{FindingKind, Options, Rule, Verdict};

/// The reachable code of one program.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Scan {
    pub kernels: Vec<KernelScan>,
    /// Each counts once, however many kernels reach it.
    pub instructions: usize,
    pub undecoded: usize,
    /// Each half of a dual instruction counts under its own name.
    pub mnemonics: BTreeMap<&'static str, usize>,
    /// The facts of the model that the absence of other items rests on.
    pub assumptions: BTreeSet<String>,
}

/// A kernel, or a function that outside code can enter and that adds to what the kernels show.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KernelScan {
    pub name: String,
    pub instructions: usize,
    /// In order of offset.
    pub items: Vec<Item>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Item {
    /// In bytes from the start of `.text`.
    pub offset: i64,
    pub instruction: String,
    pub message: String,
    pub status: Status,
    /// The fact of the model that it concerns.
    pub fact: Option<&'static str>,
    /// Translators keep this rule, but native A0 compilers do not.
    pub policy: bool,
    /// The rewrite rule that accepts it in this shape.
    pub rule: Option<&'static str>,
    /// It is a note of a hazard, which B0 has too.
    #[serde(skip)]
    pub is_warning: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// A0 cannot run it, in some state or in any.
    Illegal,
    /// It breaks a rule that only A0 has.
    Hazard,
    /// It is no worse on A0 than on B0.
    Note,
    /// The code could not be followed past it.
    Undecided,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Status {
    pub fn finding_kind(self) -> Option<FindingKind> {
        match self {
            Status::Illegal => Some(FindingKind::Illegal),
            Status::Hazard => Some(FindingKind::Hazard),
            Status::Note | Status::Undecided => None,
        }
    }
}

impl Scan {
    /// Proved means that A0 can run all of it.
    pub fn verdict(&self) -> Verdict {
        let items = || self.kernels.iter().flat_map(|kernel| &kernel.items);
        if items().any(|item| item.status.finding_kind().is_some()) {
            Verdict::Refuted
        } else if items().any(|item| item.status == Status::Undecided) {
            Verdict::Undecided
        } else {
            Verdict::Proved
        }
    }
}

/// An item outlives the rule that it names, so each distinct name is kept once, for good.
fn lasting(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
    names.insert(kept);
    kept
}

/// How many kernels are scanned at once.
const BATCH: usize = 64;

/// A set of word addresses, at a bit each.
#[derive(Default)]
struct Addresses(FxHashMap<u64, u64>);

impl Addresses {
    fn contains(&self, address: u64) -> bool {
        self.0.get(&(address / 256)).is_some_and(|bits| bits >> (address / 4 % 64) & 1 != 0)
    }

    fn insert(&mut self, address: u64) -> bool {
        let is_new = !self.contains(address);
        *self.0.entry(address / 256).or_default() |= 1 << (address / 4 % 64);
        is_new
    }
}

/// What one kernel or function reaches.
#[derive(Default)]
struct Reach {
    items: BTreeMap<(u64, Option<Fact>), Item>,
    /// The address of each word reached, with the opcodes of the instruction that starts there.
    words: Vec<(u64, [Option<Opcode>; 2])>,
}

/// What one graph shows: a reach for each of its roots.
#[derive(Default)]
struct Survey {
    reaches: Vec<Reach>,
    escaped: BTreeSet<u64>,
    assumptions: Facts,
}

/// Scans `kernel`, or else every kernel and every function that has a pointer or a name.
pub fn scan(image: &Image, model: &Model, kernel: Option<&str>) -> Result<Scan, Mismatch> {
    scan_with_rules(image, model, kernel, &[])
}

/// As [`scan`], and names each of `rules` that accepts an instruction, before any bundled one.
pub fn scan_with_rules(
    image: &Image,
    model: &Model,
    kernel: Option<&str>,
    rules: &[Rule],
) -> Result<Scan, Mismatch> {
    let mut pointers: BTreeSet<_> = image.code_pointers().collect();
    let (mut scan, mut seen, mut told) =
        (Scan::default(), Addresses::default(), FxHashSet::default());
    let mut add = |name: &str, reach: Reach, is_kernel: bool| {
        let instructions = reach.words.iter().filter(|word| word.1[0].is_some()).count();
        let mut is_news = is_kernel;
        for (_, opcodes) in reach.words.into_iter().filter(|word| seen.insert(word.0)) {
            is_news = true;
            *if opcodes[0].is_some() { &mut scan.instructions } else { &mut scan.undecoded } += 1;
            for opcode in opcodes.into_iter().flatten() {
                *scan.mnemonics.entry(opcode.mnemonic()).or_default() += 1;
            }
        }
        let items = reach
            .items
            .into_iter()
            .filter(|(key, item)| told.insert((*key, item.status as u8)) || is_kernel);
        let items: Vec<_> = items.map(|entry| entry.1).collect();
        if is_news || !items.is_empty() {
            scan.kernels.push(KernelScan { name: name.to_owned(), instructions, items });
        }
    };
    let (mut assumptions, mut has_open_call) = (Facts::default(), false);
    // A few at a time, since each holds all its words until they are counted.
    for batch in select(image, kernel)?.chunks(BATCH) {
        let surveys = batch
            .par_iter()
            .map(|&kernel| survey(image, model, rules, Root::Kernel(kernel), &pointers));
        for (kernel, mut survey) in
            batch.iter().zip(crate::threads::pooled(|| surveys.collect::<Vec<_>>()))
        {
            survey.reaches.into_iter().for_each(|reach| add(&kernel.name, reach, true));
            pointers.append(&mut survey.escaped);
            has_open_call |= survey.assumptions.contains(Fact::IndirectTargets);
            assumptions |= survey.assumptions;
        }
    }
    // A function may take the address of another.
    while kernel.is_none() || has_open_call {
        let is_function = |at: &u64| {
            image.is_code(*at) && image.kernels.binary_search_by_key(at, Kernel::entry).is_err()
        };
        let entries: BTreeSet<_> =
            image.functions.values().chain(&pointers).copied().filter(is_function).collect();
        let entries = Vec::from_iter(entries);
        let mut survey = survey(image, model, rules, Root::Functions(&entries), &pointers);
        if survey.escaped.is_subset(&pointers) {
            let names = function_names(image, &Envelope::default(), &entries);
            names.iter().zip(survey.reaches).for_each(|(name, reach)| add(name, reach, false));
            assumptions |= survey.assumptions;
            break;
        }
        pointers.append(&mut survey.escaped);
    }
    scan.assumptions = assumptions.iter().map(|fact| model.label(fact)).collect();
    Ok(scan)
}

fn survey(
    image: &Image,
    model: &Model,
    rules: &[Rule],
    root: Root,
    labels: &BTreeSet<u64>,
) -> Survey {
    let limits = Limits::from_now(&Options::default());
    let copies = &Default::default();
    match explore(Setting { image, model, stepping: Stepping::A0, labels, copies, limits }, root) {
        Ok(graph) => inspect(Side { image, graph: &graph }, model, rules),
        Err(exceeded) => {
            let item = Item::new(Status::Undecided, None, exceeded.to_string());
            let reach = Reach { items: [((0, None), item)].into(), ..Reach::default() };
            Survey { reaches: vec![reach], ..Survey::default() }
        }
    }
}

impl Item {
    fn new(status: Status, fact: Option<Fact>, message: String) -> Item {
        let (offset, instruction) = (0, String::new());
        let (policy, fact) = (fact.is_some_and(Fact::is_policy), fact.map(Fact::name));
        Item { offset, instruction, message, status, fact, policy, rule: None, is_warning: false }
    }
}

/// Why the code cannot be followed past a node.
fn doubt(side: Side, id: NodeId, is_open: bool) -> Option<&'static str> {
    let graph: &Graph = side.graph;
    let is_misused = || {
        graph
            .notes
            .get(&id)
            .and_then(|notes| notes.misuse)
            .is_some_and(|it| it.kind != AddressUse::Loaded)
    };
    match graph[id].kind {
        Kind::Undecoded => Some("the word is no instruction"),
        // Compilers end a path that cannot be taken with nothing.
        Kind::RunsOff if graph.is_fallen_into(id) && !side.is_blank(id) => None,
        Kind::RunsOff => Some("execution runs into padding or out of the code"),
        Kind::Lost => Some("the targets of this transfer could not be found"),
        // Such an address may be the target of a transfer through a pointer.
        _ => (is_open && is_misused()).then_some("a code address is computed with"),
    }
}

fn inspect(side: Side, model: &Model, rules: &[Rule]) -> Survey {
    let graph = side.graph;
    let mut reaches: Vec<_> = graph.roots.iter().map(|_| Reach::default()).collect();
    let mut add = |id: NodeId, cause: NodeId, item: Item| {
        let fact = item.fact.and_then(|name| Fact::named(name).ok());
        let rule = fact
            .zip(graph[cause].instruction)
            .and_then(|(fact, it)| Rule::mending(rules, fact, &it, graph[cause].banks?))
            .map(|rule| lasting(rule.name()));
        let items = &mut reaches[graph.frame(id).root].items;
        // Of several paths to one instruction, the worst counts.
        if item.status != Status::Note || !items.contains_key(&(graph[id].address, fact)) {
            let (offset, instruction) = (side.offset(id), side.text(id));
            items.insert((graph[id].address, fact), Item { offset, instruction, rule, ..item });
        }
    };
    let (mut facts, mut assumptions) =
        (flow::Facts::new(graph, model, Stepping::A0), graph.assumptions);
    let is_open = assumptions.contains(Fact::IndirectTargets);
    for id in graph.ids() {
        match (doubt(side, id, is_open), graph[id].kind) {
            (Some(doubt), _) => add(id, id, Item::new(Status::Undecided, None, doubt.to_owned())),
            (None, Kind::RunsOff) => assumptions.insert(Fact::NoRunOff),
            _ => {}
        }
        let Some(instruction) = &graph[id].instruction else { continue };
        if let Some(fact) = forms::illegal_on_a0(instruction, model) {
            add(id, id, Item::new(Status::Illegal, Some(fact), model.statement(fact).to_owned()));
        }
        let Some(fact) = forms::condition_on_a0(instruction, model) else { continue };
        let (standing, rule) = (facts.standing(id, fact), model.statement(fact));
        // Translators split every two-address access, aligned or not.
        let is_policy =
            fact == Fact::Ds2Align && model.keeps_policy() && standing != Standing::Unmet;
        let (status, message) = match standing {
            Standing::Met if is_policy => (Status::Illegal, format!("{rule}; this one is")),
            Standing::Met => (Status::Note, "its condition is met on every path".to_owned()),
            Standing::Open(premise) if !is_policy => {
                assumptions.insert(premise);
                continue;
            }
            _ => (Status::Illegal, rule.to_owned()),
        };
        add(id, id, Item { policy: is_policy, ..Item::new(status, Some(fact), message) });
    }
    let judgement = stream::judge(model, graph, graph, |site| vec![site], &|_| true);
    for complaint in judgement.complaints {
        let Some(at) = graph.node_at(complaint.consumer) else { continue };
        let status = match complaint.severity {
            Severity::Inherited => Status::Note,
            Severity::Doubt => Status::Undecided,
            Severity::Fault => Status::Hazard,
        };
        let (cause, message) =
            (graph.node_at(complaint.producer), side.describe(&complaint, model));
        let item = Item::new(status, Some(complaint.fact), message);
        add(at, cause.unwrap_or(at), Item { is_warning: status == Status::Note, ..item });
    }
    let mut seen = Addresses::default();
    for id in
        graph.ids().filter(|&id| graph[id].kind != Kind::RunsOff && seen.insert(graph[id].address))
    {
        let mut halves =
            graph[id].instruction.iter().flat_map(Instruction::parts).map(|half| half.opcode());
        reaches[graph.frame(id).root]
            .words
            .push((graph[id].address, [halves.next(), halves.next()]));
    }
    assumptions |= judgement.assumptions;
    assumptions |= facts.assumptions;
    Survey { reaches, escaped: graph.escaped.clone(), assumptions }
}
