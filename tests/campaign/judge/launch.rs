//! Plays the runtime: loads an image, launches its kernel, and calls its functions from outside.

use crate::link::Image;
use crate::make::programs::setup;
use crate::program::buffer::{ADDRESS as BUFFER, BYTES, MAILBOX, RESULTS};
use crate::program::{Symbol, SymbolKind, descriptor, note, parse};
use rjcheck_semantics::device::{Cause, Code, Dispatch, Emulator, IMAGE_BASE, Memory};
use rjcheck_semantics::model::Stepping;

/// Where the outside caller lies, far from any image.
const CALLER: u64 = 0x10_0000;
const ARGUMENTS: u64 = Memory::slot(1);
/// Enough for one wave to spin through a few turns.
const STEP_LIMIT: u64 = 20_000;
const MULTI_GROUP_REPLAY: u32 = 1 << 25;

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// The runtime would not get as far as running it.
    Refused(&'static str),
    Stopped(Cause),
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), Failure> {
    holds.then_some(()).ok_or(Failure::Refused(otherwise))
}

/// Calls s[8:9] under a random EXEC with the arguments still in flight. It then stores all that
/// the calling convention promises: results, callee-saved registers, and the inactive lanes.
fn caller() -> String {
    let mut text = format!("s_mov_b64 s[64:65], s[0:1]\ns_mov_b64 s[8:9], s[2:3]\n{}\n", setup());
    text += "global_load_b128 v[32:35], v44, s[64:65]\nglobal_load_b128 v[36:39], v44, s[64:65] offset:16
        global_load_b128 v[40:43], v44, s[64:65] offset:32\ns_wait_idle\ns_or_b32 exec_lo, s4, s6
        s_mov_b32 s29, 1\ns_load_b128 s[0:3], s[66:67], 64\nglobal_load_b64 v[0:1], v44, s[64:65] offset:8
        ds_load_b64 v[2:3], v44\ns_swap_pc_i64 s[30:31], s[8:9]\n";
    text.extend((0..4).map(|number| format!("v_mov_b32 v{}, v{number}\n", 48 + number)));
    text += "s_wait_idle\ns_getreg_b32 s8, hwreg(HW_REG_WAVE_MODE, 0, 8)\n";
    text.extend((32..40).map(|number| format!("v_mov_b32 v{number}, 0\n")));
    for (lane, sgpr) in ["exec_lo", "s8", "s32", "s33", "s34", "s35"].into_iter().enumerate() {
        text += &format!("v_writelane_b32 v46, {sgpr}, {lane}\n");
    }
    text += "s_mov_b32 exec_lo, -1\nds_load_b128 v[52:55], v44\nscratch_load_b128 v[56:59], off, off\ns_wait_idle\n";
    for (index, first) in [0, 4, 32, 36, 40, 44, 48, 52, 56].into_iter().enumerate() {
        let (last, offset) = (first + 3, RESULTS + 0x800 * (index / 4) + 16 * (index % 4));
        text += &format!("global_store_b128 v44, v[{first}:{last}], s[64:65] offset:{offset}\n");
    }
    text + "s_endpgm"
}

/// How outside code comes by the address of a function.
#[derive(Clone, Copy, Debug)]
pub enum Entry<'a> {
    Symbol(&'a str),
    /// At this offset in the exported array.
    Slot(u64),
    Mailbox,
}

pub fn entries<'a>(image: &Image<'a>) -> Vec<Entry<'a>> {
    let of = |symbol: &'a Symbol| match symbol.kind {
        SymbolKind::Function => vec![Entry::Symbol(&symbol.name)],
        SymbolKind::Data { bytes } if symbol.name == "slots" => {
            (0..bytes).step_by(8).map(Entry::Slot).collect()
        }
        _ => Vec::new(),
    };
    image.program.symbols.iter().flat_map(of).chain([Entry::Mailbox]).collect()
}

/// An image on a chip.
pub struct Device<'a> {
    image: &'a Image<'a>,
    emulator: Emulator,
    code: Code,
    memory: Memory,
}

