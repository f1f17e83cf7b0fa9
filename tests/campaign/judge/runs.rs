//! The second opinion: both programs run from launch to end, and must leave the same bytes.
//!
//! It shares the instruction semantics with the checker. It shares no loader, alignment, liveness,
//! hazard rule or idea of what has to match.

use super::launch::{Device, Failure, entries};
use crate::Random;
use crate::link::Image;
use crate::program::buffer::RESULTS;
use rand::Rng;
use rand::seq::IndexedRandom;
use rjcheck_semantics::device::Cause;
use rjcheck_semantics::model::Stepping;

/// Small numbers, equal ones and moderate floats all come of masking random words.
const MASKS: [u32; 7] = [u32::MAX, u32::MAX, u32::MAX, 0x8000_0003, 0xfc, 0xffff_0001, 0xbf3f_bf3f];
/// The late runs of A0 for each input.
const TIMINGS: usize = 2;
/// The late runs that must agree on B0 before a late difference is held against A0.
const CONFIRMATIONS: u64 = 4;

pub struct Difference {
    pub how: String,
    /// It showed only in a late run.
    pub is_late: bool,
    /// It concerns what a launch provides, of which `pair` says nothing.
    pub is_of_launch: bool,
}

pub enum Opinion {
    Agree,
    Differ(Difference),
    /// No run says anything, because of this.
    None(String),
}

type Outcome = Result<Vec<Vec<u8>>, Failure>;

fn describe(b0: &Image, expected: &[Vec<u8>], got: &Outcome) -> String {
    let memories = match got {
        Ok(memories) => memories,
        Err(Failure::Refused(why)) => return format!("A0 cannot be launched: {why}"),
        Err(Failure::Stopped(cause)) => return format!("an instruction of A0 {cause}"),
    };
    let Some(run) = expected.iter().zip(memories).position(|(old, new)| old != new) else {
        return "only one side hands out a function".into();
    };
    let offset =
        expected[run].iter().zip(&memories[run]).take_while(|(old, new)| old == new).count();
    let what = run
        .checked_sub(1)
        .map_or("the kernel".into(), |it| format!("a call by {:?}", entries(b0)[it]));
    format!("byte {offset:#x} of the buffer differs after {what}")
}

pub fn compare([b0, a0]: [&Image; 2], inputs: usize, random: &mut Random) -> Opinion {
    let (mut old, mut new) = (Device::load(b0, Stepping::B0), Device::load(a0, Stepping::A0));
    let mut opinion = Opinion::None("A0 has a result that is not modelled".into());
    for _ in 0..inputs {
        let (mask, mut input) = (*MASKS.choose(random).unwrap(), vec![0; RESULTS]);
        random.fill(&mut input[..]);
        for word in input.as_chunks_mut().0 {
            *word = (u32::from_le_bytes(*word) & mask).to_le_bytes();
        }
        let expected = match old.observe(b0, &input, None) {
            Ok(expected) => expected,
            Err(_) if matches!(opinion, Opinion::Agree) => continue,
            Err(failure) => {
                opinion = Opinion::None(format!("B0 does not run: {failure:?}"));
                continue;
            }
        };
        let is_expected = |got: &Outcome| got.as_ref() == Ok(&expected);
        for late in
            [None].into_iter().chain([(); TIMINGS].map(|()| Some(random.random::<u32>().into())))
        {
            let got = new.observe(b0, &input, late);
            let is_of_launch = match &got {
                Ok(_) if is_expected(&got) => {
                    opinion = Opinion::Agree;
                    continue;
                }
                Err(Failure::Stopped(Cause::Unmodelled(_))) => break,
                // A wave may spin for long before a late store lands.
                Err(Failure::Stopped(Cause::StepLimit(_))) if late.is_some() => continue,
                Err(Failure::Refused(_) | Failure::Stopped(Cause::Unallocated { .. })) => true,
                Err(Failure::Stopped(Cause::OutOfRange { access, .. })) => {
                    access.contains("of scratch")
                }
                _ => false,
            };
            let mut seeds = late.into_iter().flat_map(|seed| seed..seed + CONFIRMATIONS);
            if !seeds.all(|seed| is_expected(&old.observe(b0, &input, Some(seed)))) {
                return Opinion::None("B0 depends on timing".into());
            }
            let when = late.map_or(String::new(), |seed| format!(", with the late seed {seed}"));
            let how = describe(b0, &expected, &got) + &when;
            return Opinion::Differ(Difference { how, is_late: late.is_some(), is_of_launch });
        }
    }
    opinion
}
