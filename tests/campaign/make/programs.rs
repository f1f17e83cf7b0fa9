//! Random programs. Each is right on both steppings, and has one result under every timing.
//!
//! | Registers | Hold |
//! |---|---|
//! | v0-v3, s0-s3, VCC, SCC, M0 | The values that random instructions work on |
//! | v32, v33 | A value or an address, from one instruction to the next |
//! | v34, v35, s40-s44 | Addresses and masks, for a few instructions |
//! | v36-v39, s46, s47 | Nothing, so that a change may take them |
//! | s29, s30-s32, v41 | The depth of a recursion, the return address, the stack, and saved lanes |
//! | v44, v45 | The offset of a lane's own 64 bytes, and of those of its twin in the other wave |
//! | s64-s71 | The buffer, its scalars, and a resource for it |

use super::flight::Flight;
use super::instructions::{ACCESS_POOL, ARITHMETIC_POOL, EXEC};
use crate::Random;
use crate::program::buffer::{ADDRESS, MAILBOX, RESULTS, SCALARS};
use crate::program::{
    BRANCHES, KERNEL, Label, Line, Program, Routine, SLOTS, Symbol, SymbolKind, Uses, jump, lines,
    parse,
};
use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rjcheck_semantics::isa::{Instruction, Segment};

/// Selects multi-group replay, as LLVM 24 does, and loads the address of the buffer.
pub const ENTRY: &str = "v_nop\nv_nop\ns_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1
    s_load_b64 s[64:65], s[0:1], 0\ns_wait_kmcnt 0";

/// Gives the registers of the table above their first values, with all lanes on. s4 gets a mask.
pub fn setup() -> String {
    format!(
        "s_add_nc_u64 s[66:67], s[64:65], {SCALARS}\ns_mov_b64 s[68:69], s[64:65]\ns_mov_b64 s[70:71], 0x200
        v_lshlrev_b32 v44, 6, v0\nv_xor_b32 v45, 0x800, v44\ns_mov_b32 s32, 32
        s_load_b256 s[0:7], s[66:67], 32\nglobal_load_b128 v[0:3], v44, s[64:65] offset:48\ns_wait_idle
        ds_store_b128 v44, v[0:3]\nscratch_store_b128 off, v[0:3], off\ns_wait_idle
        s_and_b32 m0, s5, 3\nv_cmp_lt_i32 vcc_lo, v0, v1\ns_cmp_lt_i32 s0, s1"
    )
}

/// Holds loop counts and saved masks. Each is used once, so that no callee overwrites one.
const KEPT_SGPRS: [u8; 24] = [
    56, 57, 58, 59, 60, 61, 62, 63, 72, 73, 74, 75, 76, 77, 78, 79, 88, 89, 90, 91, 92, 93, 94, 95,
];

#[derive(Clone, Copy)]
struct Function {
    entry: Label,
    /// The offset of its pointer in the slots.
    slot: Option<usize>,
}

struct Maker<'a> {
    random: &'a mut Random,
    program: Program,
    code: Vec<Line>,
    flight: Flight,
    depth: usize,
    kept: &'static [u8],
    /// Those that are finished, and so may be called.
    functions: Vec<Function>,
    in_kernel: bool,
    /// Whether the code may depend on its place, which that of a pair may not.
    is_linked: bool,
    has_banks: bool,
    has_flag: bool,
}

/// Adds some code, or nothing if it does not fit here.
type Motif = fn(&mut Maker) -> Option<()>;

const MOTIFS: &[(u32, Motif)] = &[
    (16, |it| it.arithmetic()),
    (16, |it| it.accesses()),
    (5, |it| it.temporary()),
    (2, |it| it.machine_state()),
    (3, |it| it.skip()),
    (3, |it| it.diverge()),
    (2, |it| it.repeat()),
    (1, |it| it.switch_banks()),
    (5, |it| it.publish()),
    (1, |it| it.raise_flag()),
    (12, |it| it.call()),
    (4, |it| it.take_address()),
    (4, |it| it.look_up()),
    (2, |it| it.switch()),
];

