//! `rjcheck._native`: a session, for the typed Python package around it.

use pyo3::exceptions::{PyNotImplementedError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use rjcheck::{
    Argument, Emulation, Error, ErrorKind, Input, KernelRun, ObjectQuestion, PairQuestion, Report,
    RowsRun, RuleQuestion, ScanQuestion, Settings, Stepping,
};
use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

/// How often a question that is still running looks for Ctrl-C.
const POLL: Duration = Duration::from_millis(20);

/// The Python side turns every input into one of these.
#[derive(FromPyObject)]
enum Given {
    Text(String),
    Bytes(PyBackedBytes),
    Path(PathBuf),
    Words(Vec<u32>),
}

impl From<Given> for Input {
    fn from(given: Given) -> Input {
        match given {
            Given::Text(text) => text.into(),
            Given::Bytes(bytes) => bytes.to_vec().into(),
            Given::Path(path) => path.into(),
            Given::Words(words) => words.into(),
        }
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Emulating {
    stepping: String,
    lds: Option<u32>,
    allow_lds_overrun: bool,
    late: Option<u64>,
    step_limit: Option<u64>,
}

impl TryFrom<Emulating> for Emulation {
    type Error = PyErr;

    fn try_from(given: Emulating) -> PyResult<Emulation> {
        let mut emulation = Emulation::default();
        let is_named = |it: &Stepping| it.to_string().eq_ignore_ascii_case(&given.stepping);
        emulation.stepping =
            [Stepping::B0, Stepping::A0].into_iter().find(is_named).ok_or_else(|| {
                PyValueError::new_err(format!(
                    "stepping: `{}` is neither b0 nor a0",
                    given.stepping
                ))
            })?;
        (emulation.lds, emulation.late) = (given.lds, given.late);
        emulation.allow_lds_overrun = given.allow_lds_overrun;
        emulation.step_limit = given.step_limit.unwrap_or(emulation.step_limit);
        Ok(emulation)
    }
}

fn raised(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::Unmodelled => PyNotImplementedError::new_err(error.to_string()),
        ErrorKind::Cancelled => PyRuntimeError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

fn parsed<T: FromStr<Err: Display>>(name: &str, text: &str) -> PyResult<T> {
    text.parse().map_err(|error| PyValueError::new_err(format!("{name}: {error}")))
}

/// A report as JSON, and as text.
type Worded = (String, String);

#[pyclass(frozen)]
struct Session {
    /// It is gone only once this is dropped.
    session: Option<rjcheck::Session>,
    /// A forked child has none of the session's threads.
    process: u32,
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.session().is_err() {
            // One of those threads may have held a lock at the fork.
            std::mem::forget(self.session.take());
        }
    }
}

impl Session {
    fn session(&self) -> PyResult<&rjcheck::Session> {
        let session = self.session.as_ref().filter(|_| self.process == std::process::id());
        session.ok_or_else(|| PyRuntimeError::new_err("a session cannot be used after a fork"))
    }

    /// Does `work` without the GIL. This thread only waits, so that it can run signal handlers, and
    /// cancels the work when one raises.
    fn ask<T: Send>(
        &self,
        python: Python,
        work: impl FnOnce(&rjcheck::Session) -> rjcheck::Result<T> + Send,
    ) -> PyResult<T> {
        let session = self.session()?;
        python.detach(|| {
            std::thread::scope(|scope| {
                let (running, done) = channel::<()>();
                let worker = scope.spawn(move || {
                    let _running = running;
                    work(session)
                });
                let mut signals = Ok(());
                while done.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                    signals = signals.and_then(|()| Python::attach(|it| it.check_signals()));
                    if signals.is_err() {
                        session.cancel();
                    }
                }
                let result = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                signals.and(result.map_err(raised))
            })
        })
    }

    fn check(
        &self,
        python: Python,
        check: impl FnOnce(&rjcheck::Session) -> rjcheck::Result<Report> + Send,
    ) -> PyResult<Worded> {
        self.ask(python, |session| check(session).map(|it| (it.to_json(), it.to_string())))
    }
}

#[pymethods]
impl Session {
    #[new]
    fn new(settings: &str) -> PyResult<Session> {
        let session = Settings::from_json(settings).and_then(rjcheck::Session::new);
        Ok(Session { session: Some(session.map_err(raised)?), process: std::process::id() })
    }

    fn cancel(&self) -> PyResult<()> {
        self.session().map(rjcheck::Session::cancel)
    }

    fn pair(
        &self,
        python: Python,
        sides: (Given, Given),
        lenience: (String, String),
        preconditions: Vec<String>,
        function: Option<String>,
        replay: Option<&str>,
    ) -> PyResult<Worded> {
        let (b0, a0) = sides;
        let mut question = PairQuestion::new(b0, a0);
        let (dead, allow) = lenience;
        (question.dead, question.allow) = (parsed("dead", &dead)?, parsed("allow", &allow)?);
        question.function = function;
        let preconditions = preconditions.iter().map(|it| parsed("preconditions", it));
        question.preconditions = preconditions.collect::<PyResult<_>>()?;
        question.replay = replay.map(|state| parsed("replay", state)).transpose()?;
        self.check(python, |session| session.pair(&question))
    }

    fn rule(
        &self,
        python: Python,
        rule: Given,
        exhaustive: bool,
        max_shapes: Option<usize>,
        shape: Option<String>,
        replay: Option<&str>,
    ) -> PyResult<Worded> {
        let replay = replay.map(|state| parsed("replay", state)).transpose()?;
        self.check(python, |session| {
            let mut question = RuleQuestion::new(rule)?;
            (question.exhaustive, question.shape, question.replay) = (exhaustive, shape, replay);
            question.max_shapes = max_shapes.unwrap_or(question.max_shapes);
            session.rule(&question)
        })
    }

    fn object(
        &self,
        python: Python,
        sides: (Given, Given),
        kernel: Option<String>,
        code_object_index: Option<usize>,
    ) -> PyResult<Worded> {
        let (b0, a0) = sides;
        let mut question = ObjectQuestion::new(b0, a0);
        (question.kernel, question.code_object_index) = (kernel, code_object_index);
        self.check(python, |session| session.object(&question))
    }

    fn scan(
        &self,
        python: Python,
        inputs: Vec<Given>,
        kernel: Option<String>,
        code_object_index: Option<usize>,
        target: Option<&str>,
        rules: Vec<Given>,
    ) -> PyResult<Worded> {
        let mut question = ScanQuestion::new(inputs);
        (question.kernel, question.code_object_index) = (kernel, code_object_index);
        question.target = target.map(|name| parsed("target", name)).transpose()?;
        question.rules = rules.into_iter().map(Input::from).collect();
        self.check(python, |session| session.scan(&question))
    }

    /// Rows go in and out as little-endian bytes. Also says whether the results are approximate,
    /// and for which rows nothing was stored.
    fn run_rows(
        &self,
        python: Python,
        code: (Given, Option<String>),
        input: (&[u8], &[u8]),
        mode: Vec<(String, u32)>,
        resources: (Option<u16>, u32),
        emulation: Emulating,
    ) -> PyResult<(Vec<u8>, bool, Vec<usize>)> {
        let (vgprs, scratch) = resources;
        let (rows, extra) = input;
        let (body, function) = code;
        let rows = rows.as_chunks().0.as_chunks().0.iter().map(|row| row.map(u32::from_le_bytes));
        let mut run = RowsRun::new(body, rows.collect());
        mode.iter().try_for_each(|(name, value)| run.set_mode(name, *value)).map_err(raised)?;
        (run.function, run.extra, run.emulation) = (function, extra.into(), emulation.try_into()?);
        (run.vgprs, run.scratch) = (vgprs.unwrap_or(run.vgprs), scratch);
        let ran = self.ask(python, |session| session.run_rows(&run))?;
        let bytes = ran.rows.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect();
        Ok((bytes, ran.approximate, ran.unstored_rows))
    }

    /// Each argument is its bytes, and whether they are a buffer.
    fn run_kernel(
        &self,
        python: Python,
        code: (Given, String),
        arguments: Vec<(PyBackedBytes, bool)>,
        sizes: [Option<[u32; 3]>; 3],
        emulation: Emulating,
    ) -> PyResult<(Vec<Vec<u8>>, bool)> {
        let [grid, workgroup, cluster] = sizes;
        let (object, kernel) = code;
        let argument = |(bytes, is_buffer): (PyBackedBytes, bool)| match is_buffer {
            true => Argument::Buffer(bytes.to_vec()),
            false => Argument::Value(bytes.to_vec()),
        };
        let mut run =
            KernelRun::new(object, &kernel, arguments.into_iter().map(argument).collect());
        (run.grid, run.workgroup, run.cluster) = (grid.unwrap_or(run.grid), workgroup, cluster);
        run.emulation = emulation.try_into()?;
        let ran = self.ask(python, |session| session.run_kernel(run))?;
        let bytes = |(Argument::Buffer(bytes) | Argument::Value(bytes))| bytes;
        Ok((ran.arguments.into_iter().map(bytes).collect(), ran.approximate))
    }
}

/// The `rjcheck` command.
#[pyfunction]
fn command(python: Python, arguments: Vec<OsString>) -> u8 {
    python.detach(|| rjcheck::command::main(arguments))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_class::<Session>()
}
