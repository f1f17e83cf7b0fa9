//! What one program does, on its own: its graph, what is live at each point, and what is known there.

mod calls;
mod cases;
mod convention;
mod explore;
mod facts;
mod footprint;
mod graph;
mod lane_set;
mod live;
mod liveness;
mod masks;
mod roles;
mod track;
mod values;

pub(super) use convention::Interface;
pub(super) use explore::{Copies, Root, Setting, explore, only_aborts};
pub(super) use facts::{Facts, Standing};
pub(super) use footprint::Vgprs;
pub(super) use graph::{AddressUse, Built, FrameId, Graph, Kind, Misuse, Node, NodeId};
pub(super) use lane_set::LaneSet;
pub(super) use live::Live;
pub(super) use liveness::{Liveness, lanes_written};
pub(super) use roles::{Role, is_fixed_slot, prefetch_may_fault, segment};
pub(super) use values::Places;

use super::image::Image;
use super::report::{Excerpt, Line};
use crate::stream::{Complaint, Problem, Severity};
use rjcheck_semantics::hazard::Site;
use rjcheck_semantics::model::Model;

/// The most instructions that one listing shows.
const LONGEST_LISTING: usize = 400;

/// One program's code for one kernel, or for its functions.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub image: &'a Image<'a>,
    pub graph: &'a Graph,
}

impl Side<'_> {
    pub fn offset(&self, id: NodeId) -> i64 {
        self.image.text_offset(self.graph[id].address)
    }

    pub fn text(&self, id: NodeId) -> String {
        let node = &self.graph[id];
        match (node.instruction, self.image.bytes_at(node.address).and_then(<[u8]>::first_chunk)) {
            (Some(instruction), _) => instruction.to_string(),
            (None, Some(&word)) => format!(".long {:#010x}", u32::from_le_bytes(word)),
            (None, None) => "(outside the object)".to_owned(),
        }
    }

    /// Whether the word of a node is stored, and is 0.
    pub fn is_blank(&self, id: NodeId) -> bool {
        self.image.bytes_at(self.graph[id].address).and_then(<[u8]>::first_chunk) == Some(&[0; 4])
    }

    /// `complaint` in words. A remark lists the instruction, so a rule about one alone needs no more.
    pub fn describe(&self, complaint: &Complaint, model: &Model) -> String {
        match (complaint.problem, complaint.severity) {
            (Problem::TooSoon(None), Severity::Fault)
                if complaint.producer == complaint.consumer =>
            {
                model.statement(complaint.fact).to_owned()
            }
            _ => complaint.message(model, |site| self.name(site)),
        }
    }

    fn name(&self, site: Site) -> String {
        match self.graph.node_at(site).and_then(|id| Some((id, self.graph[id].instruction?))) {
            Some((id, instruction)) => {
                format!("the {} at {:#x}", instruction.mnemonic(), self.offset(id))
            }
            None if site == Site::BEFORE => "an access of a caller or callee".to_owned(),
            None if site == Site::END => "what comes next".to_owned(),
            None => "an earlier instruction".to_owned(),
        }
    }

    /// Lists `nodes`, and takes its offset from `at`.
    pub fn excerpt(&self, at: NodeId, nodes: &[NodeId]) -> Excerpt {
        let lines = nodes.iter().map(|&id| Line {
            offset: self.offset(id),
            text: self.text(id),
            instruction: self.graph[id].instruction.zip(self.graph[id].banks),
        });
        Excerpt { offset: self.offset(at), listing: lines.take(LONGEST_LISTING).collect() }
    }
}
