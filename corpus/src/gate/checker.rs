//! Validates pairs of objects, through the cache if there is one.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use rjcheck_equivalence::program::Validator;
use rjcheck_equivalence::{Allow, Options, solver_version};
use rjcheck_semantics::model::{Fact, Model};
use serde_json::json;

use super::verdicts::{Header, Setup};
use super::{Cache, Digest, Evidence, Shard};
use crate::objects::code_object::{CodeObject, Target, target_of};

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

/// The version, and a digest of the sources, tables and rules of the three libraries. The version
/// alone would let a build with a fault vouch for objects after the fix.
pub const BUILD_ID: &str = concat!(env!("CARGO_PKG_VERSION"), " ", env!("RJCHECK_SOURCES"));

/// The entries of a setup that a proof depends on.
const BUILD: &str = "checker";
const SOLVER: &str = "solver";
const OPTIONS: &str = "options";
const MODELS: &str = "models";

type Validators = HashMap<(Allow, Model), (Arc<Validator>, usize)>;

pub struct Checker {
    options: Options,
    /// For an output whose target is `gfx1250-strict`.
    strict_model: Model,
    setup: Setup,
    cache: Option<Cache>,
    /// By the relaxations that waivers add and the model, each with the number of objects it has seen.
    validators: Mutex<Validators>,
    reused: AtomicUsize,
    computed: AtomicUsize,
}

impl Checker {
    /// Verdicts are reused only under the same `build`, which is [`BUILD_ID`] or covers it.
    pub fn new(build: &str, options: Options, strict_model: Model, cache: Option<Cache>) -> Self {
        let settings = |model: &Model| -> Vec<_> {
            let chosen = Fact::all().filter(|&fact| model.reading(fact).is_some());
            chosen.map(|fact| model.label(fact)).collect()
        };
        let deciding = json!({
            MODELS: {
                Target::Gfx1250.to_string(): settings(&options.model),
                Target::Gfx1250Strict.to_string(): settings(&strict_model),
            },
            "allow": options.allow.names().collect::<Vec<_>>(),
            "budget": options.budget.resources,
            "solver_timeout_seconds": options.budget.time.as_secs(),
            "samples": options.samples,
            "time_limit_seconds": options.time_limit.map(|limit| limit.as_secs()),
            "memory_limit_bytes": options.memory_limit,
        });
        let setup = [
            (BUILD, json!(build)),
            (SOLVER, json!(solver_version().to_string())),
            (OPTIONS, deciding),
        ];
        Self {
            options,
            strict_model,
            setup: setup.map(|(name, value)| (name.to_owned(), value)).into(),
            cache,
            validators: Mutex::default(),
            reused: AtomicUsize::new(0),
            computed: AtomicUsize::new(0),
        }
    }

    /// The header of a run with this checker. `more` is whatever else decides its records.
    pub(crate) fn header(&self, shard: Shard, inputs: usize, mut more: Setup) -> Header {
        more.extend(self.setup.clone());
        Header::new(shard, inputs, more, measured(&self.options.model))
    }

    /// Whether a run with this setup had the same checker, solver and options.
    pub(super) fn is_same_as(&self, setup: &Setup) -> bool {
        self.setup.iter().all(|(name, value)| setup.get(name) == Some(value))
    }

    /// Whether a proof by a run with this setup is one by this checker. A budget has no part in that.
    pub(super) fn trusts(&self, setup: &Setup) -> bool {
        let is_same = |name| setup.get(name) == self.setup.get(name);
        let models = |setup: &Setup| setup.get(OPTIONS)?.get(MODELS).cloned();
        is_same(BUILD) && is_same(SOLVER) && models(setup) == models(&self.setup)
    }

    pub fn cache(&self) -> Option<&Cache> {
        self.cache.as_ref()
    }

    /// How many verdicts came from the cache, and how many did not.
    pub fn reused_and_computed(&self) -> (usize, usize) {
        (self.reused.load(Relaxed), self.computed.load(Relaxed))
    }

    fn key(&self, b0: Digest, a0: Digest, waived: Allow) -> Digest {
        let setup = json!([self.setup, waived.names().collect::<Vec<_>>()]).to_string();
        Digest::of_parts([b0.as_ref(), a0.as_ref(), setup.as_bytes()])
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
        let model = match target_of(a0.bytes) {
            Ok(Target::Gfx1250Strict) => self.strict_model,
            _ => self.options.model,
        };
        let (validator, start) = (self.validator(waived, model), Instant::now());
        let validate = || {
            let read = |bytes, side: &str| {
                CodeObject::parse(bytes)
                    .and_then(|object| Ok((object.image, CodeObject::envelope(bytes)?)))
                    .map_err(|error| format!("bad {side}: {error}"))
            };
            let files = [b0.bytes, a0.bytes];
            let (b0, mut b0_envelope) = read(b0.bytes, "input")?;
            let (a0, mut a0_envelope) = read(a0.bytes, "output")?;
            CodeObject::describe_moved_code(files, [&mut b0_envelope, &mut a0_envelope]);
            let report =
                validator.validate_enveloped([&b0, &a0], [&b0_envelope, &a0_envelope], None);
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

    fn validator(&self, waived: Allow, model: Model) -> Arc<Validator> {
        let fresh = || {
            let mut options = self.options.clone();
            (options.allow, options.model) = (options.allow | waived, model);
            (Arc::new(Validator::new(options)), 0)
        };
        let mut validators = self.validators.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = validators.entry((waived, model)).or_insert_with(fresh);
        if entry.1 == OBJECTS_PER_VALIDATOR {
            *entry = fresh();
        }
        entry.1 += 1;
        entry.0.clone()
    }
}
