//! What is called dead can be overwritten, and what is called known holds, in runs of the emulator.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use rjcheck_semantics::bits::Known;
use rjcheck_semantics::isa::{Register, Sgpr, Vgpr};

use super::*;
use crate::program::flow::LaneSet;
use crate::program::search::Widening;
use crate::seeded::config;
use crate::{Checker, Fragment, Pair};

/// `V`, `S` and `M` stand for a VGPR, an SGPR and a mask, `N` for a number and `L` for a later line.
const LINES: &[&str] = &[
    "v_mov_b32 V, N",
    "v_mov_b32 V, S",
    "v_add_nc_u32 V, V, V",
    "v_and_b32 V, N, V",
    "v_lshlrev_b32 V, 2, V",
    "v_mov_b16 V.h, V.l",
    "v_cndmask_b32 V, V, V, S",
    "v_mov_b32 V, V row_ror:1",
    "v_mov_b32 V, V row_ror:1 fi:1",
    "v_readlane_b32 S, V, N",
    "v_readfirstlane_b32 S, V",
    "v_writelane_b32 V, S, N",
    "v_cmp_lt_u32 S, V, V",
    "v_cmpx_lt_u32 V, V",
    "s_mov_b32 M, N",
    "s_mov_b32 M, M",
    "s_mov_b32 exec_lo, -1",
    "s_and_b32 M, M, M",
    "s_or_b32 exec_lo, exec_lo, S",
    "s_xor_b32 M, M, M",
    "s_and_not1_b32 M, M, M",
    "s_and_saveexec_b32 S, S",
    "s_or_saveexec_b32 S, S",
    "s_lshl_b32 M, M, 1",
    "s_cmov_b32 M, S",
    "s_cmp_lt_u32 S, N",
    "s_cmp_eq_u32 S, N",
    "s_cbranch_scc1 L",
    "s_cbranch_execz L",
    "ds_store_b32 v9, V offset:O",
    "ds_store_b32 v9, V offset:O",
];
const VGPRS: [u16; 3] = [1, 4, 5];
const SGPRS: [u8; 3] = [4, 5, 6];
const SAMPLES: u64 = 16;

fn program() -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec((select(LINES), any::<[Index; 4]>()), 3..14).prop_map(|lines| {
        let spell = |(number, (line, picks)): (usize, &(&str, [Index; 4]))| {
            let mut picks = picks.iter();
            let mut pick = |count| picks.next().unwrap().index(count);
            let parts = line.chars().map(|letter| match letter {
                'V' => format!("v{}", VGPRS[pick(3)]),
                'S' => format!("s{}", SGPRS[pick(3)]),
                'M' => ["s4", "s5", "s6", "exec_lo", "exec_lo"][pick(5)].into(),
                'N' => [0, 1, 3, 12, 31][pick(5)].to_string(),
                'L' => format!("line{}", number + 1 + pick(lines.len() - number)),
                'O' => (128 * number).to_string(),
                _ => letter.into(),
            });
            parts.collect()
        };
        lines.iter().enumerate().map(spell).collect()
    })
}

/// The `lines` with `extra` before the one at `place`. Each lane has its own word of LDS at v9.
fn with(lines: &[String], place: usize, extra: &str) -> String {
    let mut text =
        "v_mbcnt_lo_u32_b32 v9, -1, 0\nv_lshlrev_b32 v9, 2, v9\nv_add_nc_u32 v3, 0x4000, v9\n"
            .to_owned();
    for (number, line) in lines.iter().enumerate() {
        text += &format!("line{number}:\n{}\n{line}\n", if number == place { extra } else { "" });
    }
    text + &format!("line{}:", lines.len())
}

/// Gives `ask` the analyses, and the node of the line at `place`.
fn analysed<T>(lines: &[String], place: usize, ask: impl FnOnce(&mut Analyses, NodeId) -> T) -> T {
    let code = with(lines, place, "s_nop 7");
    checked(&code, &code, &mut Widening::default(), |case, _, _| {
        let (graph, model) = (case.b0.graph, case.model);
        let liveness =
            Liveness::new(graph, model, Interface::default(), false, case.limits).unwrap();
        let marker = graph.ids().find(|&id| case.b0.text(id) == "s_nop 7").unwrap();
        ask(&mut Analyses { liveness, facts: Facts::new(graph, model, Stepping::A0) }, marker)
    })
}

