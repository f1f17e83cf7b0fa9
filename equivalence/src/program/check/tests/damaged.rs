//! The checker against a search whose proposals are damaged at random.

use proptest::prelude::*;

use super::*;
use crate::program::search::Widening;
use crate::seeded::config;

/// What is done to one proposal of the real search.
#[derive(Clone, Copy, Debug)]
struct Damage {
    /// Added to how far back the region is said to start, and to where each side does.
    back: isize,
    starts: [isize; 2],
    lengths: [isize; 2],
    /// The proposal before it is made again.
    is_stale: bool,
}

fn damage() -> impl Strategy<Value = Damage> {
    let slip = || prop_oneof![3 => Just(0isize), 1 => -2..4isize];
    let parts = (slip(), [slip(), slip()], [slip(), slip()], prop::bool::weighted(0.1));
    parts.prop_map(|(back, starts, lengths, is_stale)| Damage { back, starts, lengths, is_stale })
}

struct Damaged {
    honest: Widening,
    damages: std::vec::IntoIter<Damage>,
    last: Option<[Span; 2]>,
}

impl Search for Damaged {
    fn propose<'a>(
        &mut self,
        case: &Case<'a>,
        analyses: &mut Analyses<'a>,
        run: Run,
        at: NodePair,
    ) -> Proposal {
        let (damage, honest) = (self.damages.next(), self.honest.propose(case, analyses, run, at));
        let Some(damage) = damage else { return honest };
        let (back, shapes) = match honest {
            Proposal::Region { back, bridge } => {
                (back, bridge.spans.each_ref().map(|span| (span.start, span.length)))
            }
            _ => (0, at.map(|start| (start, 1))),
        };
        let spans = [(B0, case.b0.graph), (A0, case.a0.graph)].map(|(side, graph)| {
            let (start, length) = shapes[side];
            let start = start.index().saturating_add_signed(damage.starts[side]);
            let mut span = Span::empty(NodeId(start.min(graph.nodes.len() - 1) as u32), None);
            (0..length.saturating_add_signed(damage.lengths[side]))
                .for_each(|_| _ = span.extend(graph));
            span
        });
        let spans = self.last.replace(spans.clone()).filter(|_| damage.is_stale).unwrap_or(spans);
        let trial = Trial { context: Context::All, effort: Effort::Brief, may_solve: false };
        let bridge = Box::new(Bridge::new(case, analyses, spans, trial));
        Proposal::Region { back: back.saturating_add_signed(damage.back), bridge }
    }
}

