//! Does this A0 sequence do what this B0 sequence does?

use crate::report::Context;
use crate::{Allow, Dead, Details, Error, Input, Precondition, Report, Result, Session, State};
use rjcheck_corpus::probe::{self, Probe};
use rjcheck_equivalence::{Fragment, Pair, PairOutcome};

/// A B0 sequence and its replacement, as `rjcheck pair` takes them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PairQuestion {
    pub b0: Input,
    pub a0: Input,
    /// Take this function of each side, where they are a compiler's whole `-S` files.
    pub function: Option<String>,
    /// State that need not match at the end. It parses from a list such as `v20-v23,vcc_lo`.
    pub dead: Dead,
    /// What holds at entry. Each parses from text such as `exec=0xffffffff`.
    pub preconditions: Vec<Precondition>,
    /// Differences that are accepted, besides those that the session accepts.
    pub allow: Allow,
    /// Only run this entry state. That can refute the pair, but never prove it.
    pub replay: Option<State>,
}

impl PairQuestion {
    pub fn new(b0: impl Into<Input>, a0: impl Into<Input>) -> PairQuestion {
        PairQuestion {
            b0: b0.into(),
            a0: a0.into(),
            function: None,
            dead: Dead::default(),
            preconditions: Vec::new(),
            allow: Allow::default(),
            replay: None,
        }
    }

    fn pair(&self) -> Result<Pair> {
        let read = |side: &Input, role| {
            side.code(role)?.assembled(self.function.as_deref(), Fragment::parse)
        };
        let mut pair = Pair::new(read(&self.b0, "B0")?, read(&self.a0, "A0")?);
        if pair.b0.words().is_empty() {
            return Err(Error::new(format!("{} holds no instruction", self.b0.name_or("B0"))));
        }
        (pair.dead, pair.preconditions) = (self.dead.clone(), self.preconditions.clone());
        pair.allow = self.allow;
        Ok(pair)
    }
}

impl Session {
    /// Proves that the A0 side does what the B0 side does, or finds an entry state on which it does not.
    pub fn pair(&self, question: &PairQuestion) -> Result<Report> {
        let (b0, a0) = (question.b0.name_or("B0"), question.a0.name_or("A0"));
        let subject = format!("{a0} against {b0}");
        self.check(&subject, || {
            let pair = question.pair()?;
            let outcome = self.check_or_replay(&pair, question.replay.as_ref())?;
            let preconditions: Vec<_> =
                pair.preconditions.iter().map(|it| it.to_string()).collect();
            let mut command = vec!["pair".to_owned(), b0, a0];
            command.extend((pair.dead != Dead::default()).then(|| format!("--dead={}", pair.dead)));
            command.extend(preconditions.iter().map(|it| format!("--set={it}")));
            command.extend(question.function.iter().map(|name| format!("--function={name}")));
            command.extend(question.allow.names().map(|name| format!("--allow={name}")));
            let context = self.context(&subject, preconditions, command);
            Ok(Report::of_pair(outcome, context, Details::Pair))
        })
    }

    /// A probe for each side of the pair's counterexample.
    pub(crate) fn probes(&self, question: &PairQuestion) -> Result<[Probe; 2]> {
        self.run(|| {
            let pair = question.pair()?;
            let outcome = self.check_or_replay(&pair, question.replay.as_ref())?;
            probe::of_counterexample(&self.checker, &pair, &outcome).map_err(Error::new)
        })
    }

    pub(super) fn check_or_replay(
        &self,
        pair: &Pair,
        state: Option<&State>,
    ) -> Result<PairOutcome> {
        Ok(state.map_or_else(|| self.checker.check(pair), |it| self.checker.replay(pair, it))?)
    }

    /// `command` checks the same again, but for the session's settings.
    pub(super) fn context<'a>(
        &'a self,
        subject: &'a str,
        preconditions: Vec<String>,
        mut command: Vec<String>,
    ) -> Context<'a> {
        command.extend(self.settings.arguments());
        Context { subject, model: &self.checker.options().model, preconditions, command }
    }
}
