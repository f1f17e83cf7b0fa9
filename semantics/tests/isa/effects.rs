//! Registers, counters and control flow.

use rjcheck_semantics::isa::*;

use crate::instruction;
use crate::samples::seeds;

/// Each access in order: `r` read, `w` written or `p` partly written, then the registers.
fn accesses(text: &str, banks: Banks) -> String {
    let describe = |access: Access| {
        let kind = ["r", "w", "p"][access.kind as usize];
        let last =
            access.registers().skip(1).last().map_or(String::new(), |last| format!("-{last}"));
        format!("{kind}:{}{last}", access.first)
    };
    instruction(text).accesses(banks).map(describe).collect::<Vec<_>>().join(" ")
}

#[test]
fn implicit_and_partial_accesses_are_listed() {
    for (text, expected) in [
        ("s_add_co_ci_u32 null, s1, 2", "r:s1 r:scc w:scc"),
        ("s_addk_co_i32 s0, 1", "w:s0 r:s0 w:scc"),
        ("s_cmov_b32 s0, src_scc", "p:s0 r:scc r:scc"),
        ("s_bitset1_b32 s0, 3", "r:s0 w:s0"),
        ("s_and_saveexec_b32 s0, vcc_lo", "w:s0 r:vcc_lo r:exec_lo w:exec_lo w:scc"),
        ("s_add_f32 s0, s1, 1.0", "w:s0 r:s1 r:mode"),
        ("s_getreg_b32 s0, hwreg(HW_REG_WAVE_MODE)", "w:s0 r:mode"),
        ("s_setreg_b32 hwreg(HW_REG_WAVE_STATE_PRIV), s0", "r:s0 p:scc"),
        ("s_set_vgpr_msb 1", "p:mode"),
        ("s_cbranch_vccz 0", "r:vcc_lo"),
        ("s_barrier_signal_isfirst m0", "r:m0 p:scc"),
        ("s_load_b64 s[0:1], s[2:3], m0", "w:s0-s1 r:s2-s3 r:m0"),
        ("s_add_co_u32 ttmp0, ttmp1, 2", "r:ttmp1"),
        ("s_sendmsg sendmsg(MSG_INTERRUPT)", "r:m0"),
        ("s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", ""),
        ("s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_REALTIME)", "w:s0"),
        ("v_nop", ""),
        ("v_fmac_f32 v0, s1, v2", "r:v0 w:v0 r:s1 r:v2 r:exec_lo r:mode"),
        ("v_cmpx_eq_u32 v1, v2", "w:exec_lo r:v1 r:v2 r:exec_lo"),
        ("v_div_fmas_f32 v0, v1, 0, 0", "w:v0 r:v1 r:vcc_lo r:exec_lo r:mode"),
        ("v_mov_b16 v0.l, v1.h", "p:v0 r:v1 r:exec_lo"),
        ("v_cvt_sr_fp8_f32 v0, v1, 0", "p:v0 r:v1 r:exec_lo r:mode"),
        ("v_writelane_b32 v0, s1, 2", "p:v0 r:s1"),
        ("v_swap_b32 v0, v1", "r:v0 w:v0 r:v1 w:v1 r:exec_lo"),
        ("v_mov_b32 v0, v1 row_shl:1", "p:v0 r:v1 r:exec_lo"),
        ("v_mov_b32 v0, v1 row_shl:1 bound_ctrl:1", "w:v0 r:v1 r:exec_lo"),
        ("v_mov_b32 v0, v1 row_shl:1 row_mask:1 bound_ctrl:1", "p:v0 r:v1 r:exec_lo"),
        (
            "v_dual_mov_b32 v0, v1 :: v_dual_fmac_f32 v3, v4, v5",
            "w:v0 r:v1 r:v3 w:v3 r:v4 r:v5 r:exec_lo r:mode",
        ),
        (
            "v_swmmac_i32_16x16x128_iu8 v[0:7], v[8:15], v[16:31], v[32:33]",
            "r:v0-v7 w:v0-v7 r:v8-v15 r:v16-v31 r:v32-v33 r:exec_lo r:mode",
        ),
        ("ds_load_addtid_b32 v0", "w:v0 r:m0 r:exec_lo"),
        ("ds_load_u8_d16 v0, v1", "p:v0 r:v1 r:exec_lo"),
        ("cluster_load_b32 v0, v[2:3], off", "w:v0 r:v2-v3 r:m0 r:exec_lo"),
        ("global_load_async_to_lds_b32 v0, v1, s[2:3]", "r:v0 r:v1 r:s2-s3 r:exec_lo"),
        (
            "buffer_atomic_cmpswap_b32 v[0:1], off, s[4:7], null th:TH_ATOMIC_RETURN",
            "w:v0 r:v0-v1 r:s4-s7 r:exec_lo",
        ),
        (
            "buffer_load_b32 v[0:1], v[2:3], s[4:7], null idxen offen tfe",
            "w:v0-v1 r:v2-v3 r:s4-s7 r:exec_lo",
        ),
        ("tensor_load_to_lds s[0:3], s[4:11]", "r:s0-s3 r:s4-s11"),
    ] {
        assert_eq!(accesses(text, Banks(0)), expected, "{text}");
    }
}