/// B0, a right A0 and a wrong one. Each piece feeds v1, which is stored in the end.
const PIECES: [[&str; 3]; 9] = [
    [
        "v_mul_lo_u32 v4, 2, v0\nv_xor_b32 v1, v4, v1",
        "v_lshlrev_b32 v4, 1, v0\nv_xor_b32 v1, v4, v1",
        "v_lshlrev_b32 v4, 2, v0\nv_xor_b32 v1, v4, v1",
    ],
    [
        "v_not_b32 v4, v0\nv_add_nc_u32 v1, v4, v1",
        "v_not_b32 v5, v0\nv_add_nc_u32 v1, v5, v1",
        "v_not_b32 v5, v0\nv_add_nc_u32 v1, v4, v1",
    ],
    ["v_add_nc_u32 v1, 1, v1", "v_mov_b32 v6, 0\nv_add_nc_u32 v1, 1, v1", "v_add_nc_u32 v1, 1, v1\nv_add_nc_u32 v1, 1, v1"],
    ["v_mov_b32 v6, 0\nv_bfrev_b32 v1, v1", "v_bfrev_b32 v1, v1", "v_mov_b32 v6, 0"],
    [
        "ds_store_b32 v3, v1 offset:256\nv_sub_nc_u32 v1, v1, v0",
        "v_mov_b32 v6, 0\nds_store_b32 v3, v1 offset:256\nv_sub_nc_u32 v1, v1, v0",
        "v_sub_nc_u32 v1, v1, v0\nds_store_b32 v3, v1 offset:256",
    ],
    [
        "ds_load_b32 v7, v3\nds_load_b32 v8, v3 offset:4\ns_wait_dscnt 1\ns_barrier_signal -1\ns_barrier_wait -1
        s_wait_dscnt 0\nv_add3_u32 v1, v1, v7, v8",
        "ds_load_b32 v8, v3 offset:4\nds_load_b32 v7, v3\ns_wait_dscnt 0\ns_barrier_signal -1\ns_barrier_wait -1
        s_wait_dscnt 0\nv_add3_u32 v1, v1, v7, v8",
        "ds_load_b32 v8, v3 offset:4\nds_load_b32 v7, v3\ns_wait_dscnt 1\ns_barrier_signal -1\ns_barrier_wait -1
        s_wait_dscnt 0\nv_add3_u32 v1, v1, v7, v8",
    ],
    // v9 is dead in the lanes that stay on, and live in the others.
    [
        "s_and_saveexec_b32 s4, s2\nv_mov_b32 v9, 1\ns_mov_b32 exec_lo, s4\nv_xor_b32 v1, v9, v1",
        "s_and_saveexec_b32 s4, s2\nv_mov_b32 v9, 2\nv_mov_b32 v9, 1\ns_mov_b32 exec_lo, s4\nv_xor_b32 v1, v9, v1",
        "v_mov_b32 v9, 2\ns_and_saveexec_b32 s4, s2\nv_mov_b32 v9, 1\ns_mov_b32 exec_lo, s4\nv_xor_b32 v1, v9, v1",
    ],
    [
        "s_cmp_eq_u32 s3, 0\ns_cbranch_scc0 1f\nv_mul_lo_u32 v1, -1, v1\n1:",
        "s_cmp_eq_u32 0, s3\ns_cbranch_scc0 1f\nv_mul_lo_u32 v1, v1, -1\n1:",
        "s_cmp_eq_u32 s3, 0\ns_cbranch_scc0 1f\n1:\nv_mul_lo_u32 v1, -1, v1",
    ],
    [
        "s_mov_b32 s5, 2\n1:\nv_add_nc_u32 v1, s5, v1\ns_sub_co_u32 s5, s5, 1\ns_cbranch_scc0 1b",
        "s_movk_i32 s5, 2\n1:\nv_add_nc_u32_e64 v1, v1, s5\ns_sub_co_u32 s5, s5, 1\ns_cbranch_scc0 1b",
        "1:\ns_mov_b32 s5, 2\nv_add_nc_u32 v1, s5, v1\ns_sub_co_u32 s5, s5, 1\ns_cbranch_scc0 1b",
    ],
];

fn proves(pieces: &[usize], wrong: Option<usize>, damages: Vec<Damage>) -> bool {
    let b0: Vec<_> = pieces.iter().map(|&piece| PIECES[piece][0]).collect();
    let a0 = pieces.iter().map(|&piece| PIECES[piece][1 + usize::from(wrong == Some(piece))]);
    let search = Damaged { honest: Widening::default(), damages: damages.into_iter(), last: None };
    is_proved(&b0.join("\n"), &a0.collect::<Vec<_>>().join("\n"), search)
}

#[test]
fn right_pieces_prove_and_some_survive_damage() {
    for (piece, texts) in PIECES.iter().enumerate() {
        assert!(proves(&[piece], None, Vec::new()), "{}", texts[1]);
    }
    let longer = Damage { back: 0, starts: [0; 2], lengths: [1; 2], is_stale: false };
    assert!(proves(&[0], None, vec![longer]));
    assert!(!proves(&[0], None, vec![Damage { starts: [1; 2], ..longer }]));
}

proptest! {
    #![proptest_config(config(1000))]

    #[test]
    fn no_damaged_alignment_proves_wrong_code(
        pieces in prop::sample::subsequence(Vec::from_iter(0..PIECES.len()), 1..4).prop_shuffle(),
        wrong in any::<prop::sample::Index>(),
        damages in prop::collection::vec(damage(), 1..6),
    ) {
        prop_assert!(!proves(&pieces, Some(*wrong.get(&pieces)), damages));
    }
}
