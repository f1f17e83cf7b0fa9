//! Every known B0/A0 difference, stream rule and disputed behaviour, with its evidence.

use super::Alternative;

/// What kind of statement a fact is, and so what breaking it means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Class {
    /// A form that A0 lacks.
    Absent,
    /// A form whose result differs on A0.
    Value,
    /// A form that A0 runs only in some states.
    State,
    /// A rule on the instruction stream that binds A0 whatever the B0 code does.
    Hazard,
    /// A rule on the instruction stream of both steppings.
    SharedHazard,
    /// Behaviour that a proof assumes on both steppings.
    Assumption,
    /// Known, but never a finding.
    Note,
    /// Something that a proof assumes of the program, and not of the chip.
    Premise,
}

/// How well a fact is established. None was measured on a gfx1250 by this project.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Evidence {
    /// By the ISA guide, LLVM or a translator's maintainers.
    Stated,
    Inferred,
    /// Sources contradict each other.
    Disputed,
    Unknown,
}

struct Row {
    fact: Fact,
    name: &'static str,
    class: Class,
    evidence: Evidence,
    source: &'static str,
    statement: &'static str,
}

macro_rules! facts {
    ($($fact:ident $name:literal $class:ident $evidence:ident $source:literal $statement:literal;)*) => {
        /// One thing known or assumed about the steppings.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Fact { $(#[doc = $statement] $fact),* }

        const ROWS: &[Row] = &[$(Row {
            fact: Fact::$fact, name: $name, class: Class::$class, evidence: Evidence::$evidence,
            source: $source, statement: $statement,
        }),*];
    };
}

