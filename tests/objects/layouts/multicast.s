; A0 clears each multicast mask where it is made, far from the load that takes it.
; fault mask_read_elsewhere: value
; fault shape_cleared_too: value
; fault mask_kept: illegal

kernel masks
  s_load_b256 s[8:15], s[0:1], 0
  s_wait_kmcnt 0
  either "s_mov_b32 m0, 3", "s_mov_b32 m0, 0"
  .ifdef A0
    .ifdef shape_cleared_too
      s_and_b32 s8, s9, 0x000c0000
    .else
      unless mask_kept, "s_and_b32 s8, s9, 0x000f0000", "s_and_b32 s8, s9, 0x000f0001"
    .endif
    unless mask_read_elsewhere, "s_and_b32 s16, s9, 0x000fffff", "s_and_b32 s16, s9, 0x000f0000"
  .else
    s_and_b32 s8, s9, 0x000fffff
    s_and_b32 s16, s9, 0x000fffff
  .endif
  cluster_load_b32 v2, v0, s[0:1]
  tensor_load_to_lds s[12:15], s[8:15]
  tensor_store_from_lds s[12:15], s[16:23]
  s_endpgm
descriptor masks
