//! The other readings of disputed facts, which `--model NAME=VALUE` selects.

use super::Fact;

macro_rules! alternatives {
    ($($fact:ident $alternative:ident $name:literal $statement:literal;)*) => {
        /// A reading of a fact other than its default.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Alternative { $(#[doc = $statement] $alternative),* }

        const ROWS: &[(Alternative, Fact, &str, &str)] =
            &[$((Alternative::$alternative, Fact::$fact, $name, $statement)),*];
    };
}

alternatives! {
    WmmaScale16 Scale16Absent "absent" "A0 lacks the 16x16x128 WMMA with one scale per 16 K";
    BarrierIsfirst IsfirstBarred "every-id" "A0 lacks s_barrier_signal_isfirst on every id";
    BarrierIsfirst IsfirstClusterUndefined "illegal-on-b0" "neither stepping has s_barrier_signal_isfirst on id -3";
    AddtidM0 AddtidWraps20 "wrap-20" "M0 + 4*lane wraps at 20 bits; A0 adds only M0[15:0]";
    AddtidM0 AddtidWraps16 "wrap-16" "M0 + 4*lane wraps at 20 bits on B0 and at 16 on A0";
    WmmaIntGap SparseGap8 "sparse-8" "on A0 an IU8 WMMA needs 8 slots before an overlapping VALU, sparse or dense, and 9 before a dependent matrix op";
    WmmaIntGap SparseGap4 "sparse-4" "on A0 a dense IU8 WMMA needs 8 slots before an overlapping VALU and a sparse one 4; one more before a dependent matrix op";
    WmmaIntGap OnlyNopsCount "only-v-nop" "only v_nop fills the 8 or 9 slots after a dense IU8 WMMA on A0, or the 5 after a sparse one";
    WmmaFloatGap FloatGapComgrB0 "comgr-b0" "a float WMMA needs 4 slots before an overlapping VALU, 5 before a dependent matrix op";
    WmmaFloatGap FloatGapLlc "llc" "a float WMMA needs 4 slots before an overlapping VALU, or 8 for f8f6f4 on 8-bit data; one more before a dependent matrix op";
    E5m3Negative NegativeIsZero "zero" "packing a negative value to E5M3 gives 0";
    E5m3Overflow AlwaysSaturates "saturate" "E5M3 overflow and infinity give 0xfe in every MODE; NaN gives 0xff";
    E5m3Nan QuietNan "quiet" "E5M3 0xff unpacks to 0x7fc00000";
    E5m3Nan AnyNan "any" "E5M3 0xff unpacks to an unknown NaN";
    E5m3Stochastic ShiftThenAdd "shift-first" "stochastic rounding shifts a subnormal result into place before it adds the seed, as gfx1201 does";
    E5m3Stochastic DropCarry "drop-carry" "stochastic rounding adds the seed to the fraction, drops the carry and rounds to nearest even, as the guide's pseudo-code does";
    Ds2Collisions Data0Stays "data0-stays" "a two-address store with equal offsets writes only data 0";
    Ds2Collisions LaneByLane "lane-by-lane" "each lane does both accesses of a two-address instruction before the next lane";
    Ds2Collisions SecondSeesFirst "in-order" "the second half of an exchange with equal offsets returns data 0";
    Ds2Collisions AnyOrder "any-order" "the result of colliding accesses in a two-address store or exchange is unknown";
    LdsAddress NoWrap "no-wrap" "an LDS address sum past 32 bits is out of range";
    LdsAddress Aligned "aligned" "the low bits of an LDS address are cleared to the size of the access";
    LdsAddress Allocation64K "64k" "only 64 KiB of LDS are allocated";
    SetregBanks NamedFieldOnly "named-field" "s_setreg of MODE writes only the field that it names";
    SetregBanks LiteralLoadsBanks "literal-only" "only s_setreg_imm32_b32 of MODE also loads the VGPR banks";
    WmmaOverlap OverlapUndefined "undefined" "a WMMA whose D overlaps A, B, a scale or part of C has an unknown result";
    WmmaSharedArithmetic RunsOf8 "runs-of-8" "WMMA opcodes share their arithmetic, but the FP8/BF8 ones lay K out in runs of 8, not 16";
    WmmaSharedArithmetic PerOpcode "per-opcode" "each WMMA opcode has arithmetic of its own";
    WmmaAccumulation Stepwise "stepwise" "a WMMA adds products in order of K and rounds to f32 each time; a scaled one sums each block apart, as rocjitsu's emulator does";
    WmmaF16Result NarrowsEachPass "each-pass" "an f16 WMMA narrows its accumulator after every 64 of K";
    WmmaF16Result KeepsInfinity "keep-infinity" "an f16 WMMA narrows once, and FP16_OVFL leaves a true infinity alone";
    WmmaIntOverflow ClampIgnored "clamp-ignored" "an integer WMMA saturates only under FP16_OVFL";
    Selector231 Selector231Undefined "undefined" "src_flat_scratch_base_hi as a 32-bit source has an unknown value";
    Multicast MaskObservable "observable" "a multicast mask is an effect that must be kept";
    PkF16Denormals PkKeepsDenormals "keep" "v_cvt_pk_f16_f32 produces denormals in every MODE";
    SchedulingMode AnyMode "any" "a fragment may start in scheduling mode 2";
    InFlight UnknownInFlight "unknown" "earlier memory instructions may be pending where a fragment starts";
    Policy HardwareOnly "hardware" "rules that native A0 compilers do not keep are dropped";

    // Each keeps its place, which users can see as its discriminant, so new ones come last.
    PrivateSize PrivateFromDescriptor "descriptor" "the runtime sizes a dispatch's private memory from the kernel descriptor";
    WaitEndsGap OnlySlotsEndGap "no" "a WMMA needs its slots even after a wait for va_vdst(0)";
    OmodUnderflow UnderflowIsPositive "positive" "a result that div:2 makes too small for a normal number becomes +0";
}

const _: () = assert!(ROWS.len() <= 64, "`Model` holds one bit for each");

impl Alternative {
    pub fn all() -> impl Iterator<Item = Alternative> {
        ROWS.iter().map(|row| row.0)
    }

    pub fn fact(self) -> Fact {
        ROWS[self as usize].1
    }

    pub fn name(self) -> &'static str {
        ROWS[self as usize].2
    }

    pub fn statement(self) -> &'static str {
        ROWS[self as usize].3
    }
}
