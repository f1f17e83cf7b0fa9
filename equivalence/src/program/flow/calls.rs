//! Calls and returns, while a graph is explored.
//!
//! A function is analysed once, from what is true at all its calls. Its summary is the state at its returns,
//! and the set of registers that it hands back unchanged. Of those, each caller keeps its own knowledge.
//!
//! Example: one caller has the address of `g` in `s[40:41]`, and another that of `h`. If the callee leaves
//! them alone, the first caller's later `s_swap_pc_i64 s[30:31], s[40:41]` is known to reach only `g`.

use std::collections::{BTreeMap, BTreeSet};

use rjcheck_semantics::bits::Known;
use rjcheck_semantics::isa::{Banks, Instruction, Register, Sgpr, Slot, Value};
use rjcheck_semantics::model::Fact;
use rustc_hash::FxHashMap;

use super::convention::{self, LINK};
use super::explore::{Explorer, Point};
use super::footprint::{Vgprs, scalar_bits};
use super::graph::{Frame, FrameId, Kind, NodeId};
use super::track::{both_halves, holds_address};
use super::values::{Content, Custody, Half, Location, Places, State};

#[derive(Default)]
struct Summary {
    /// Absent for a kernel.
    link: Option<Sgpr>,
    callers: BTreeSet<NodeId>,
    /// The state at its returns, for each setting of the banks.
    exits: BTreeMap<Option<Banks>, State>,
}

/// An address, and the name of a copy.
type Callee = (u64, Option<u64>);

#[derive(Default)]
pub struct Calls {
    /// By frame.
    summaries: Vec<Summary>,
    frames: FxHashMap<(Callee, Option<Banks>, Option<Sgpr>), FrameId>,
    /// The state at each call.
    states: FxHashMap<NodeId, State>,
}

