; Every register is live, so scratch VGPRs go to private memory and an SGPR to a VGPR.
; fault not_reloaded: value
; fault slot_shared: value
; fault slot_in_frame: undecided
; fault private_too_small: layout
; fault dynamic_stack: layout
; fault reload_not_awaited: hazard
; fault carrier_unguarded: value

.ifdef slot_in_frame
  .set slot, 12
.else
  .set slot, 16
.endif

kernel pressure
  s_load_b32 s8, s[0:1], 0
  global_load_b128 v[4:7], v0, s[0:1]
  s_wait_idle
  scratch_store_b128 off, v[4:7], off
  s_wait_xcnt 0
  v_cmpx_gt_u32 16, v0
  .ifdef A0
    unless carrier_unguarded, "s_cbranch_execz .Lskip"
    scratch_store_b32 off, v4, off offset:slot
    unless slot_shared, "scratch_store_b32 off, v5, off offset:slot+4", "scratch_store_b32 off, v5, off offset:slot"
    scratch_store_b32 off, v6, off offset:slot+8
    s_wait_storecnt 0
    v_mov_b32 v6, s8
    e5m3_unpack v1, v7, 1, 4, 8
    v_readfirstlane_b32 s8, v6
    scratch_load_b32 v4, off, off offset:slot
    unless not_reloaded, "scratch_load_b32 v5, off, off offset:slot+4"
    scratch_load_b32 v6, off, off offset:slot+8
    unless reload_not_awaited, "s_wait_loadcnt 0"
.Lskip:
  .else
    v_cvt_f32_fp8 v1, v7 byte_sel:1 clamp
  .endif
  s_mov_b32 exec_lo, -1
  global_store_b128 v0, v[4:7], s[0:1]
  scratch_load_b32 v2, off, off offset:12
  s_wait_loadcnt 0
  v_add3_u32 v1, v1, v2, s8
  global_store_b32 v0, v1, s[0:1] offset:512
  s_endpgm

.ifndef A0
  descriptor pressure, private=16
.else
  .ifdef dynamic_stack
    descriptor pressure, private=28, dynamic_stack=1
  .else
    unless private_too_small, "descriptor pressure, private=28", "descriptor pressure, private=24"
  .endif
.endif
