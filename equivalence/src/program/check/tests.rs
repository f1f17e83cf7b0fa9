//! The checker against a search that lies.

mod analyses;
mod damaged;
mod shortcut;

use rjcheck_semantics::isa::assemble;
use rjcheck_semantics::model::Stepping;

use super::prover::Effort;
use super::region::{Bridge, Context, Trial};
use super::span::Span;
use super::walk::{Proposal, Run};
use super::*;
use crate::Options;
use crate::program::flow::{Interface, Root, Setting, explore};
use crate::program::image::{Image, Kernel, Section};
use crate::side::{A0, B0};

/// Proposes regions of these lengths, which start this many instructions past the difference.
struct Fixed {
    skipped: usize,
    lengths: [usize; 2],
    back: usize,
}

impl Search for Fixed {
    fn propose<'a>(
        &mut self,
        case: &Case<'a>,
        analyses: &mut Analyses<'a>,
        _: Run,
        at: NodePair,
    ) -> Proposal {
        let spans =
            [(case.b0.graph, at[B0], self.lengths[B0]), (case.a0.graph, at[A0], self.lengths[A0])]
                .map(|(graph, start, length)| {
                    let mut span =
                        Span::empty((0..self.skipped).fold(start, |id, _| graph.next(id)), None);
                    (0..length).for_each(|_| _ = span.extend(graph));
                    span
                });
        let trial = Trial { context: Context::All, effort: Effort::Full, may_solve: true };
        Proposal::Region {
            back: self.back,
            bridge: Box::new(Bridge::new(case, analyses, spans, trial)),
        }
    }
}

fn kernel(code: &str) -> String {
    format!("v_mov_b32 v3, v0\n{code}\nv_mov_b32 v2, v1\nds_store_b32 v3, v2\ns_endpgm")
}

fn image(code: &str) -> Image<'static> {
    let source = kernel(code);
    let bytes: Vec<_> =
        assemble(&source).unwrap().words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let (name, size) = (".text".to_owned(), bytes.len() as u64);
    let text =
        Section { name, address: 0, size, bytes: bytes.into(), executable: true, writable: false };
    let kernel = Kernel {
        name: "k".into(),
        descriptor_address: 0,
        descriptor: [0; 64],
        metadata: Default::default(),
    };
    Image { sections: vec![text], kernels: vec![kernel], ..Image::default() }
}

fn is_proved(b0: &str, a0: &str, mut search: impl Search) -> bool {
    checked(b0, a0, &mut search, |_, _, is_proved| is_proved)
}

/// Lets `look` see the walk, and whether it gave a proof.
fn checked<T>(
    b0: &str,
    a0: &str,
    search: &mut dyn Search,
    look: impl FnOnce(&Case, &Walk, bool) -> T,
) -> T {
    let (options, images) = (Options::default(), [b0, a0].map(image));
    let (model, limits, labels, copies) =
        (&options.model, Limits::from_now(&options), &Default::default(), &Default::default());
    let graphs = images.each_ref().map(|image| {
        let setting = Setting { image, model, stepping: Stepping::B0, labels, copies, limits };
        explore(setting, Root::Kernel(&image.kernels[0])).unwrap()
    });
    let [b0, a0] = [B0, A0].map(|side| Side { image: &images[side], graph: &graphs[side] });
    let resources = images.each_ref().map(|image| Resources::of(&image.kernels[0]));
    let (data, prover) = (&DataMap::new(&images[B0], &images[A0]), &Prover::new(options.clone()));
    let case = Case { b0, a0, names: &[], resources, model, data, prover, limits };
    let liveness = Liveness::new(b0.graph, model, Interface::default(), false, limits).unwrap();
    let mut analyses = Analyses { liveness, facts: Facts::new(a0.graph, model, Stepping::A0) };
    let entries = [[b0.graph.roots[0], a0.graph.roots[0]]];
    let start = (&entries[..], AddressPairs::new());
    let (walk, proof) = check(&case, &mut analyses, search, start, &mut Log::default());
    look(&case, &walk, proof.is_some())
}

#[test]
fn no_proposal_proves_wrong_code() {
    let (b0, right, wrong) =
        ("v_mul_lo_u32 v1, 2, v0", "v_lshlrev_b32 v1, 1, v0", "v_lshlrev_b32 v1, 2, v0");
    assert!(is_proved(b0, right, Fixed { skipped: 0, lengths: [1, 1], back: 0 }));
    // The copies after the difference would prove, and so would nothing at all.
    for skipped in 0..2 {
        for lengths in [[0, 0], [1, 1], [1, 0], [0, 1], [2, 2], [1, 2], [3, 3]] {
            for back in 0..3 {
                assert!(
                    !is_proved(b0, wrong, Fixed { skipped, lengths, back }),
                    "{skipped} {lengths:?} {back}"
                );
            }
        }
    }
}

#[test]
fn no_proposal_hides_the_addresses_that_the_sides_build() {
    let [b0, a0] = [("e32", 8), ("e64", 12)].map(|(encoding, offset)| {
        format!(
            "v_mov_b32_{encoding} v1, 0\ns_get_pc_i64 s[4:5]\ns_add_nc_u64 s[4:5], s[4:5], {offset}\nv_mov_b32 v1, s4"
        )
    });
    assert!(!is_proved(&b0, &a0, Fixed { skipped: 0, lengths: [2, 2], back: 0 }));
}
