//! `rjcheck run`, as a user calls it.

use crate::common::*;
use serde_json::json;

const ADD: &str = "v_add_nc_u32 v10, v4, v5\nv_xor_b32 v11, v6, v7\n";

fn rows(body: &str, rows: &str, flags: &str) -> Reply {
    let folder = Folder::new();
    folder
        .write("body.s", body)
        .write("rows.txt", rows)
        .rjcheck(&format!("run body.s rows.txt {flags}"))
}

#[test]
fn prints_rows_as_the_oracle_does() {
    let expected = "00000003 000000ad\n00000000 00000001\n";
    for text in
        ["1 2 0xab 6\n4294967295 1 0b1 0o0\n", "\u{feff}\r\n 1\t2 0XAB 6 \r\n\r\n0xFFFFFFFF 1 1 0"]
    {
        assert_eq!(rows(ADD, text, "--outs 2").ok(), expected);
    }
    assert_eq!(rows(ADD, "1 2 3 4", "").ok().split(' ').count(), 16);
    let object = rows(ADD, "1 2 3 4", "--outs 1 --json --stepping a0 --round32 2").json();
    assert_eq!(object["rows"], json!([{ "input": [1, 2, 3, 4], "output": [3] }]));
    assert_eq!((&object["schema_version"], &object["stepping"]), (&json!(1), &json!("a0")));
    assert_eq!(object["floating_point_modes"]["round32"], 2);
    assert!(object["extra_sha256"].as_str().unwrap().starts_with("e3b0c442"));
}

#[test]
fn starts_as_the_oracle_does() {
    let body = "v_mov_b32 v10, v0\nv_mov_b32 v11, v1\nv_mov_b32 v12, v2\nglobal_load_b32 v13, v3, s[4:5] offset:16384\nv_mov_b32 v14, v4";
    let folder = Folder::new();
    folder
        .write("body.s", body)
        .write("extra.bin", "abcd")
        .write("rows.txt", (0..1030).map(|row| format!("{row} 0 0 0\n")).collect::<String>());
    let output = folder.rjcheck("run body.s rows.txt --outs 5 --extra extra.bin").ok();
    assert_eq!(output.lines().count(), 1030);
    assert_eq!(output.lines().last(), Some("00000005 00000050 00000140 64636261 00000405"));
}

#[test]
fn mode_flags_default_to_the_assemblers() {
    let (body, row) =
        ("v_add_f32 v10, v4, v4\nv_add_f16 v11, v4, v4\nv_cvt_f16_f32 v12, v5", "1 0x47800000 0 0");
    assert_eq!(rows(body, row, "--outs 3").ok(), "00000000 00000002 00007c00\n");
    assert_eq!(
        rows(body, row, "--outs 3 --denorm32 3 --denorm16 0 --fp16-overflow 1").ok(),
        "00000002 00000000 00007bff\n"
    );
    assert_eq!(rows(body, row, "--outs 3 --round16 3").ok(), "00000000 00000002 00007bff\n");
    rows(body, row, "--ieee 1 --dx10-clamp 0")
        .says(0, &["--ieee is ignored", "--dx10-clamp is ignored"]);
    rows(body, row, "--wave64").says(2, &["only waves of 32"]);
}

#[test]
fn bad_input_is_named_with_its_place() {
    let row = "1 2 3 4096\n";
    rows(ADD, "1 2 3 4\n\n1 2 3\n", "")
        .says(2, &["rows.txt:3", "has 4 values, but this one has 3"]);
    rows(ADD, "1 2 3 4294967296", "").says(2, &["rows.txt:1:7", "32-bit number"]);
    rows(ADD, "\n", "").says(2, &["no rows"]);
    rows("v_nop\nv_ad_f32 v0, v1, v2", row, "").says(2, &["body.s:2", "v_add_f32"]);
    rows("v_nop\nds_load_b32 v10, v7", row, "")
        .says(2, &["body.s:2", "ds_load_b32", "offset 4096 of LDS"]);
    rows("ds_load_b32 v10, v7", row, "--lds 4100").ok();
    rows("ds_load_b32 v10, v7", row, "--allow-lds-overrun").ok();
    rows("global_store_b32 v7, v4, s[6:7]", row, "")
        .says(2, &["body.s:1", "offset 4096 of the results"]);
    rows("v_nop\nagain: s_branch again", row, "--step-limit 1000")
        .says(2, &["body.s:2", "s_branch", "loop forever"]);
    rows("s_barrier_wait -1", &row.repeat(33), "").says(2, &["body.s:1", "never complete"]);
    rows("s_branch 9999", row, "").says(2, &["body.s:1", "outside the code"]);
    rows("v_mov_b32 v200, 0", row, "").says(2, &["v200", "only 128"]);
    rows("s_mov_b32 s7, 0", row, "").says(2, &["must keep v0-v2"]);
    rows("v_cubeid_f32 v10, v4, v5, v6", row, "").says(3, &["v_cubeid_f32", "no semantics"]);
}

