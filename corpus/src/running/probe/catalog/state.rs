//! Probes of memory, hardware registers and scheduling.

use super::{ALL_LDS, Recipe, SEEDS, each, recipe_of};
use rjcheck_semantics::model::{Alternative, Fact};

pub fn recipe(fact: Fact) -> Option<Recipe> {
    let banks = |setreg: &str, result: u32| {
        format!(
            "v_nop\nv_nop\n{setreg}\ns_nop 0\ns_getreg_b32 s9, hwreg(HW_REG_WAVE_MODE, 12, 8)\ns_set_vgpr_msb 0\nv_mov_b32 v{result}, s9\n"
        )
    };
    Some(match fact {
        Fact::Ds2Collisions => recipe_of(
            "collides the two accesses of a store and of an exchange, within a lane and between lanes",
            6,
            &(0..32).map(|lane| [0x100 + lane, 0x200 + lane, 0x300 + lane, 0]).collect::<Vec<_>>(),
            "v_lshlrev_b32 v8, 2, v0
             ds_store_2addr_b32 v8, v4, v5
             ds_load_b32 v10, v8
             ds_store_2addr_b32 v8, v4, v5 offset0:64 offset1:65
             ds_load_b32 v11, v8 offset:256
             ds_store_b32 v8, v6 offset:512
             ds_storexchg_2addr_rtn_b32 v[12:13], v8, v4, v5 offset0:128 offset1:128
             ds_load_b32 v14, v8 offset:512
             ds_store_2addr_b32 v7, v4, v5 offset0:200 offset1:201
             ds_load_b32 v15, v7 offset:800
             s_wait_dscnt 0x0",
        ),
        Fact::LdsAddress => recipe_of(
            "loads through a sum that wraps, from an odd address, and from the end of 320 KiB",
            3,
            &[[0x1122_3344, 0xffff_fffc, 1, ALL_LDS - 4]],
            "v_mov_b32 v8, 0
             ds_store_b32 v8, v4
             ds_store_b32 v8, v7 offset:4
             ds_store_b32 v7, v4
             ds_load_b32 v10, v5 offset:4
             ds_load_b32 v11, v6
             ds_load_b32 v12, v7
             s_wait_dscnt 0x0",
        )
        .with_all_lds(),
        Fact::PlainAccesses => recipe_of(
            "loads from an odd global address, and stores from all lanes to one word of LDS and of global memory",
            3,
            &(0..32).map(|lane| [0x1122_3300 + lane, 0x5566_7788, 0, 0]).collect::<Vec<_>>(),
            "global_load_b32 v10, v1, s[4:5] offset:1
             s_wait_loadcnt 0x0
             ds_store_b32 v6, v4
             ds_load_b32 v11, v6
             global_store_b32 v6, v4, s[4:5]
             global_load_b32 v12, v6, s[4:5]
             s_wait_loadcnt_dscnt 0x0",
        ),
        Fact::AddtidM0 => recipe_of(
            "loads with an M0 whose sum passes 20 bits; the two readings that wrap differ only on A0",
            1,
            &[[0x1122_3344, 0, 0, 0]],
            "v_lshlrev_b32 v8, 2, v0
             ds_store_b32 v8, v4
             s_mov_b32 m0, 0xffffc
             s_nop 0
             ds_load_addtid_b32 v10
             s_wait_dscnt 0x0",
        )
        .partial(),
        Fact::SetregBanks => recipe_of(
            "writes the rounding field from a literal and from an SGPR that have bank bits set",
            2,
            &[[0; 4]],
            "s_mov_b32 s8, 0x39000\n".to_owned()
                + &banks("s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), 0xe4000", 10)
                + &banks("s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), s8", 11),
        ),
        Fact::Selector231 => recipe_of(
            "compares the 32-bit source with the high half of the 64-bit one, in both ALUs",
            2,
            &[[0; 4]],
            "s_mov_b64 s[8:9], src_flat_scratch_base_lo
             s_xor_b32 s10, src_flat_scratch_base_hi, s9
             v_mov_b32 v10, s10
             v_mov_b32 v11, src_flat_scratch_base_hi
             v_xor_b32 v11, s9, v11",
        ),
        Fact::Multicast => recipe_of(
            "loads with two masks, but outside a cluster",
            2,
            SEEDS,
            each(0..2, |mask| format!("s_mov_b32 m0, {mask}\ns_nop 0\ncluster_load_b32 v{}, v1, s[4:5]\ns_wait_loadcnt 0x0\ns_wait_xcnt 0x0", 10 + mask)),
        )
        .leaving_open(Alternative::MaskObservable, 0..2)
        .partial(),
        Fact::SchedulingMode => recipe_of(
            "reads the mode in which a kernel starts, and stores a result without a wait",
            2,
            SEEDS,
            "s_getreg_b32 s8, hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2)
             v_mov_b32 v10, s8
             v_mul_lo_u32 v8, v4, v5
             ds_store_b32 v1, v8
             v_mov_b32 v8, 0
             ds_load_b32 v11, v1
             s_wait_dscnt 0x0",
        )
        .leaving_open(Alternative::AnyMode, 0..2)
        .partial(),
        Fact::InFlight => recipe_of(
            "waits for three kinds of load, then reads and borrows their registers as a fragment would",
            6,
            SEEDS,
            "global_load_b32 v8, v1, s[4:5]
             s_load_b32 s8, s[4:5], 0x4
             ds_store_b32 v1, v6
             ds_load_b32 v9, v1
             s_wait_idle
             v_mov_b32 v10, v8
             v_mov_b32 v11, s8
             v_mov_b32 v12, v9
             v_mov_b32 v8, 1
             s_mov_b32 s8, 2
             v_mov_b32 v9, 3
             s_sleep 127
             v_mov_b32 v13, v8
             v_mov_b32 v14, s8
             v_mov_b32 v15, v9",
        )
        .leaving_open(Alternative::UnknownInFlight, 0..6)
        .partial(),
        _ => return None,
    })
}
