//! Hand-written objects. Each source gives B0, and A0 when that symbol is defined. A line
//! `; fault NAME: EXPECTED` names a symbol to define on the A0 side as well, and `; variant`
//! one to define on both sides.

use crate::toolchain::{assemble, build};
use crate::{assert_none, check, read, shortfall};

fn check_file(name: &str) {
    let source = String::from_utf8(read(&format!("layouts/{name}.s"))).unwrap();
    let b0 = build(&source, &[]);
    let mut results = vec![shortfall(name, &check(&b0, &build(&source, &["A0"])), "proved")];
    for (label, expected) in
        source.lines().filter_map(|line| line.strip_prefix("; ")?.split_once(": "))
    {
        let (symbol, b0) = match label.split_once(' ') {
            Some(("fault", symbol)) => (symbol, b0.clone()),
            Some(("variant", symbol)) => (symbol, build(&source, &[symbol])),
            _ => continue,
        };
        results.push(shortfall(symbol, &check(&b0, &build(&source, &["A0", symbol])), expected));
    }
    assert!(results.len() > 1, "{name} names no fault");
    assert_none(results);
}

macro_rules! files {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            check_file(stringify!($name));
        }
    )*};
}

files!(
    bounds,
    callees,
    constants_in_code,
    context,
    computed_jumps,
    conditions,
    data,
    data_beside_tables,
    data_prefetch,
    divergence,
    float_mode,
    functions,
    hand_written,
    jump_tables,
    long_branches,
    multicast,
    ordering,
    reordering,
    shortcuts,
    spills,
    stashes,
    stored_pointers,
    trampolines,
    waits,
    wave_state,
    widening
);

#[test]
fn relocatable_objects_are_linked_first() {
    let source = include_str!("layouts/data.s");
    let b0 = assemble(source, &[]);
    assert_none([
        shortfall("right", &check(&b0, &assemble(source, &["A0"])), "proved"),
        shortfall("swapped", &check(&b0, &assemble(source, &["A0", "table_swapped"])), "value"),
    ]);
}

#[test]
fn a_site_in_a_callee_counts_once_for_each_copy() {
    let source = include_str!("layouts/callees.s");
    assert_eq!(check(&build(source, &[]), &build(source, &["A0"])).summary.rewrites, 3);
}

#[test]
fn what_is_not_followed_is_undecided() {
    let dispatcher = include_str!("layouts/dispatcher.s");
    let same = |body: &str| {
        let object = build(&format!("kernel k\n{body}\ndescriptor k"), &[]);
        shortfall(body, &check(&object, &object), "undecided")
    };
    assert_none([
        shortfall(
            "dispatcher",
            &check(&build(dispatcher, &[]), &build(dispatcher, &["A0"])),
            "undecided",
        ),
        same(".long 0xffffffff\ns_endpgm"),
        same("v_mov_b32 v1, 0\n.long 0"),
        same("s_set_pc_i64 s[0:1]"),
        same("s_get_pc_i64 exec\nglobal_store_b32 v0, v0, s[0:1]\ns_endpgm"),
        same(
            "s_and_b32 s3, s2, 4\ns_get_pc_i64 s[4:5]\ns_add_co_u32 s4, s4, s3\nv_mov_b32 v1, s4
             global_store_b32 v0, v1, s[0:1]\ns_endpgm",
        ),
        same("s_get_pc_i64 s[4:5]\ns_add_nc_u64 s[4:5], s[4:5], s[0:1]\ns_set_pc_i64 s[4:5]"),
        same("s_get_pc_i64 s[4:5]\nglobal_load_b32 v1, v0, s[4:5]\ns_endpgm"),
    ]);
}

#[test]
fn an_object_with_only_data_proves_unless_the_data_changed() {
    let object =
        |value: u32| build(&format!(".text\n.fill 96, 4, 0xbf9f0000\n.data\n.long {value}"), &[]);
    assert_none([
        shortfall("same", &check(&object(1), &object(1)), "proved"),
        shortfall("changed", &check(&object(1), &object(2)), "layout"),
    ]);
}

#[test]
fn what_branches_skip_does_not_pile_up() {
    let source = "kernel k
        .rept 3000
          s_cbranch_scc1 1f
          v_wmma_f32_16x16x64_fp8_fp8 v[8:15], v[16:23], v[24:31], 0
          global_store_b32 v0, v1, s[0:1]
        1:
        .endr
        .rept 3000
          global_store_b32 v0, v8, s[0:1]
        .endr
        s_endpgm
        descriptor k";
    let object = build(source, &[]);
    let facts: Vec<_> =
        check(&object, &object).findings.iter().map(|found| found.remark.fact).collect();
    assert_eq!(facts, [Some("wmma-done")]);
}