impl<'a> Device<'a> {
    pub fn load(image: &'a Image<'a>, stepping: Stepping) -> Device<'a> {
        thread_local!(static WORDS: Vec<u32> = parse(&caller()).iter().flat_map(|op| op.words().to_vec()).collect());
        let (mut code, mut memory) = (Code::default(), Memory::default());
        code.add(image.text.address, image.text.words.clone());
        code.add(CALLER, WORDS.with(Vec::clone));
        for (name, section) in
            [(".rodata", &image.rodata), (".text", &image.text), (".data", &image.data)]
        {
            let mut bytes = section.bytes();
            for &(at, to) in image.relocations.iter().filter(|_| name == ".data") {
                bytes[(at - section.address) as usize..][..8]
                    .copy_from_slice(&(IMAGE_BASE + to).to_le_bytes());
            }
            // No program writes to its image, so it lasts from run to run.
            memory.map(name, IMAGE_BASE + section.address, bytes, false);
        }
        let mut arguments = vec![0; 64];
        arguments[image.program.argument_offset as usize..][..8]
            .copy_from_slice(&BUFFER.to_le_bytes());
        memory.map("the arguments", ARGUMENTS, arguments, false);
        memory.map("the buffer", BUFFER, vec![0; BYTES], true);
        let mut emulator = Emulator::new(stepping);
        (emulator.step_limit, emulator.allow_lds_overrun) = (STEP_LIMIT, true);
        Device { image, emulator, code, memory }
    }

    fn symbol(&self, name: &str) -> Result<u64, Failure> {
        let symbol = self.image.program.symbols.iter().find(|symbol| symbol.name == name);
        Ok(self.image.value(symbol.ok_or(Failure::Refused("a symbol is missing"))?))
    }

    fn read<const N: usize>(&mut self, address: u64) -> Result<[u8; N], Failure> {
        let bytes = self.memory.reach(address, N, false);
        Ok(bytes.ok_or(Failure::Refused("a symbol lies outside the image"))?.try_into().unwrap())
    }

    /// What the descriptor and the note make of a launch, for which the host relies on `b0`.
    fn dispatch(&mut self, b0: &Image) -> Result<Dispatch, Failure> {
        let (program, at) = (self.image.program, self.symbol("k.kd")?);
        let bytes = self.read::<64>(IMAGE_BASE + at)?;
        let word = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        let distance =
            u64::from(word(descriptor::ENTRY + 1)) << 32 | u64::from(word(descriptor::ENTRY));
        let (entry, rsrc1) = (at.wrapping_add(distance), word(descriptor::RSRC1));
        let (vgprs, largest) = (16 * ((rsrc1 & 63) + 1), b0.program.note[note::WORKGROUP]);
        require(program.abi_version == b0.program.abi_version, "the code object version differs")?;
        require(at % 64 == 0 && entry % 256 == 0, "the descriptor or the entry is misaligned")?;
        require(
            program.note[note::WORKGROUP] >= largest,
            "the workgroup is too large for the note",
        )?;
        // A workgroup has four SIMDs of 1,024 VGPRs.
        require(largest.div_ceil(4 * 32) * vgprs <= 1024, "the workgroup does not fit")?;
        // The arguments come after a segment buffer, a packet and a queue, for those that are asked for.
        let enabled = word(descriptor::PROPERTIES);
        let before = (0..3).map(|bit| (enabled >> bit & 1) * [4, 2, 2][bit]).sum::<u32>();
        let mut user_sgprs = vec![0; before as usize];
        if enabled & 8 != 0 {
            user_sgprs.extend(halves(ARGUMENTS));
        }
        user_sgprs.truncate((word(descriptor::RSRC2) >> 1 & 63) as usize);
        Ok(Dispatch {
            entry,
            workgroup: [b0.program.work_items, 1, 1],
            user_sgprs,
            mode: rsrc1 >> 12 & 0xff,
            vgprs: vgprs as u16,
            lds_bytes: program.note[note::LDS_BYTES],
            scratch_bytes: program.note[note::PRIVATE_BYTES] * (word(descriptor::RSRC2) & 1),
            ..from_outside(0)
        })
    }

    fn buffer(&mut self) -> &mut [u8] {
        self.memory.reach(BUFFER, BYTES, true).unwrap()
    }

    fn run(&mut self, dispatch: &Dispatch, input: &[u8]) -> Result<Vec<u8>, Failure> {
        let (random, zeros) = self.buffer().split_at_mut(input.len());
        random.copy_from_slice(input);
        zeros.fill(0);
        let run = self.emulator.run(&mut self.code, dispatch, &mut self.memory);
        run.map_err(|fault| Failure::Stopped(fault.cause))?;
        Ok(self.buffer()[..MAILBOX].to_vec())
    }

    /// The memory that the kernel leaves, and then a call of each entry of `b0`, if it is there.
    pub fn observe(
        &mut self,
        b0: &Image,
        input: &[u8],
        late: Option<u64>,
    ) -> Result<Vec<Vec<u8>>, Failure> {
        self.emulator.late = late;
        let dispatch = self.dispatch(b0)?;
        let mut memories = vec![self.run(&dispatch, input)?];
        let mut mail =
            self.buffer()[MAILBOX..].as_chunks().0.iter().map(|it| u64::from_le_bytes(*it));
        let mailed = mail.find(|&address| address != 0);
        for entry in entries(b0) {
            let target = match entry {
                Entry::Symbol(name) => IMAGE_BASE + self.symbol(name)?,
                Entry::Slot(offset) => {
                    u64::from_le_bytes(self.read(IMAGE_BASE + self.symbol("slots")? + offset)?)
                }
                Entry::Mailbox => match mailed {
                    Some(address) => address,
                    None => continue,
                },
            };
            memories.push(self.run(&from_outside(target), input)?);
        }
        Ok(memories)
    }
}

fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

/// A launch of the outside caller. It has all VGPRs, since a function cannot know its caller's.
fn from_outside(target: u64) -> Dispatch {
    Dispatch {
        entry: CALLER,
        grid: [1; 3],
        workgroup: [32, 1, 1],
        cluster: None,
        user_sgprs: [halves(BUFFER), halves(target)].concat(),
        mode: 0xf0 | MULTI_GROUP_REPLAY,
        vgprs: 1024,
        lds_bytes: 4096,
        scratch_bytes: 1024,
    }
}