impl Explorer<'_> {
    /// Starts at a kernel, which has a `mode`, or else at a function.
    pub fn add_root(&mut self, address: u64, mode: Option<Known>) {
        let (banks, link) = (Some(Banks(0)), mode.is_none().then_some(LINK));
        let frame = self.frame((address, None), banks, link, self.graph.roots.len());
        self.graph.frames[frame.0 as usize].is_root = link.is_some();
        let mut state = State::new(mode.unwrap_or(Known::ANY), link.is_none());
        if let Some(link) = link {
            self.graph.assumptions.insert(Fact::CallingConvention);
            state = self.entered(&state, link);
        }
        let entry = self.node(Point { address, banks, frame });
        self.graph.roots.push(entry);
        self.flow_into(entry, &state);
    }

    fn frame(
        &mut self,
        callee @ (entry, copy): Callee,
        banks: Option<Banks>,
        link: Option<Sgpr>,
        root: usize,
    ) -> FrameId {
        *self.calls.frames.entry((callee, banks, link)).or_insert_with(|| {
            self.graph.frames.push(Frame { entry, copy, root, is_root: false });
            self.calls.summaries.push(Summary { link, ..Summary::default() });
            FrameId(self.graph.frames.len() as u32 - 1)
        })
    }

    /// `state` as a function sees it at its entry.
    fn entered(&mut self, state: &State, link: Sgpr) -> State {
        let table = &mut self.tracker.table;
        let mut entered = State {
            building: false,
            custody: Some(Box::new(Custody::at_entry())),
            ..state.clone()
        };
        entered.contents.iter_mut().for_each(|(_, content)| *content = table.abroad(*content));
        for (sgpr, half) in [(link, Half::Low), (Sgpr(link.0 + 1), Half::High)] {
            entered.set(
                Location::Sgpr(sgpr),
                table.code(half, Places { returns: true, ..Places::default() }),
            );
        }
        entered
    }

    pub fn call(
        &mut self,
        id: NodeId,
        call: &Instruction,
        callees: &Places,
        state: &mut State,
        next: &mut Vec<NodeId>,
    ) -> Kind {
        let node = &self.graph[id];
        let after = Point { address: node.end(), banks: node.banks, frame: node.frame };
        let image = self.setting.image;
        // The stand-in for an undefined symbol is the only thing called that has a relocation.
        let is_undefined = |&at: &u64| {
            !image.is_code(at) && !image.relocations_in(at..at.saturating_add(1)).is_empty()
        };
        let Some(link) = holds_address(call).filter(|_| !callees.returns && !callees.unlisted)
        else {
            return Kind::Lost;
        };
        self.note_call(id, both_halves(call, after.address));
        state.forget(Register::Sgpr(link), 2);
        if callees.open || callees.members.iter().any(is_undefined) {
            if link != LINK {
                return Kind::Lost;
            }
            self.tracker.escaped.extend(callees.members.iter().filter(|&&at| image.is_code(at)));
            self.run_unknown_function(state);
            next.push(self.node(after));
            return Kind::OpenCall;
        }
        self.calls.states.insert(id, state.clone());
        self.graph.nodes[id.index()].kind = Kind::Call;
        let entered = self.entered(state, link);
        for &address in &callees.members {
            let Frame { copy, root, .. } = *self.graph.frame(id);
            let copy = self.setting.copies.get(&(copy, self.graph[id].address, address)).copied();
            let frame = self.frame((address, copy), after.banks, Some(link), root);
            let entry = self.node(Point { address, frame, ..after });
            next.push(entry);
            self.flow_into(entry, &entered);
            let summary = &mut self.calls.summaries[frame.0 as usize];
            summary.callers.insert(id);
            for (banks, exit) in summary.exits.clone() {
                self.resume(id, banks, &exit);
            }
        }
        if next.len() == 1 { Kind::Call } else { Kind::ComputedCall }
    }

    /// Applies the calling convention. The function may keep any address that it can see.
    pub fn run_unknown_function(&mut self, state: &mut State) {
        self.graph.assumptions.insert(Fact::IndirectTargets);
        self.graph.assumptions.insert(Fact::CallingConvention);
        state.contents.iter().for_each(|entry| self.tracker.let_escape(entry.1));
        let (kept, written) =
            (convention::preserved_scalars(), Vgprs::ALL - convention::preserved_vgprs());
        let custody = Custody { kept, written, ..Custody::at_entry() };
        let exit = State { custody: Some(Box::new(custody)), ..State::new(Known::ANY, false) };
        *state = self.returned(state, &exit);
    }

    /// Whether `jump`, to one of `places`, goes back to the caller.
    pub fn is_return(
        &mut self,
        id: NodeId,
        jump: &Instruction,
        places: &Places,
        state: &State,
    ) -> bool {
        let link = self.calls.summaries[self.graph[id].frame.0 as usize].link;
        let is_link = link.is_some()
            && link.map(Value::Scalar) == jump.operand(Slot::Src0).map(|it| it.value);
        let is_return = state.takes_for_return(places) && (is_link || !places.open);
        if is_return && places.open {
            self.graph.assumptions.insert(Fact::CallingConvention);
        }
        is_return
    }

    /// Whether a function that is jumped to in `state` returns to this one's caller.
    pub fn passes_on_return(&self, state: &State) -> bool {
        let halves = [LINK, Sgpr(LINK.0 + 1)].map(|half| state.get(Location::Sgpr(half)));
        halves.into_iter().all(|half| state.takes_for_return(self.tracker.table.places(half)))
    }

    /// Returns from the function that `id` is in.
    pub fn exit(&mut self, id: NodeId, state: &State) {
        let (frame, banks) = (self.graph[id].frame, self.graph[id].banks);
        if self.graph.frame(id).is_root {
            state.contents.iter().for_each(|entry| self.tracker.let_escape(entry.1));
        }
        let summary = &mut self.calls.summaries[frame.0 as usize];
        let is_new = !summary.exits.contains_key(&banks);
        let exit = summary.exits.entry(banks).or_insert_with(|| state.clone());
        if exit.join(state, &mut self.tracker.table, true) || is_new {
            let exit = exit.clone();
            summary.callers.clone().into_iter().for_each(|call| self.resume(call, banks, &exit));
        }
    }

    fn resume(&mut self, call: NodeId, banks: Option<Banks>, exit: &State) {
        let (node, state) = (&self.graph[call], self.calls.states[&call].clone());
        // What was taken for a call to this function may have turned out to be something else.
        if matches!(node.kind, Kind::OpenCall | Kind::Lost) {
            return;
        }
        let site = self.node(Point { address: node.end(), banks, frame: node.frame });
        let resumes = &mut self.graph.notes.entry(call).or_default().resumes;
        resumes.extend((!resumes.contains(&site)).then_some(site));
        let returned = self.returned(&state, exit);
        self.flow_into(site, &returned);
    }

    /// What a caller knows of a value that its callee made. Each function leaves the addresses of its
    /// own callees behind, and down a chain of calls they would pile up.
    fn handed_back(&mut self, content: Content) -> Content {
        const MOST_MEMBERS: usize = 4;
        let content = self.tracker.table.abroad(content);
        match (content, self.tracker.table.places(content)) {
            (Content::Code(half, _), places) if places.members.len() > MOST_MEMBERS => {
                let unlisted = places.unlisted || !self.tracker.are_labels(places);
                self.tracker.let_escape(content);
                self.tracker.table.code(half, Places { unlisted, open: true, ..Places::default() })
            }
            _ => content,
        }
    }

    /// The state after a call that was made in `before`, and whose callee ended in `exit`.
    fn returned(&mut self, before: &State, exit: &State) -> State {
        let Some(callee) = &exit.custody else { return exit.clone() };
        let is_kept = |location: Location| match location {
            Location::Sgpr(sgpr) => callee.keeps(sgpr),
            Location::Scc => false,
            Location::Vgpr(vgpr, _) => !callee.written.contains(vgpr),
        };
        let mut after = State { building: false, ..before.clone() };
        after.contents.retain(|entry| is_kept(entry.0));
        if after.contents.iter().any(|entry| matches!(entry.0, Location::Vgpr(..))) {
            self.graph.assumptions.insert(Fact::CallingConvention);
        }
        for &(location, content) in &exit.contents {
            // What the callee kept is taken from the caller's state, except for the return address. The
            // call itself wrote that, so only the callee's state has it.
            // Example: after `s_call_i64 s[30:31], f` returns, s30 still holds a code address. If that
            // were forgotten, a store of s30 would pass, although the sides store different numbers.
            if !is_kept(location) || self.tracker.table.places(content).returns {
                after.set(location, self.handed_back(content));
            }
        }
        if !callee.keeps_mode {
            after.mode = exit.mode;
        }
        if callee.kept & scalar_bits(Register::Sgpr(Sgpr::EXEC_LO), 1) == 0 {
            after.has_active_lane = exit.has_active_lane;
        }
        if let Some(custody) = &mut after.custody {
            let mut lost = before.contents.iter().filter(|entry| !is_kept(entry.0));
            custody.has_lost_link |= lost.any(|entry| self.tracker.table.places(entry.1).returns);
            custody.kept &= callee.kept;
            custody.keeps_mode &= callee.keeps_mode;
            custody.saved.retain(|saved| is_kept(saved.0));
            custody.written = custody.written | callee.written;
        }
        after
    }
}
