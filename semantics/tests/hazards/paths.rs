//! Where two ways meet, the scoreboard must keep what each of them has left pending.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

const LINES: &str = "global_load_b32 v1, v0, s[0:1]\nglobal_load_b32 v2, v3, s[0:1]
    global_store_b32 v0, v2, s[0:1]\nflat_load_b32 v3, v[0:1]\nds_load_b32 v1, v2\nds_store_b32 v3, v1
    s_load_b32 s0, s[2:3], 0\ns_load_b32 s2, s[0:1], 0\nglobal_atomic_add_u32 v0, v1, s[0:1]
    global_load_async_to_lds_b32 v1, v0, s[0:1]\ntensor_load_to_lds s[0:3], s[4:11]
    s_wait_loadcnt 0\ns_wait_loadcnt 1\ns_wait_storecnt 0\ns_wait_dscnt 1\ns_wait_kmcnt 0\ns_wait_xcnt 1
    s_wait_alu depctr_va_vdst(0)\ns_wait_alu depctr_va_vdst(1)\ns_wait_alu depctr_vm_vsrc(1)\ns_wait_alu 0
    v_nop\nv_nop\nv_mov_b32 v0, v1\nv_mov_b32 v2, v3\nv_exp_f32 v1, v2\nv_cmpx_lt_u32 v0, v1
    v_permlane16_b32 v4, v5, s0, s1\nv_perm_pk16_b4_u4 v[0:1], v2, v3, v[4:5]
    v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], 0\nv_wmma_f32_16x16x64_fp8_fp8 v[8:15], v[0:7], v[16:23], 0
    s_mov_b32 s0, 0\ns_mov_b32 s4, 0\ns_mov_b32 s102, 0\ns_mov_b32 s5, src_flat_scratch_base_lo
    s_mov_b32 m0, 1\ns_mov_b32 m0, 2\nv_movrels_b32 v4, v0\ns_mov_b32 exec_lo, s9\ns_getreg_b32 s9, hwreg(2)
    s_setreg_imm32_b32 hwreg(26, 0, 2), 2\ns_setreg_imm32_b32 hwreg(1, 25, 1), 0";

fn code() -> impl Strategy<Value = Vec<Instruction>> {
    prop::collection::vec(select(Vec::from_iter(LINES.lines().map(instruction))), 0..5)
}

fn config() -> ProptestConfig {
    let usual = ProptestConfig::with_cases(4000);
    let is_set = usual.rng_seed != RngSeed::Random;
    let rng_seed = if is_set { usual.rng_seed } else { RngSeed::Fixed(1250) };
    ProptestConfig { rng_seed, failure_persistence: None, ..usual }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_join_misses_nothing_that_either_way_breaks(
        (before, ways, after) in (code(), [code(), code()], code()),
        start in select(&[Start::Fragment, Start::Kernel, Start::Function][..]),
    ) {
        let rules = usual_rules();
        let run = |board: &mut Scoreboard, first: u32, code: &[Instruction]| {
            let mut seen = Observed::default();
            (first..).zip(code).for_each(|(site, op)| step(board, rules, site, op, &mut seen));
            seen.violations
        };
        let mut fork = Scoreboard::new(rules.model, start);
        run(&mut fork, 0, &before);
        let mut boards = [fork.clone(), fork];
        (0..2).for_each(|way| _ = run(&mut boards[way], 10 + 10 * way as u32, &ways[way]));
        let mut joined = boards[0].clone();
        prop_assert_eq!(joined.join(&boards[1]), joined != boards[0]);
        prop_assert!(boards.iter().all(|way| !joined.clone().join(way)));
        let all = run(&mut joined, 30, &after);
        for broken in boards.iter_mut().flat_map(|board| run(board, 30, &after)) {
            // A rule that is reported once may be reported at an earlier instruction.
            let is_found = all.iter().any(|it| {
                it.fact == broken.fact && it.consumer <= broken.consumer && it.shortfall >= broken.shortfall
            });
            prop_assert!(is_found, "{broken:?} is not in {all:?}");
        }
    }
}

