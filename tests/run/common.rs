//! What the tests of `run` and `probe` share.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use rjcheck_corpus::code_object::CodeObject;
use rjcheck_corpus::launch::{Argument, Emulator, Error, Launch};
use rjcheck_semantics::float::Format;
use rjcheck_semantics::model::Stepping::{self, A0, B0};
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn object_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/objects/twins").join(name)
}

/// Runs a tool that must succeed, and returns what it printed.
pub fn tool(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// A relocatable gfx1250 object, from C.
pub fn compile(source: &Path, flags: &[&str]) -> Vec<u8> {
    let target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-nogpulib", "-O2", "-c", "-o-"];
    tool(Command::new("clang-22").args(target).args(flags).arg(source))
}

pub fn launch(kernel: &str, grid: [u32; 2], items: u32) -> Launch {
    let mut launch = Launch::new(kernel);
    (launch.grid, launch.workgroup) = ([grid[0], grid[1], 1], Some([items, 1, 1]));
    launch
}

/// How many seeds of `--late` each compiled kernel runs under.
fn late_seeds() -> u64 {
    std::env::var("RJCHECK_LATE_SEEDS").map_or(1, |count| count.parse().unwrap())
}

pub fn emulator(stepping: Stepping, late: Option<u64>) -> Emulator {
    let mut emulator = Emulator::new(stepping);
    emulator.late = late;
    emulator
}

pub fn run_on(
    emulator: &Emulator,
    object: &[u8],
    launch: &Launch,
    arguments: &[Argument],
) -> Result<Vec<Argument>, Error> {
    let (object, mut arguments) = (CodeObject::parse(object).unwrap(), arguments.to_vec());
    launch.run(&object, emulator, &mut arguments).map(|_| arguments)
}

/// The arguments as the kernel leaves them. Compilers wait enough, so late runs must agree.
pub fn run(
    object: &[u8],
    stepping: Stepping,
    launch: &Launch,
    arguments: &[Argument],
) -> Vec<Argument> {
    let under = |late| {
        run_on(&emulator(stepping, late), object, launch, arguments).unwrap_or_else(|error| {
            panic!("{} on {stepping}, late {late:?}: {error}", launch.kernel)
        })
    };
    let result = under(None);
    // Each object gets other seeds.
    for seed in (object.len() as u64..).take(late_seeds() as usize) {
        assert!(under(Some(seed)) == result, "{} differs under --late {seed}", launch.kernel);
    }
    result
}

pub fn buffer<T, const N: usize>(
    values: impl IntoIterator<Item = T>,
    bytes: fn(T) -> [u8; N],
) -> Argument {
    Argument::Buffer(values.into_iter().flat_map(bytes).collect())
}

pub fn zeros(bytes: usize) -> Argument {
    Argument::Buffer(vec![0; bytes])
}

pub fn int(value: usize) -> Argument {
    Argument::Value((value as u32).to_le_bytes().into())
}

pub fn ints(numbers: &[i32]) -> Argument {
    buffer(numbers.iter().copied(), i32::to_le_bytes)
}

pub fn null() -> Argument {
    Argument::Value(vec![0; 8])
}

pub fn values<T, const N: usize>(argument: &Argument, value: fn([u8; N]) -> T) -> Vec<T> {
    argument.bytes().as_chunks().0.iter().copied().map(value).collect()
}

pub fn random() -> Pcg64 {
    Pcg64::seed_from_u64(6)
}

pub fn read(folder: &str, name: &str) -> Vec<u8> {
    std::fs::read(object_path(&format!("{folder}/{name}.hsaco"))).unwrap()
}

/// Runs the B0 object, and checks that each other build leaves the same memory.
pub fn with_twins(folder: &str, launch: &Launch, arguments: &[Argument]) -> Vec<Argument> {
    let result = run(&read(folder, "b0"), B0, launch, arguments);
    let native = (!folder.starts_with("hip_")).then_some(("native", B0));
    for (name, stepping) in [("good-inline", A0), ("good-trampoline", A0)].into_iter().chain(native)
    {
        assert!(
            run(&read(folder, name), stepping, launch, arguments) == result,
            "{folder}/{name} differs"
        );
    }
    result
}

pub fn integers(random: &mut Pcg64, count: usize, range: std::ops::Range<i32>) -> Vec<i32> {
    (0..count).map(|_| random.random_range(range.clone())).collect()
}

/// The codes as one little-endian bit string.
pub fn packed(format: Format, codes: &[u32]) -> Vec<u8> {
    let width = format.bits() as usize;
    let bit = |place: usize| (codes[place / width] >> (place % width) & 1) as u8;
    (0..codes.len() * width / 8)
        .map(|byte| (0..8).map(|index| bit(8 * byte + index) << index).sum())
        .collect()
}

pub fn floats(argument: &Argument) -> Vec<f64> {
    values(argument, |bytes| f32::from_le_bytes(bytes).into())
}

pub fn transposed<T: Copy>(matrix: &[T], width: usize) -> Vec<T> {
    (0..width).flat_map(|column| matrix[column..].iter().step_by(width).copied()).collect()
}

/// A folder in which to call `rjcheck`.
pub struct Folder(pub tempfile::TempDir);

pub struct Reply(std::process::Output);

impl Folder {
    pub fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Folder {
        std::fs::write(self.0.path().join(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn rjcheck(&self, arguments: &str) -> Reply {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rjcheck"));
        Reply(command.current_dir(&self.0).args(arguments.split_whitespace()).output().unwrap())
    }
}

impl Reply {
    /// Asserts the exit status, and that each of `parts` was printed.
    #[track_caller]
    pub fn says(&self, status: i32, parts: &[&str]) {
        let text =
            String::from_utf8_lossy(&[&self.0.stdout[..], &self.0.stderr].concat()).into_owned();
        assert!(
            self.0.status.code() == Some(status) && parts.iter().all(|part| text.contains(part)),
            "{}: {text}",
            self.0.status
        );
    }

    /// Standard output, after success.
    #[track_caller]
    pub fn ok(&self) -> String {
        self.says(0, &[]);
        String::from_utf8(self.0.stdout.clone()).unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.0.stdout)
            .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&self.0.stderr)))
    }
}