fn runs_agree(lines: &[String], place: usize, extras: [&str; 2]) -> bool {
    let [b0, a0] =
        extras.map(|extra| Fragment::parse(&kernel(&with(lines, place, extra))).unwrap());
    let (preconditions, dead) =
        (vec!["exec=-1".parse().unwrap()], "v1-v10,s4-s20,scc".parse().unwrap());
    let pair = Pair { preconditions, dead, ..Pair::new(b0, a0) };
    Checker::new(Options::default()).sample_only(&pair, 0..SAMPLES).is_ok_and(|runs| runs > 0)
}

fn registers() -> impl Iterator<Item = Register> {
    let vgprs = VGPRS.map(|it| Register::Vgpr(Vgpr(it)));
    vgprs.into_iter().chain(SGPRS.map(|it| Register::Sgpr(Sgpr(it))))
}

/// Code that spoils a register in some lanes, and keeps SCC.
fn spoiling(register: Register, lanes: LaneSet) -> String {
    let invert = "s_cselect_b32 s20, 1, 0\ns_not_b32 exec_lo, exec_lo\ns_cmp_lg_u32 s20, 0\n";
    match (register, lanes) {
        (Register::Scc, _) => "s_cselect_b32 s20, 1, 0\ns_cmp_eq_u32 s20, 0\n".into(),
        (Register::Sgpr(_), _) => format!("s_mov_b32 {register}, 0x5a5a0ff0\n"),
        (_, LaneSet::ACTIVE) => format!("v_not_b32 {register}, {register}\n"),
        _ => format!("{invert}v_not_b32 {register}, {register}\n{invert}"),
    }
}

#[test]
fn the_runs_see_a_live_register_spoiled() {
    let lines =
        ["s_mov_b32 exec_lo, s4", "v_mov_b32 v1, 0", "s_mov_b32 exec_lo, -1"].map(String::from);
    let spoiled =
        [LaneSet::ACTIVE, LaneSet::INACTIVE].map(|it| spoiling(Register::Vgpr(Vgpr(1)), it));
    assert_eq!(spoiled.map(|extra| runs_agree(&lines, 1, ["", &extra])), [true, false]);
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn what_is_dead_can_be_spoiled(lines in program(), place: Index) {
        let place = place.index(lines.len());
        let extra = analysed(&lines, place, |Analyses { liveness, .. }, id| {
            let live = liveness.before(id);
            let all = registers().chain([Register::Scc]).flat_map(|it| [(it, LaneSet::ACTIVE), (it, LaneSet::INACTIVE)]);
            let dead = all.filter(|&(register, lanes)| !liveness.observes(id, &live, register, lanes));
            dead.filter(|it| *it != (Register::Scc, LaneSet::INACTIVE)).map(|(it, lanes)| spoiling(it, lanes)).collect::<String>()
        });
        prop_assert!(runs_agree(&lines, place, ["", &extra]), "{}", with(&lines, place, &extra));
    }

    #[test]
    fn what_is_known_holds(lines in program(), place: Index, lanes in select(&[LaneSet::ACTIVE, LaneSet::ALL][..])) {
        let place = place.index(lines.len());
        let facts: Vec<_> = analysed(&lines, place, |it, id| registers().map(|register| (register, it.facts.known(id, register, lanes))).collect());
        // Both sides store each register, and one first forces it to be as it is said to be.
        let [plain, forced] = [false, true].map(|is_forced| {
            let widen = if lanes == LaneSet::ALL { "s_mov_b32 exec_lo, -1" } else { "" };
            let stores = facts.iter().zip(32..).map(|(&(register, known), slot)| {
                let Known { zeros, ones, max } = if is_forced { known } else { Known::ANY };
                let (kept, offset) = (!zeros, 128 * slot);
                format!("v_mov_b32 v10, {register}\nv_and_b32 v10, {kept}, v10\nv_or_b32 v10, {ones}, v10
                    v_min_u32 v10, {max}, v10\nds_store_b32 v9, v10 offset:{offset}\n")
            });
            format!("s_mov_b32 s20, exec_lo\n{widen}\n{}s_mov_b32 exec_lo, s20", stores.collect::<String>())
        });
        prop_assert!(runs_agree(&lines, place, [&plain, &forced]), "{}", with(&lines, place, &forced));
    }
}