facts! {
    WmmaK128 "wmma-k128" Absent Stated "rocjitsu, comgr, LLVM gfx1250-strict"
        "A0 lacks the K=128 FP8/BF8 WMMA opcodes";
    WmmaM32 "wmma-m32" Absent Stated "rocjitsu, llvm/llvm-project#222434"
        "A0 lacks the 32x16x128 FP4 WMMA, scaled or not";
    WmmaScale16 "wmma-scale16" Absent Disputed "ROCm/rocm-systems#9438, ROCm/llvm-project#2365"
        "A0 has the 16x16x128 WMMA with one scale per 16 K";
    WmmaBare "wmma-bare" Absent Stated "rocjitsu"
        "A0 cannot resume an f8f6f4 WMMA without a scale prefix after a trap";
    CvtBlock16 "cvt-block16" Absent Stated "LLVM gfx1250-strict, llvm/llvm-project#222597"
        "A0 lacks the block-16 scale_sel values of v_cvt_scale_pk8 and v_cvt_scale_pk16";
    Fsb64 "fsb-64" Absent Stated "ROCm/rocm-systems#9405"
        "A0 reads the flat scratch base as 64 bits only in the scalar ALU and only through _lo";
    BarrierIsfirst "barrier-isfirst" Absent Disputed "ROCm/rocm-systems#9412, comgr"
        "A0 lacks s_barrier_signal_isfirst on the cluster barrier, id -3, only; whether a wave is first is a free input";
    AddPc "add-pc" Absent Stated "ROCm/llvm-project#3324, #3328"
        "s_add_pc_i64 can page-fault on A0";

    E5m3 "e5m3" Value Stated "comgr, LLVM gfx1250-strict"
        "clamp selects E5M3 in FP8 conversions on B0; A0 ignores it and converts E4M3";
    AddtidM0 "addtid-m0" Value Stated "ISA guide 15.15, comgr"
        "addtid accesses add M0[19:0] on B0 but only M0[15:0] on A0; the sum does not wrap";
    BarrierState "barrier-state" Value Inferred "ROCm/rocm-systems#9415"
        "s_get_barrier_state omits a count field on A0 for ids -1 and -2";
    Ds2Align "ds2-align" State Stated "ROCm/llvm-project#2281, LLVM gfx1250-strict"
        "two-address DS accesses corrupt LDS on A0 unless aligned to their element size";
    ClusterMask "cluster-mask" State Stated "ROCm/llvm-project#3312"
        "a cluster load on A0 needs M0[15:0] = 0";
    TensorMask "tensor-mask" State Stated "rocjitsu, comgr"
        "a tensor load hangs A0 unless bits 15:0 of its second descriptor group are 0";

    WmmaIntGap "wmma-int-gap" Hazard Disputed "LLVM 24, rocjitsu, comgr"
        "on A0 a dense IU8 WMMA needs 8 slots before an overlapping VALU and 9 before a dependent matrix op; a sparse one needs 4 and 5, and by policy 5 for both";
    WmmaDone "wmma-done" Hazard Inferred "rocjitsu"
        "on A0 the result of an FP8, BF8, FP6 or FP4 WMMA needs a wait for va_vdst(0) before it is read";
    SetregLead "setreg-lead" Hazard Stated "ROCm/rocm-systems#10208"
        "on A0 two v_nop must directly precede an s_setreg of MODE";
    Clause "clause" Hazard Unknown "rocjitsu, ROCm/llvm-project#2222"
        "translated code must not hold s_clause";
    MonitorSleep "monitor-sleep" Hazard Stated "rocjitsu, ROCm/rocm-systems#9413"
        "an endless s_monitor_sleep is unsafe on A0, and no fix is known";
    Sethalt "sethalt" Hazard Inferred "comgr"
        "on A0 a halt can part a scale prefix from its WMMA, so code with scaled WMMA must not hold s_sethalt";

    WmmaFloatGap "wmma-float-gap" SharedHazard Stated "LLVM 24, ROCm/llvm-project#2915, #3197, llvm/llvm-project#222932"
        "a float WMMA needs slots before a VALU touches D or overwrites A, B or C, and one more before a dependent matrix op: 4, but 8 on A0 for f8f6f4 on 8-bit data, 1 on B0 for K=64 FP8 and for FP4 by FP4, 2 if sparse, and 0 for f32 data";
    MsbAfterSetreg "msb-after-setreg" SharedHazard Stated "ISA guide 5.7.2, llvm/llvm-project#184904"
        "s_set_vgpr_msb directly after an s_setreg of MODE may be lost";
    MsbXcnt "msb-xcnt" SharedHazard Stated "rocjitsu"
        "a bank change needs s_wait_xcnt 0 after a vector memory access, which may be replayed";
    SourceXcnt "source-xcnt" SharedHazard Stated "LLVM 24, llvm/llvm-project#145566, #188527, #198823"
        "a memory access may be replayed until XCNT drains, so its registers, EXEC and M0 must stay intact, unless the code has cleared MODE's replay bit";
    LoadPending "load-pending" SharedHazard Stated "ISA guide 5.7.1, LLVM 24"
        "the destination of a load may not be touched, even by another load, until a wait covers the load";
    WaitStrength "wait-strength" SharedHazard Stated "ISA guide 5.7.1, ROCm/llvm-project#2945"
        "what B0 has completed at an event, or a later wait would complete, A0 must too";
    TransGap "trans-gap" SharedHazard Stated "ISA guide 5.7.2, LLVM 24"
        "a transcendental needs one slot before a VALU of another kind reads its result or overwrites its sources";
    FsbAlias "fsb-alias" SharedHazard Stated "LLVM 24, rocjitsu"
        "reading the flat scratch base after a write to s102 or s103 needs a wait for sa_sdst(0) and va_sdst(0)";
    PermPk16 "perm-pk16" SharedHazard Stated "LLVM 24, llvm/llvm-project#214406"
        "v_perm_pk16 must be followed at once by v_nop or another VALU that issues in one cycle";
    EntryVmem "entry-vmem" SharedHazard Stated "llvm/llvm-project#208467"
        "a kernel's first vector memory access must not be in a clause";
    VaVdst "va-vdst" SharedHazard Stated "LLVM 24"
        "in scheduling mode 2 a memory instruction needs a wait for va_vdst before it touches a VALU's result or overwrites a VALU's source";
    VmVsrc "vm-vsrc" SharedHazard Stated "LLVM 24"
        "in scheduling mode 2 a VGPR that a memory instruction reads needs a wait for vm_vsrc before it is overwritten";

    E5m3Negative "e5m3-negative" Assumption Disputed "rocjitsu and its test corpus, against comgr"
        "packing a negative value to E5M3 converts its magnitude";
    E5m3Overflow "e5m3-overflow" Assumption Disputed "rocjitsu and its test corpus, against comgr"
        "E5M3 overflow and infinity give 0xff, or 0xfe under FP16_OVFL; NaN gives 0xff";
    E5m3Nan "e5m3-nan" Assumption Disputed "rocjitsu, comgr"
        "E5M3 0xff unpacks to 0x7fa3d000; every other code is exact in every MODE";
    E5m3Stochastic "e5m3-stochastic" Assumption Disputed "rocjitsu and its test corpus"
        "stochastic rounding adds the top seed bits below the kept bits and truncates; under half the least subnormal it gives 0";
    Ds2Collisions "ds2-collisions" Assumption Disputed "ISA guide 15.15"
        "a two-address access does access 0 in all lanes, then access 1; an exchange with equal offsets returns the old value twice; the highest lane writes last";
    LdsAddress "lds-address" Assumption Unknown "ISA guide 3.3.4"
        "LDS address sums wrap at 32 bits, any alignment works, and all 320 KiB are allocated";
    SetregBanks "setreg-banks" Assumption Disputed "llvm/llvm-project#174681, #187578, against the ISA guide"
        "any s_setreg of MODE also loads the VGPR banks from bits 19:12 of its unshifted source";
    WmmaOverlap "wmma-overlap" Assumption Unknown "rocjitsu's emulator"
        "a WMMA reads all its inputs before it writes D, so D may overlap them";
    WmmaSharedArithmetic "wmma-shared-arithmetic" Assumption Inferred "ROCm/rocm-systems#9438"
        "all WMMA opcodes share one function per output element, whatever its order and rounding; no scale, inline 0 and E8M0 0x7f are the same";
    WmmaAccumulation "wmma-accumulation" Assumption Unknown "chosen for witnesses"
        "a WMMA sums C and all scaled products exactly and rounds once to f32";
    WmmaF16Result "wmma-f16-result" Assumption Stated "ROCm/rocm-systems#9792"
        "an f16 WMMA narrows its f32 result once, to nearest even; FP16_OVFL saturates even infinities; the NaN payload is unknown";
    WmmaIntOverflow "wmma-int-overflow" Assumption Disputed "ISA guide 7.12 and rocjitsu's test corpus, against 7.2.3.1"
        "an integer WMMA saturates under clamp or FP16_OVFL, and wraps otherwise";
    Selector231 "selector-231" Assumption Disputed "llvm/llvm-project#170373, against ISA guide 6.10"
        "src_flat_scratch_base_hi as a 32-bit source is the high half of the base";
    Multicast "multicast" Assumption Inferred "ISA guide 10.7"
        "the data that a wave receives does not depend on the multicast mask";
    PkF16Denormals "pk-f16-denormals" Assumption Unknown "ISA guide 15.14"
        "v_cvt_pk_f16_f32 obeys the f16 output denormal mode, as v_cvt_f16_f32 does";
    ValuNan "valu-nan" Assumption Inferred "rocjitsu's emulator, reports from gfx1201"
        "float ops return their first NaN operand quieted, or 0xffc00000 if invalid; floor and nearest conversions saturate a NaN by its sign";
    NarrowDenormals "narrow-denormals" Assumption Inferred "ISA guide 7.7, LLVM"
        "conversions of bf16, and between f16 and the 8-bit formats, keep denormals in every MODE; v_fma_mix and v_pack_b32_f16 flush an f16 as v_cvt_f32_f16 and v_cvt_f16_f32 do";
    CvtScale "cvt-scale" Assumption Disputed "ISA guide 7.6.3 and MLIR, against the guide's pseudo-code"
        "v_cvt_scale_pk takes its scale from the lane and byte in tables 36 and 37, and what an inactive lane of a VGPR supplies depends on that byte alone; scaled conversions keep 4- to 8-bit denormals in every MODE";
    Approximations "approximations" Assumption Inferred "no source reports a difference"
        "each transcendental, division step and result that the guide leaves open is the same unknown function of its operands and MODE on both steppings";
    SchedulingMode "scheduling-mode" Assumption Inferred "LLVM"
        "hardware resolves register dependencies unless the code itself selects scheduling mode 2";
    InFlight "in-flight" Assumption Unknown "chosen for fragments"
        "a fragment starts with no load, WMMA or other hazard pending";

    ScaleSrc2 "scale-src2" Note Stated "ISA guide 14.3.7, comgr"
        "a scale prefix whose unused SRC2 is not 0x100 only stalls the scalar ALU";
    TensorB0 "tensor-b0" Note Stated "ROCm/llvm-project#3312"
        "comgr can clear the tensor mask on B0 too, outside a cluster";
    Policy "policy" Note Stated "native gfx1250-strict compiler output"
        "rules that translators keep but native A0 compilers do not are enforced";

    // Each fact keeps its place, which users can see as its discriminant, so new ones come last.
    PrivateSize "private-size" Note Inferred "ROCclr's source"
        "the runtime sizes a dispatch's private memory from the metadata note, not from the descriptor";
    TransferXcnt "transfer-xcnt" SharedHazard Inferred "ROCm/rocm-libraries#10104"
        "where MODE's replay bit may be set, an async or tensor transfer may be replayed until XCNT drains, so its registers must stay intact";
    AtomicXcnt "atomic-xcnt" SharedHazard Stated "LLVM 24's memory legaliser"
        "an atomic or volatile access needs XCNT drained before it, or a replay of an earlier access may repeat it";
    SleepXcnt "sleep-xcnt" SharedHazard Stated "ISA guide, table 15"
        "an endless sleep needs s_wait_xcnt 0 before it";
    SmemGroup "smem-group" SharedHazard Stated "LLVM 24"
        "consecutive scalar loads are replayed together, so none may write a register that any of them reads";
    GetregIdle "getreg-idle" SharedHazard Stated "ISA guide 5.7.2, llvm/llvm-project#153848"
        "s_getreg of the status, exception flags or scratch base needs s_wait_alu 0 before it, and an access to the XNACK registers s_wait_idle";
    AsyncArrive "async-arrive" SharedHazard Stated "LLVM 24"
        "ds_atomic_async_barrier_arrive_b64 needs a wait for vm_vsrc(0) before it and after it";
    TensorCount "tensor-count" SharedHazard Stated "llvm/llvm-project#214885"
        "a wait for a tensor count of at most 10 must lie between two tensor transfers";
    TensorSdst "tensor-sdst" SharedHazard Stated "rocjitsu, ROCm/rocm-libraries#9696"
        "a tensor transfer needs a wait for sa_sdst(0) after a scalar write to its descriptor, and so does putting a multicast mask back";
    EntryPrologue "entry-prologue" SharedHazard Stated "llvm-mc 24, llvm/llvm-project#208467"
        "a kernel must run v_nop and global_prefetch_b8 before any other vector instruction";
    FsbHiB64 "fsb-hi-b64" SharedHazard Stated "llvm/llvm-project#170373"
        "src_flat_scratch_base_hi may not be a 32-bit source of a 64-bit scalar instruction";
    Vopd3F64 "vopd3-f64" SharedHazard Stated "llvm/llvm-project#224741"
        "beside a 64-bit X half, the Y half of a VOPD3 may not read the wave's last VGPR";
    CmpxPermlane "cmpx-permlane" SharedHazard Stated "ISA guide 7.2.7, LLVM 24"
        "a VALU other than v_nop must lie between a compare that writes EXEC and v_permlane";
    WmmaReuse "wmma-reuse" SharedHazard Stated "ISA guide 7.12"
        "a reuse hint holds only beside the matrix instructions that it was set for";
    WaitEndsGap "wait-ends-gap" Assumption Inferred "rocjitsu; LLVM pads all the same"
        "a wait for va_vdst(0) completes every WMMA, so no slots are needed after it";
    Ds2Aligned "ds2-aligned" Premise Inferred "LLVM gfx1250-strict"
        "under policy=hardware, a two-address DS access is aligned unless its address shows that it is not";
    NoReplay "no-replay" Premise Inferred "ISA guide 15.5, on s_wait_xcnt"
        "a kernel whose B0 code overwrites the registers of a transfer before XCNT drains runs without XNACK replay";
    OpaqueAddresses "opaque-addresses" Premise Inferred "chosen for objects"
        "the program does not depend on where code and data lie: an address that it loads, or one into data, is only compared, called, or offset within its section, and the entries of a jump table are read only to jump";
    IndirectTargets "indirect-targets" Premise Inferred "chosen for objects"
        "a transfer to a value of unknown origin reaches code whose address the object takes; only if it takes none may that be any exported function, or code outside the object";
    CallingConvention "calling-convention" Premise Inferred "LLVM's AMDGPU calling convention"
        "what a function saves in private memory comes back intact, and a function that is called through a pointer, or that calls from outside, keeps the calling convention";
    NoRunOff "no-run-off" Premise Inferred "compilers end a path that cannot be taken with nothing"
        "B0 never takes a path that runs off the end of its code, so a kernel that has no other end is never launched";
    NoAbortCall "no-abort-call" Premise Inferred "the C++ ABI's fillers for vtable slots"
        "nothing calls an exported function that does nothing but abort, unless the object itself takes its address";
    BufferType "buffer-type" Premise Inferred "chosen for objects"
        "the resource of a buffer load has the type of a buffer, so the load writes its destination";
    AbortEnds "abort-ends" Premise Inferred "LLVM's trap handler ABI"
        "a trap handler is present, and does not resume a wave after s_trap 2";
    OmodUnderflow "omod-underflow" Assumption Inferred "ISA guide 7.2.3.1"
        "a negative result that div:2 makes too small for a normal number becomes -0";
    PlainAccesses "plain-accesses" Assumption Unknown "ISA guide 3.3.3 and its pseudo-code"
        "a global access needs no alignment, and where lanes of one store write the same byte the highest lane's stays";
    WmmaExec "wmma-exec" Premise Inferred "ISA guide 7.12"
        "EXEC is full wherever B0 runs a WMMA";
    ScalarCache "scalar-cache" Premise Inferred "compilers use scalar loads only for memory that the kernel leaves alone"
        "code without s_dcache_inv does not read, with a scalar load, a result that --allow lets differ";
    InheritedHarmless "inherited-harmless" Premise Inferred "B0 is taken to work, although it breaks a rule"
        "where B0 itself touches a register too soon, the values are those that it would get by waiting";
}

const _: () = assert!(ROWS.len() <= 128, "`Facts` holds one bit for each");

impl Fact {
    pub fn all() -> impl Iterator<Item = Fact> {
        ROWS.iter().map(|row| row.fact)
    }

    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn class(self) -> Class {
        self.row().class
    }

    pub fn evidence(self) -> Evidence {
        self.row().evidence
    }

    pub fn source(self) -> &'static str {
        self.row().source
    }

    /// The default reading.
    pub fn statement(self) -> &'static str {
        self.row().statement
    }

    /// Whether translators keep this rule although native A0 compilers do not.
    pub fn is_policy(self) -> bool {
        use Fact::*;
        matches!(
            self,
            Fsb64
                | WmmaDone
                | SetregLead
                | Clause
                | MonitorSleep
                | Sethalt
                | MsbXcnt
                | TransferXcnt
                | TensorSdst
        )
    }

    pub fn alternatives(self) -> impl Iterator<Item = Alternative> {
        Alternative::all().filter(move |alternative| alternative.fact() == self)
    }
}
