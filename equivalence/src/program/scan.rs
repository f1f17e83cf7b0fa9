//! What in one program cannot run on A0.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rayon::prelude::*;
use rjcheck_semantics::forms;
use rjcheck_semantics::isa::{Instruction, Opcode};
use rjcheck_semantics::model::{Fact, Model};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::explore::{Start, explore};
use super::graph::{AddressUse, Kind, NodeId};
use super::image::Image;
use super::known::Known;
use super::lanes::Masks;
use super::launch::Resources;
use super::report::Side;
use super::validate::{Mismatch, select};
use super::{conditions, hazards, opcodes};
use crate::{FindingKind, Rule, Verdict};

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
}

/// A kernel, or a function that no kernel calls.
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
    /// The bundled rewrite rule that covers it.
    pub rule: Option<&'static str>,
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

/// The bundled rule that mends `instruction` where it breaks `fact`.
fn covering_rule(fact: Fact, instruction: &Instruction) -> Option<&'static str> {
    use Fact::*;
    // A rule for the same opcode may exist for another reason, so the facts are listed.
    const MENDED: [Fact; 13] = [
        WmmaK128,
        WmmaM32,
        WmmaBare,
        Fsb64,
        E5m3,
        AddtidM0,
        Ds2Align,
        ClusterMask,
        TensorMask,
        WmmaIntGap,
        WmmaDone,
        SetregLead,
        Clause,
    ];
    Rule::covering(instruction.opcode()).next().filter(|_| MENDED.contains(&fact)).map(Rule::name)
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

/// What one start reaches.
struct Reach {
    report: KernelScan,
    /// The address of each word reached, with the opcodes of the instruction that starts there.
    words: Vec<(u64, [Option<Opcode>; 2])>,
    published: BTreeSet<u64>,
}

/// Scans `kernel`, or else every kernel and every function that has a pointer or a name.
pub fn scan(image: &Image, model: &Model, kernel: Option<&str>) -> Result<Scan, Mismatch> {
    let kernels = select(image, kernel)?.into_iter().map(|kernel| {
        let start = Start {
            address: kernel.entry(),
            mode: Resources::of(kernel).mode.into(),
            is_kernel: true,
        };
        (kernel.name.clone(), start)
    });
    let mut starts: Vec<_> = kernels.collect();
    let mut pointers: BTreeSet<_> = image.code_pointers().collect();
    let (mut scan, mut seen, mut started) =
        (Scan::default(), Addresses::default(), BTreeSet::new());
    loop {
        // A few at a time, since each holds all its words until they are counted.
        for batch in starts.chunks(BATCH) {
            let reach =
                |(name, start): &(String, Start)| reach(image, model, name, *start, &pointers);
            for mut reach in batch.par_iter().map(reach).collect::<Vec<_>>() {
                scan.kernels.push(reach.report);
                pointers.append(&mut reach.published);
                for (_, opcodes) in reach.words.into_iter().filter(|word| seen.insert(word.0)) {
                    *if opcodes[0].is_some() {
                        &mut scan.instructions
                    } else {
                        &mut scan.undecoded
                    } += 1;
                    for opcode in opcodes.into_iter().flatten() {
                        *scan.mnemonics.entry(opcode.mnemonic()).or_default() += 1;
                    }
                }
            }
        }
        let named = image.functions.iter().map(|(name, &address)| (name.clone(), address));
        let unnamed =
            pointers.iter().map(|&at| (format!("function at {:#x}", image.text_offset(at)), at));
        let fresh =
            named.chain(unnamed).filter(|&(_, at)| !seen.contains(at) && started.insert(at));
        starts = fresh
            .map(|(name, address)| {
                (name, Start { address, mode: Known::NOTHING, is_kernel: false })
            })
            .collect();
        if starts.is_empty() || kernel.is_some() {
            return Ok(scan);
        }
    }
}

fn reach(
    image: &Image,
    model: &Model,
    name: &str,
    start: Start,
    pointers: &BTreeSet<u64>,
) -> Reach {
    let graph = explore(image, model, start, pointers.clone());
    let side = Side { image, graph: &graph };
    let mut items = BTreeMap::new();
    let mut add =
        |id: NodeId, cause: NodeId, status: Status, fact: Option<Fact>, message: String| {
            // Of several paths to one instruction, the worst counts.
            let key = (graph[id].address, fact);
            if status != Status::Note || !items.contains_key(&key) {
                let item = Item {
                    offset: side.offset(id),
                    instruction: side.text(id),
                    message,
                    status,
                    fact: fact.map(Fact::name),
                    policy: fact.is_some_and(Fact::is_policy),
                    rule: fact
                        .zip(graph[cause].instruction)
                        .and_then(|(fact, op)| covering_rule(fact, &op)),
                };
                items.insert(key, item);
            }
        };
    let (mut masks, mut settled) = (Masks::new(), Default::default());
    for id in graph.ids() {
        let node = &graph[id];
        let misuse = graph.notes.get(&id).and_then(|notes| notes.misuse);
        let doubt = match node.kind {
            Kind::Undecoded => Some("the word is no instruction"),
            Kind::RunsOff => Some("execution runs into padding or out of the code"),
            Kind::Lost => Some("the targets of this transfer could not be found"),
            // Such an address may be the target of that transfer.
            _ if misuse.is_some_and(|misuse| misuse.kind != AddressUse::Loaded)
                && graph.has_open_transfer =>
            {
                Some("a code address is computed with")
            }
            _ => None,
        };
        doubt.into_iter().for_each(|doubt| add(id, id, Status::Undecided, None, doubt.to_owned()));
        let Some(instruction) = &node.instruction else { continue };
        if let Some(fact) = forms::illegal_on_a0(instruction, model) {
            add(id, id, Status::Illegal, Some(fact), model.statement(fact).to_owned());
        }
        if let Some(fact) = forms::condition_on_a0(instruction, model) {
            match conditions::holds(fact, &graph, id, &mut masks, &mut settled) {
                false => add(id, id, Status::Illegal, Some(fact), model.statement(fact).to_owned()),
                // Translators rewrite every such access, so the policy stands even here.
                true if fact.is_policy() => {
                    let message = format!("{}; this one is", model.statement(fact));
                    add(id, id, Status::Illegal, Some(fact), message);
                }
                true => add(
                    id,
                    id,
                    Status::Note,
                    Some(fact),
                    "its condition is met on every path".to_owned(),
                ),
            }
        }
    }
    for violation in hazards::violations(&graph, model, start.is_kernel, |_, _| ()) {
        let status = if violation.always_binds() { Status::Hazard } else { Status::Note };
        let (at, cause) = (hazards::node(violation.consumer), hazards::node(violation.producer));
        add(at, cause, status, Some(violation.fact), hazards::describe(side, model, &violation).1);
    }
    let mut seen = Addresses::default();
    let words =
        graph.nodes.iter().filter(|node| node.kind != Kind::RunsOff && seen.insert(node.address));
    let words = words.map(|node| {
        let mut halves =
            node.instruction.iter().flat_map(opcodes::halves).map(|half| half.opcode());
        (node.address, [halves.next(), halves.next()])
    });
    let words: Vec<_> = words.collect();
    let instructions = words.iter().filter(|word| word.1[0].is_some()).count();
    let report =
        KernelScan { name: name.to_owned(), instructions, items: items.into_values().collect() };
    Reach { report, words, published: graph.published }
}