#[test]
fn ways_that_have_met_change_nothing_when_they_meet_again() {
    let (rules, seen) = (usual_rules(), &mut Observed::default());
    let load = "global_load_b32 v2, v3, s[0:1]";
    let ways = [["v_nop", "v_nop"], ["v_nop", load], [load, load]].map(|way| {
        let mut board = Scoreboard::default();
        let lines = ["flat_load_b32 v1, v[4:5]"].into_iter().chain(way).chain(["s_wait_xcnt 0"]);
        (0..)
            .zip(lines)
            .for_each(|(site, it)| step(&mut board, rules, site, &instruction(it), seen));
        board
    });
    let mut joined = ways[0].clone();
    ways.iter().for_each(|way| _ = joined.join(way));
    assert!(ways.iter().all(|way| !joined.join(way)));
}

#[test]
fn only_a_crowd_of_ways_gives_up_its_sites() {
    let rules = usual_rules();
    let product = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], 0";
    for (producer, consumer, fact, crowd) in [
        ("ds_load_b32 v1, v0", "v_mov_b32 v2, v1", Fact::LoadPending, 300),
        ("s_mov_b32 s102, 0", "s_mov_b32 s9, src_flat_scratch_base_lo", Fact::FsbAlias, 300),
        (product, &format!("{product} matrix_a_reuse")[..], Fact::WmmaReuse, 70),
    ] {
        let [producer, consumer] = [producer, consumer].map(instruction);
        let after = |mut board: Scoreboard, site, op| {
            let mut seen = Observed::default();
            step(&mut board, rules, site, op, &mut seen);
            let broken = seen.violations.iter().filter(|it| it.fact == fact);
            (board, BTreeSet::from_iter(broken.map(|it| it.producer)))
        };
        let start = Scoreboard::new(rules.model, Start::Fragment);
        let met = |count| {
            let mut ways = (0..count).map(|site| after(start.clone(), site, &producer).0);
            let mut board = ways.next().unwrap();
            ways.for_each(|way| _ = board.join(&way));
            board
        };
        let few = crowd * 2 / 3;
        assert_eq!(after(met(few), 1000, &consumer).1, (0..few).map(Site).collect());
        assert_eq!(after(met(crowd), 1000, &consumer).1, [Site::MANY].into());
        let mut late = met(1);
        late.join(&met(crowd));
        assert_eq!(after(late, 1000, &consumer).1, [Site::MANY].into());
    }
}

#[test]
fn each_way_keeps_the_instruction_that_restricts_the_next() {
    let rules = usual_rules();
    let seen = &mut Observed::default();
    let [mut board, other] = [0, 1].map(|site| {
        let mut way = Scoreboard::default();
        step(&mut way, rules, site, &instruction("v_perm_pk16_b4_u4 v[0:1], v2, v3, v[4:5]"), seen);
        way
    });
    board.join(&other);
    assert_eq!(Vec::from_iter(board.debts(rules, seen).iter().map(|it| it.producer.0)), [0, 1]);
}

#[test]
fn a_crowd_of_loads_lasts_until_all_have_completed() {
    let rules = usual_rules();
    let load = instruction("ds_load_b32 v1, v0");
    for (wait, producer) in [("s_wait_dscnt 0", Site(1001)), ("s_wait_kmcnt 0", Site::MANY)] {
        let (mut board, seen) = (Scoreboard::default(), &mut Observed::default());
        for site in 0..300 {
            let mut way = Scoreboard::default();
            step(&mut way, rules, site, &load, seen);
            board.join(&way);
        }
        step(&mut board, rules, 1000, &instruction(wait), seen);
        step(&mut board, rules, 1001, &load, seen);
        board.join(&Scoreboard::default());
        let producers = BTreeSet::from_iter(board.debts(rules, seen).iter().map(|it| it.producer));
        assert_eq!(producers, [producer].into());
    }
}