#[test]
fn a_tuple_runs_on_into_the_next_bank() {
    let banks = Banks::default().with(Role::Dst, 1).with(Role::Src0, 3);
    assert_eq!(accesses("ds_load_b128 v[254:257], v1", banks), "w:v510-v513 r:v769 r:exec_lo");
}

#[test]
fn counters_follow_the_kind_of_access() {
    for (text, expected) in [
        ("s_load_b32 s0, s[2:3]", "kmcnt xcnt"),
        ("s_prefetch_inst_pc_rel 0, null, 1", ""),
        ("s_get_barrier_state s0, -1", "kmcnt"),
        ("ds_store_b32 v0, v1", "dscnt"),
        ("ds_atomic_async_barrier_arrive_b64 v0", "asynccnt"),
        ("flat_store_b32 v[0:1], v2", "storecnt dscnt xcnt"),
        ("global_atomic_add_u32 v[0:1], v2, off", "storecnt xcnt"),
        ("global_atomic_add_u32 v3, v[0:1], v2, off th:TH_ATOMIC_RETURN", "loadcnt xcnt"),
        ("global_store_async_from_lds_b8 v[0:1], v2, off", "asynccnt xcnt"),
        ("global_inv", "loadcnt"),
        ("global_wb", "storecnt"),
        ("global_prefetch_b8 v[0:1], off", ""),
        ("tensor_store_from_lds s[0:3], s[4:11]", "tensorcnt xcnt"),
    ] {
        let counters: Vec<String> = instruction(text).counters().map(|c| c.to_string()).collect();
        assert_eq!(counters.join(" "), expected, "{text}");
    }
}

#[test]
fn control_flow_is_in_bytes() {
    for (text, flow) in [
        ("s_branch -2", Flow::Jump(-8)),
        ("s_cbranch_execz 3", Flow::Branch(12)),
        ("s_call_i64 s[0:1], 65535", Flow::Call(-4)),
        ("s_add_pc_i64 8", Flow::IndirectJump),
        ("s_swap_pc_i64 s[0:1], s[2:3]", Flow::IndirectCall),
        ("s_endpgm", Flow::End),
        ("s_get_pc_i64 s[0:1]", Flow::Next),
    ] {
        assert_eq!(instruction(text).flow(), flow, "{text}");
    }
}

#[test]
fn waits_name_their_counters() {
    let both = instruction("s_wait_storecnt_dscnt 0x203").waits();
    let counts = [Counter::Store, Counter::Ds, Counter::Load].map(|counter| both.counter(counter));
    assert_eq!(counts, [Some(2), Some(3), None]);
    let alu = instruction("s_wait_alu depctr_va_vdst(4)").waits();
    assert_eq!([alu.alu(AluCounter::VaVdst), alu.alu(AluCounter::VmVsrc)], [Some(4), None]);
    assert_eq!(instruction("s_wait_idle").waits().counter(Counter::X), Some(0));
    assert_eq!(instruction("s_wait_loadcnt 0x3f").waits(), Waits::default());
}

/// The widths of the operands, which LLVM checks, must hold what the attributes say.
#[test]
fn attributes_fit_the_operands() {
    for seed in seeds() {
        let dwords = |slot| seed.operand(slot).map(|operand| u32::from(operand.dwords));
        if let Some(shape) = seed.matrix() {
            let a = shape.m * shape.k * shape.factors[0].bits() / if shape.sparse { 2 } else { 1 };
            let b = 16 * shape.k * shape.factors[1].bits();
            let expected = [a, b].map(|bits| Some(bits.div_ceil(32 * 32)));
            assert_eq!([Slot::Src0, Slot::Src1].map(dwords), expected, "{seed}");
        }
        let Some(memory) = seed.memory() else { continue };
        let slot = match memory.kind {
            MemoryKind::Load => Slot::Dst,
            MemoryKind::Store => Slot::Data0,
            _ => continue,
        };
        let count = match memory.addressing {
            Addressing::Two(_) if slot == Slot::Dst => 2,
            Addressing::Block => 32,
            _ => 1,
        };
        assert_eq!(dwords(slot), Some(count * u32::from(memory.width.bytes.div_ceil(4))), "{seed}");
    }
}