impl Maker<'_> {
    fn op(&mut self, op: Instruction) {
        self.code.extend(lines(&self.flight.issue(&op)));
        self.code.push(Line::Op(op));
        if op.is_any_transcendental() {
            self.text("v_nop");
        }
    }

    fn text(&mut self, text: &str) {
        parse(text).into_iter().for_each(|op| self.op(op));
    }

    fn drain(&mut self) {
        self.code.extend(lines(&self.flight.drain()));
    }

    fn jump(&mut self, instruction: &str, to: Label) {
        let line = jump(instruction, to);
        if let Line::Jump(op, _) = line {
            self.code.extend(lines(&self.flight.issue(&op)));
        }
        self.code.push(line);
    }

    /// Into s[40:41].
    fn address(&mut self, of: Label) {
        self.code.extend(lines(&self.flight.issue(&parse("s_get_pc_i64 s[40:41]")[0])));
        self.code.push(Line::Address { pair: 40, of, skew: 0 });
    }

    fn numbers(&mut self) -> [u32; 3] {
        [(); 3].map(|()| self.random.random_range(0..4))
    }

    /// A register that lasts through a nested block, if there may be one.
    fn nest(&mut self) -> Option<u8> {
        self.kept.split_off_first().copied().filter(|_| self.depth < 2)
    }

    fn block(&mut self) {
        self.depth += 1;
        for _ in 0..self.random.random_range(1..if self.depth == 1 { 5 } else { 3 }) {
            while MOTIFS.choose_weighted(self.random, |it| it.0).unwrap().1(self).is_none() {}
        }
        self.depth -= 1;
    }

    /// A function leaves EXEC alone, since its caller's inactive lanes must stay as they are.
    fn arithmetic(&mut self) -> Option<()> {
        for _ in 0..self.random.random_range(1..3) {
            let op = ARITHMETIC_POOL.draw(self.random);
            if self.in_kernel || !Uses::of(&op).written.contains(&EXEC) {
                self.op(op);
            }
        }
        Some(())
    }

    fn accesses(&mut self) -> Option<()> {
        for _ in 0..self.random.random_range(1..4) {
            let op = ACCESS_POOL.draw(self.random);
            // `pair` works long on these, and seldom decides.
            let is_open = matches!(op.memory()?.segment, Segment::Flat | Segment::Buffer);
            let is_wanted = !is_open || self.is_linked || self.random.random_ratio(1, 8);
            if is_wanted && !Uses::of(&op).written.contains(&EXEC) {
                self.op(op);
            }
        }
        Some(())
    }

    fn temporary(&mut self) -> Option<()> {
        let [a, b, c] = self.numbers();
        let form = self.random.random_range(0..3);
        self.text(&match form {
            0 => format!("v_xor_b32 v32, v{a}, v{b}\nv_add_nc_u32 v{c}, s{a}, v32"),
            1 => format!("v_add_nc_u32 v33, {}, v44\nglobal_load_b32 v{b}, v33, s[64:65]", 4 * a),
            _ => {
                format!("v_not_b32 v32, v{a}\nglobal_store_b32 v44, v32, s[64:65] offset:{}", 4 * b)
            }
        });
        Some(())
    }

    /// Instructions whose operands do not say all that they touch.
    fn machine_state(&mut self) -> Option<()> {
        let [a, b, c] = self.numbers();
        self.drain();
        // `pair` follows only a constant M0.
        let index = if self.is_linked { format!("s{a}") } else { a.to_string() };
        let form = self.random.random_range(0..5);
        self.text(&match form {
            0 => format!("s_denorm_mode {}\ns_round_mode {c}", 4 * a + b),
            1 => format!("s_getreg_b32 s{a}, hwreg(HW_REG_WAVE_MODE, 0, 8)"),
            2 => format!("s_and_b32 m0, {index}, 1\nv_movreld_b32 v{}, v{c}", b & 2),
            3 => format!("s_and_b32 m0, {index}, 1\nv_movrels_b32 v{c}, v{}", b & 2),
            _ => format!(
                "s_wait_storecnt_dscnt 0\nglobal_load_async_to_lds_b32 v44, v44, s[64:65] offset:{}
                s_wait_asynccnt 0\nds_load_b32 v{b}, v44 offset:{0}",
                4 * a
            ),
        });
        Some(())
    }

    fn skip_by(&mut self, branch: &str) {
        let end = self.program.label();
        self.jump(branch, end);
        let skipped = self.flight.clone();
        self.block();
        self.flight.join(skipped);
        self.code.push(Line::Label(end));
    }

    fn skip(&mut self) -> Option<()> {
        self.nest()?;
        let branch = BRANCHES.choose(self.random)?;
        self.skip_by(branch);
        Some(())
    }

    fn diverge(&mut self) -> Option<()> {
        let (kept, [a, b, _]) = (self.nest()?, self.numbers());
        self.text(&format!("v_cmp_gt_i32 vcc_lo, v{a}, v{b}\ns_and_saveexec_b32 s{kept}, vcc_lo"));
        self.skip_by("s_cbranch_execz");
        self.text(&format!("s_or_b32 exec_lo, exec_lo, s{kept}"));
        Some(())
    }

    fn repeat(&mut self) -> Option<()> {
        let (kept, start) = (self.nest()?, self.program.label());
        self.text(&format!("s_mov_b32 s{kept}, 1"));
        self.code.push(Line::Label(start));
        self.block();
        self.drain();
        self.text(&format!("s_sub_co_u32 s{kept}, s{kept}, 1"));
        self.jump("s_cbranch_scc0", start);
        Some(())
    }

    fn switch_banks(&mut self) -> Option<()> {
        (self.has_banks && self.in_kernel).then_some(())?;
        for _ in 0..2 {
            self.drain();
            let banks = self.random.random::<u8>() & 0x55;
            self.text(&format!("s_set_vgpr_msb {banks}"));
            self.arithmetic();
        }
        self.drain();
        self.text("s_set_vgpr_msb 0");
        Some(())
    }

    /// Both waves must come here, and only once.
    fn meet(&mut self) -> Option<()> {
        (self.in_kernel && self.depth == 1).then(|| self.program.work_items = 64)
    }

    /// Two accesses and a barrier, at which only the first has to be complete. The other wave then
    /// reads what the first wrote, or overwrites what it read.
    fn publish(&mut self) -> Option<()> {
        self.meet()?;
        let ([a, b, c], is_lds) = (self.numbers(), self.random.random());
        let store = |address, data, offset| match is_lds {
            true => format!("ds_store_b32 v{address}, v{data} offset:{offset}\n"),
            false => format!("global_store_b32 v{address}, v{data}, s[64:65] offset:{offset}\n"),
        };
        let load = |address, data, offset| match is_lds {
            true => format!("ds_load_b32 v{data}, v{address} offset:{offset}\n"),
            false => format!("global_load_b32 v{data}, v{address}, s[64:65] offset:{offset}\n"),
        };
        let [stores, loads] = if is_lds { ["dscnt"; 2] } else { ["storecnt", "loadcnt"] };
        let (first, second, counter, other) = match self.random.random() {
            true => (store(44, a, 32), store(44, b, 36), stores, load(45, c, 32)),
            false => (load(44, a, 32), load(44, a ^ 1, 36), loads, store(45, a ^ 2, 32)),
        };
        const BARRIER: &str = "s_barrier_signal -1\ns_barrier_wait -1\n";
        self.text(&format!("{first}{second}s_wait_{counter} 1\n{BARRIER}{other}"));
        self.text(&format!("s_wait_{stores} 0\ns_wait_{loads} 0\n{BARRIER}"));
        Some(())
    }

    /// Each wave stores a value and then raises a flag, on which the other spins.
    fn raise_flag(&mut self) -> Option<()> {
        (self.is_linked && !self.has_flag).then_some(())?;
        self.meet()?;
        self.has_flag = true;
        let ([a, b, _], spin) = (self.numbers(), self.program.label());
        self.text(&format!(
            "s_mov_b32 exec_lo, 1\nv_or_b32 v34, 1, v{a}\nglobal_store_b32 v44, v{b}, s[64:65] offset:40
            s_wait_storecnt 0\nds_storexchg_rtn_b32 v35, v44, v34 offset:40"
        ));
        self.drain();
        self.code.push(Line::Label(spin));
        self.text("ds_load_b32 v35, v45 offset:40\nv_cmp_eq_u32 vcc_lo, 0, v35");
        self.jump("s_cbranch_vccnz", spin);
        self.text(&format!(
            "global_load_b32 v{a}, v45, s[64:65] offset:40\nv_xor_b32 v{a}, v35, v{a}\ns_mov_b32 exec_lo, -1"
        ));
        Some(())
    }

    /// Into s[42:43].
    fn load_slot(&mut self, slot: usize) {
        self.address(SLOTS);
        self.text(&format!("s_load_b64 s[42:43], s[40:41], {slot}"));
    }

    /// Loads stay in flight, since the callee waits for them.
    fn call_to(&mut self, function: Function) {
        match (self.random.random_range(0..4), function.slot) {
            (2.., Some(slot)) => {
                self.load_slot(slot);
                self.text("s_swap_pc_i64 s[30:31], s[42:43]");
            }
            (0 | 2, _) => self.jump("s_call_i64 s[30:31],", function.entry),
            _ => {
                self.address(function.entry);
                self.text("s_swap_pc_i64 s[30:31], s[40:41]");
            }
        }
        self.flight = Flight::default();
    }

    fn call(&mut self) -> Option<()> {
        let function = *self.functions.choose(self.random)?;
        self.text("s_mov_b32 s29, 1");
        self.call_to(function);
        Some(())
    }

    /// Compares the address of a function with a pointer, or hands it out.
    fn take_address(&mut self) -> Option<()> {
        let function = *self.functions.choose(self.random)?;
        let slot = self.functions.choose(self.random)?.slot.filter(|_| self.random.random());
        slot.into_iter().for_each(|slot| self.load_slot(slot));
        self.address(function.entry);
        let [a, ..] = self.numbers();
        self.text(&match slot {
            Some(_) => format!("s_cmp_eq_u64 s[40:41], s[42:43]\ns_cselect_b32 s{a}, 1, 2"),
            None => format!(
                "v_mov_b32 v34, s40\nv_mov_b32 v35, s41\nglobal_store_b64 v44, v[34:35], s[64:65] offset:{MAILBOX}"
            ),
        });
        Some(())
    }

    /// Reads a table of four words, which may end in one that looks like padding.
    fn look_up(&mut self) -> Option<()> {
        self.is_linked.then_some(())?;
        let (table, [a, b, _]) = (self.program.label(), self.numbers());
        let mut words: [u32; 4] = self.random.random();
        words[3] = *[words[3], 0, 0xbf80_0000, 0xbf9f_0000].choose(self.random)?;
        let Program { among_code, constants, .. } = &mut self.program;
        let section = if self.random.random() { among_code } else { constants };
        section.extend([Line::Label(table)].into_iter().chain(words.map(Line::Word)));
        self.address(table);
        let is_scalar = self.random.random_ratio(1, 3);
        self.text(&match is_scalar {
            true => format!("s_load_b32 s{a}, s[40:41], {}", 4 * b),
            false => {
                format!("v_and_b32 v34, 3, v{a}\nglobal_load_b32 v{b}, v34, s[40:41] scale_offset")
            }
        });
        // An address among the code that is left in a register may be that of a function.
        if self.random.random_ratio(7, 8) {
            self.text("s_mov_b64 s[40:41], 0");
        }
        Some(())
    }

    /// Jumps through a table of distances.
    fn switch(&mut self) -> Option<()> {
        self.is_linked.then_some(())?;
        self.nest()?;
        let ([table, base, end, arms @ ..], [a, b, c]) =
            ([(); 5].map(|()| self.program.label()), self.numbers());
        let cases = [0, 1, self.random.random_range(0..2)];
        self.program.constants.push(Line::Label(table));
        self.program.constants.extend(cases.map(|it| Line::Distance { from: base, to: arms[it] }));
        self.text(&format!(
            "s_and_b32 s43, s{a}, 3\ns_min_u32 s43, s43, 2\ns_lshl_b32 s43, s43, 2"
        ));
        self.address(table);
        self.text("s_load_b32 s42, s[40:41], s43");
        self.drain();
        self.code.push(Line::Pc { pair: 40, label: base });
        self.text(
            "s_ashr_i32 s43, s42, 31\ns_add_co_u32 s40, s40, s42\ns_add_co_ci_u32 s41, s41, s43
            s_set_pc_i64 s[40:41]",
        );
        let mut after = Flight::default();
        for arm in arms {
            self.code.push(Line::Label(arm));
            // The carry of an address must not reach the results.
            self.text(&format!("s_cmp_lt_u32 s{b}, s{c}"));
            self.block();
            self.jump("s_branch", end);
            after.join(std::mem::take(&mut self.flight));
        }
        self.flight = after;
        self.code.push(Line::Label(end));
        Some(())
    }

    /// A function that keeps the calling convention. Only the first may call itself.
    fn function(&mut self) {
        let entry = self.program.label();
        let slot = self.random.random_ratio(2, 5).then(|| {
            self.program.variables.push(Line::Pointer { to: entry, skew: 0 });
            8 * (self.program.variables.len() - 2)
        });
        if self.random.random_ratio(2, 5) {
            let name = format!("f{}", self.functions.len());
            self.program.symbols.push(Symbol {
                name,
                kind: SymbolKind::Function,
                at: entry,
                skew: 0,
            });
        }
        let is_recursive = self.functions.is_empty() && self.random.random_ratio(1, 4);
        let has_frame = is_recursive || !self.functions.is_empty();
        let in_all_lanes =
            |access| format!("s_or_saveexec_b32 s44, -1\n{access}\ns_mov_b32 exec_lo, s44");
        self.text("s_wait_loadcnt_dscnt 0\ns_wait_kmcnt 0");
        if has_frame {
            self.text(&in_all_lanes("scratch_store_b32 off, v41, s32"));
            self.text("s_add_co_i32 s32, s32, 16\nv_writelane_b32 v41, s30, 0\nv_writelane_b32 v41, s31, 1");
        }
        self.depth = 1;
        self.block();
        if is_recursive {
            let (end, skipped) = (self.program.label(), self.flight.clone());
            self.text("s_sub_co_u32 s29, s29, 1");
            self.jump("s_cbranch_scc1", end);
            self.call_to(Function { entry, slot });
            self.flight = skipped;
            self.code.push(Line::Label(end));
            self.arithmetic();
        }
        if has_frame {
            self.text(
                "v_readlane_b32 s30, v41, 0\nv_readlane_b32 s31, v41, 1\ns_sub_co_i32 s32, s32, 16",
            );
            self.text(&in_all_lanes("scratch_load_b32 v41, off, s32"));
        }
        self.drain();
        self.text("s_set_pc_i64 s[30:31]");
        let body = std::mem::take(&mut self.code);
        self.program.routines.push(Routine { entry, prologue: vec![], body, epilogue: vec![] });
        self.functions.push(Function { entry, slot });
    }

    /// Stores some of the state, and returns the names of the rest. With much of it dead, many
    /// mutants are right, and near misses are common.
    fn store_results(&mut self) -> Vec<String> {
        let mut dead = vec!["v32-v39".to_owned(), "s40-s47".to_owned()];
        let share = *[0.4, 0.9].choose(self.random).unwrap();
        let mut is_live = |maker: &mut Self, name: &str| {
            let is_live = maker.random.random_bool(share);
            dead.extend((!is_live).then(|| name.to_owned()));
            is_live
        };
        let store = |data: &str, offset: usize| {
            let offset = RESULTS + offset;
            format!("global_store_b{data}, s[64:65] offset:{offset}")
        };
        for (lane, name) in ["s0", "s1", "s2", "s3", "vcc_lo", "m0", "scc"].into_iter().enumerate()
        {
            if is_live(self, name) {
                let source = if name == "scc" { "src_scc" } else { name };
                self.text(&format!("v_writelane_b32 v46, {source}, {lane}"));
            }
        }
        self.text(
            "v_writelane_b32 v46, exec_lo, 7\ns_getreg_b32 s6, hwreg(HW_REG_WAVE_MODE, 0, 8)",
        );
        self.text("v_writelane_b32 v46, s6, 8\ns_mov_b32 exec_lo, -1");
        self.text(&store("32 v44, v46", 16));
        for number in 0..4 {
            if is_live(self, &format!("v{number}")) {
                self.text(&store(&format!("32 v44, v{number}"), 4 * number));
            }
        }
        self.text("ds_load_b128 v[48:51], v44\nds_load_b128 v[52:55], v44 offset:16");
        self.text(&[store("128 v44, v[48:51]", 32), store("128 v44, v[52:55]", 48)].join("\n"));
        if is_live(self, "scratch") {
            self.text("scratch_load_b128 v[56:59], off, off");
            self.text(&store("128 v44, v[56:59]", 0x1000));
        }
        self.text("s_endpgm");
        dead
    }

    fn kernel(&mut self) {
        let mask = if self.random.random() { "s_mov_b32 exec_lo, s4" } else { "" };
        let prologue = lines(&format!("{ENTRY}\n{}\n{mask}", setup()));
        (self.in_kernel, self.depth) = (true, 0);
        self.block();
        let body = std::mem::take(&mut self.code);
        let dead = self.store_results();
        self.program.dead = (!self.is_linked).then_some(dead);
        // Without these, z3 may spend seconds on whether two accesses overlap.
        if self.random.random_ratio(15, 16) {
            let base = [format!("s64={}", ADDRESS as u32), format!("s65={}", ADDRESS >> 32)];
            self.program.given = [base, ["v44[5:0]=0".into(), "v44<4096".into()]].concat();
        }
        let epilogue = std::mem::take(&mut self.code);
        self.program.routines.push(Routine { entry: KERNEL, prologue, body, epilogue });
    }
}

/// Half are one kernel whose body is also a fragment. The others have functions and tables.
pub fn program(random: &mut Random) -> Program {
    let (is_linked, has_banks) = (random.random(), random.random_ratio(1, 4));
    let float_mode = *[0xf0, 0xf0, 0, random.random()].choose(random).unwrap();
    let mut maker = Maker {
        random,
        program: Program::new(if has_banks { 512 } else { 64 }, float_mode),
        code: Vec::new(),
        flight: Flight::default(),
        depth: 0,
        kept: &KEPT_SGPRS,
        functions: Vec::new(),
        in_kernel: false,
        is_linked,
        has_banks,
        has_flag: false,
    };
    if is_linked {
        (0..maker.random.random_range(1..4)).for_each(|_| maker.function());
    }
    maker.kernel();
    let mut program = maker.program;
    program.routines.shuffle(random);
    let bytes = 8 * (program.variables.len() as u64 - 1);
    let kind = SymbolKind::Data { bytes };
    program.symbols.extend((bytes > 0).then(|| Symbol {
        name: "slots".into(),
        kind,
        at: SLOTS,
        skew: 0,
    }));
    program
}
