//! Validates pairs of objects, through the cache if there is one.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use rjcheck_equivalence::program::Validator;
use rjcheck_equivalence::{Allow, Options, solver_version};
use rjcheck_semantics::model::{Fact, Model};

use super::verdicts::{Header, OPTIONS, Setup};
use super::{Cache, Digest, Evidence, Result, Shard};
use crate::code_object::CodeObject;

/// A validator remembers every proof. It is replaced after this many objects, to bound memory.
const OBJECTS_PER_VALIDATOR: usize = 1000;

/// The label of each measured fact, with the steppings that it was measured on.
pub type Measured = Vec<(String, Vec<String>)>;

pub fn measured(model: &Model) -> Measured {
    let steppings = |fact| model.measured_on(fact).map(|stepping| stepping.to_string()).collect();
    let all = Fact::all().map(|fact| (model.label(fact), steppings(fact)));
    all.filter(|(_, steppings): &(_, Vec<_>)| !steppings.is_empty()).collect()
}

#[derive(Clone, Copy)]
pub(crate) struct Object<'a> {
    pub bytes: &'a [u8],
    pub digest: Digest,
}

impl<'a> Object<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, digest: Digest::of(bytes) }
    }
}

pub struct Checker {
    options: Options,
    setup: Setup,
    cache: Option<Cache>,
    /// By the relaxations that waivers add, each with the number of objects it has seen.
    validators: Mutex<HashMap<Allow, (Arc<Validator>, usize)>>,
    reused: AtomicUsize,
    computed: AtomicUsize,
}

impl Checker {
    pub fn new(options: Options, cache: Option<Cache>) -> Result<Self> {
        // A version number would let a build with a fault vouch for objects after the fix.
        let build = Digest::of_file(Path::new("/proc/self/exe"))?;
        let mut deciding = options.clone();
        deciding.dump_smt = None;
        let setup = [
            ("checker", format!("{} {build}", env!("CARGO_PKG_VERSION"))),
            ("solver", solver_version().to_string()),
            (OPTIONS, format!("{deciding:?}")),
        ];
        Ok(Self {
            options,
            setup: setup.map(|(name, value)| (name.to_owned(), value)).into(),
            cache,
            validators: Mutex::default(),
            reused: AtomicUsize::new(0),
            computed: AtomicUsize::new(0),
        })
    }

    /// The header of a run with this checker. `more` is whatever else decides its records.
    pub(crate) fn header(&self, shard: Shard, inputs: usize, mut more: Setup) -> Header {
        more.extend(self.setup.clone());
        Header::new(shard, inputs, more, measured(&self.options.model))
    }

    pub(super) fn options(&self) -> &str {
        &self.setup[OPTIONS]
    }

    pub fn cache(&self) -> Option<&Cache> {
        self.cache.as_ref()
    }

    /// How many verdicts came from the cache, and how many did not.
    pub fn reused_and_computed(&self) -> (usize, usize) {
        (self.reused.load(Relaxed), self.computed.load(Relaxed))
    }

    fn key(&self, b0: Digest, a0: Digest, waived: Allow) -> Digest {
        let texts = self
            .setup
            .values()
            .map(String::as_str)
            .chain(waived.names().map(|name| -> &str { name }));
        Digest::of_parts([b0.as_ref(), a0.as_ref()].into_iter().chain(texts.map(str::as_bytes)))
    }

    pub(super) fn recall(&self, b0: Digest, a0: Digest, waived: Allow) -> Option<Evidence> {
        let evidence = self.cache()?.get(self.key(b0, a0, waived))?;
        self.reused.fetch_add(1, Relaxed);
        Some(evidence)
    }

    /// The verdict on a pair, or why it is not a pair of code objects with the same kernels.
    pub(crate) fn check(&self, b0: Object, a0: Object, waived: Allow) -> Result<Evidence, String> {
        if let Some(evidence) = self.recall(b0.digest, a0.digest, waived) {
            return Ok(evidence);
        }
        let (validator, start) = (self.validator(waived), Instant::now());
        let validate = || {
            let read = |bytes, side: &str| {
                CodeObject::parse(bytes)
                    .and_then(|object| Ok((object.image, CodeObject::envelope(bytes)?)))
                    .map_err(|error| format!("bad {side}: {error}"))
            };
            let files = [b0.bytes, a0.bytes];
            let (b0, mut before) = read(files[0], "input")?;
            let (a0, mut after) = read(files[1], "output")?;
            CodeObject::describe_moved_code(files, [&mut before, &mut after]);
            let report = validator.validate_enveloped([&b0, &a0], [&before, &after], None);
            report.map(super::evidence::of).map_err(|error| error.to_string())
        };
        // A fault of ours fails the object that meets it, and not the other 20,000.
        let evidence = catch_unwind(AssertUnwindSafe(validate)).unwrap_or_else(|_| {
            self.validators.lock().unwrap_or_else(PoisonError::into_inner).clear();
            Err("internal error in rjcheck; standard error has its place".to_owned())
        })?;
        self.computed.fetch_add(1, Relaxed);
        // A quicker machine may yet decide an object whose time ran out.
        let is_in_time = self.options.time_limit.is_none_or(|limit| start.elapsed() < limit);
        if let Some(cache) = self.cache().filter(|_| is_in_time) {
            cache.put(self.key(b0.digest, a0.digest, waived), &evidence);
        }
        Ok(evidence)
    }

    fn validator(&self, waived: Allow) -> Arc<Validator> {
        let fresh = || {
            let mut options = self.options.clone();
            options.allow = options.allow | waived;
            (Arc::new(Validator::new(options)), 0)
        };
        let mut validators = self.validators.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = validators.entry(waived).or_insert_with(fresh);
        if entry.1 == OBJECTS_PER_VALIDATOR {
            *entry = fresh();
        }
        entry.1 += 1;
        entry.0.clone()
    }
}