#[test]
fn a0_names_what_it_lacks() {
    let (pack, row) = ("v_cvt_pk_fp8_f32 v10, v4, v5 clamp", "0x3f800000 0 0 1");
    assert_eq!(rows(pack, row, "--outs 1 --stepping b0").ok(), "00000078\n");
    rows(pack, row, "--stepping a0")
        .says(2, &["body.s:1", "v_cvt_pk_fp8_f32", "cannot run on A0 (e5m3)"]);
    rows("ds_load_2addr_b32 v[10:11], v7 offset1:1", row, "--stepping a0").says(2, &["ds2-align"]);
}

#[test]
fn transcendentals_are_marked_approximate() {
    let reply = rows("v_sqrt_f32 v10, v4", "0x40800000 0 0 0", "--outs 1 --json");
    reply.says(0, &["approximate"]);
    assert_eq!(
        (&reply.json()["approximate"], &reply.json()["rows"][0]["output"]),
        (&json!(true), &json!([0x4000_0000]))
    );
    assert_eq!(rows(ADD, "0 0 0 0", "--json").json()["approximate"], false);
}

#[test]
fn kernels_read_and_write_npy_and_raw_files() {
    let (folder, numbers): (_, Vec<u32>) = (Folder::new(), (0..1024).collect());
    let bytes =
        |numbers: &[u32]| numbers.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let npy = |order: &str| {
        let header = format!(
            "{:117}\n",
            format!("{{'descr': '<u4', 'fortran_order': {order}, 'shape': (32, 32), }}")
        );
        [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &bytes(&numbers)].concat()
    };
    folder.write("k.hsaco", std::fs::read(object_path("hip_lds/b0.hsaco")).unwrap());
    folder
        .write("in.npy", npy("False"))
        .write("fortran.npy", npy("True"))
        .write("cut.npy", &npy("False")[..999]);
    let transpose = |flags: &str| {
        folder.rjcheck(&format!("run k.hsaco --kernel transpose32 --workgroup 256 {flags}"))
    };
    transpose("--arg in.npy --arg zeros:u4:32x32 --arg i32:32 --save 1=out.npy --save 1=out.bin")
        .ok();
    assert_eq!(
        folder.read("out.bin"),
        bytes(&numbers.iter().map(|index| index % 32 * 32 + index / 32).collect::<Vec<_>>())
    );
    transpose("--arg out.npy --arg out.bin --arg hex:20000000 --save 1=back.bin").ok();
    assert_eq!(folder.read("back.bin"), bytes(&numbers));

    transpose("--arg in.npy --arg zeros:u4:32x31 --arg i32:32")
        .says(2, &["global_store_b32", "of argument 1, which has 3968 bytes"]);
    transpose("--arg in.npy").says(2, &["takes 3 arguments (a buffer, a buffer, 4 bytes), not 1"]);
    transpose("--arg in.npy --arg in.npy --arg i64:32").says(2, &["argument 2", "4 bytes, not 8"]);
    transpose("--arg fortran.npy").says(2, &["fortran.npy", "Fortran order"]);
    transpose("--arg cut.npy").says(2, &["cut.npy", "do not fit the shape"]);
    transpose("--arg 32").says(2, &["i32:64"]);
    transpose("--arg u8:256").says(2, &["not a valid u8"]);
    transpose("--arg out.bin --save 0=x.npy").says(2, &["no type"]);
    folder.rjcheck("run k.hsaco --kernel absent").says(2, &["no kernel", "transpose32"]);
    folder.rjcheck("run k.hsaco --kernel transpose32").says(2, &["workgroup size"]);
}
