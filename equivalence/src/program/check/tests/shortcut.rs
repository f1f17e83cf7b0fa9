//! The shortcut of the wait check against the analysis that it saves.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use super::*;
use crate::program::search::Widening;
use crate::seeded::config;

/// A B0 text, and others with the same values.
const STEPS: [&[&str]; 8] = [
    &[
        "ds_load_b32 v4, v3",
        "ds_load_u16 v4, v3\nds_load_u16_d16_hi v4, v3 offset:2",
        "v_mov_b32 v9, v3\nds_load_b32 v4, v9",
    ],
    &[
        "ds_load_b64 v[6:7], v3 offset:8",
        "ds_load_b32 v6, v3 offset:8\nds_load_b32 v7, v3 offset:12",
        "ds_load_b32 v7, v3 offset:12\nds_load_b32 v6, v3 offset:8\ns_wait_dscnt 1",
        "ds_load_b32 v6, v3 offset:8\nds_load_b32 v7, v3 offset:12\ns_wait_dscnt 0",
        "ds_load_b32 v6, v3 offset:8\ns_wait_dscnt 0\nds_load_b32 v7, v3 offset:12",
    ],
    &["global_store_b32 v3, v0, s[0:1]", "v_mov_b32 v10, v0\nglobal_store_b32 v3, v10, s[0:1]"],
    &["ds_store_b32 v3, v0 offset:512", "v_mov_b32 v11, v0\nds_store_b32 v3, v11 offset:512"],
    &["s_wait_dscnt 1", "s_wait_dscnt 0\ns_wait_dscnt 1", "s_wait_dscnt 2", "s_wait_storecnt 1"],
    &["s_wait_dscnt 0", "s_wait_dscnt 0\ns_nop 0", "s_wait_dscnt 1", ""],
    &[
        "s_wait_storecnt 1",
        "s_wait_storecnt 0",
        "s_wait_storecnt 2",
        "s_wait_storecnt 1\ns_wait_dscnt 0",
    ],
    &[
        "s_barrier_signal -1\ns_barrier_wait -1",
        "s_wait_idle\ns_barrier_signal -1\ns_barrier_wait -1",
    ],
];
const END: &str = "s_barrier_signal -1\ns_barrier_wait -1\ns_wait_idle\nv_add3_u32 v1, v4, v6, v7";

#[test]
fn where_every_stride_keeps_up_the_analysis_finds_nothing() {
    let steps = prop::collection::vec(
        (prop::sample::select(&STEPS[..]), prop::option::of(any::<prop::sample::Index>())),
        1..6,
    );
    // How often the shortcut was taken past a region, and how often the analysis complained.
    let [taken, complaints] = [0, 0].map(Cell::new);
    let outcome = TestRunner::new(config(1000)).run(&(steps, any::<bool>()), |(steps, loops)| {
        let text = |side: usize| {
            let texts = steps.iter().map(|(texts, pick)| {
                *pick.filter(|_| side == A0).map_or(&texts[0], |it| it.get(texts))
            });
            let back = if loops { "s_cbranch_vccz 1b" } else { "" };
            format!("1:\n{}\n{back}\n{END}", texts.collect::<Vec<_>>().join("\n"))
        };
        checked(&text(B0), &text(A0), &mut Widening::default(), |case, walk, _| {
            if walk.bridges.iter().any(|bridge| bridge.certificate().is_none()) {
                return Ok(());
            }
            let keeps_up = walk.strides.iter().all(|stride| waits::keeps_up(case, walk, stride));
            let is_clean = waits::follow_all(case, walk, &mut Log::default()).is_some();
            taken.update(|count| count + u32::from(keeps_up && !walk.bridges.is_empty()));
            complaints.update(|count| count + u32::from(!is_clean));
            prop_assert!(is_clean || !keeps_up, "{}\nA0:\n{}", text(B0), text(A0));
            Ok(())
        })
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(taken.get() > 30 && complaints.get() > 30, "{taken:?} {complaints:?}");
}
