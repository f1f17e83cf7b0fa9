//! The C library. Its header is generated from this file, comments included.

// Each function is exported under its own name, and takes pointers on the caller's word.
#![allow(unsafe_code, clippy::missing_safety_doc)]

use rjcheck::{ObjectQuestion, PairQuestion, RuleQuestion, ScanQuestion, Settings, Verdict};
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{NonNull, null_mut};

/// Answers questions. It owns its threads and remembers each proof, so keep one for many checks.
/// Threads can share it, but a forked child cannot.
pub struct Session(rjcheck::Session);

/// The answer to a question.
pub struct Report {
    status: Status,
    text: CString,
    json: CString,
}

/// The values are the command's exit status.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    RjcheckProved = 0,
    RjcheckRefuted = 1,
    RjcheckBadInput = 2,
    RjcheckUndecided = 3,
}

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

impl Report {
    fn new(status: Status, text: &str, json: String) -> *mut Report {
        let terminated = |text: &str| CString::new(text.replace('\0', "\\0")).unwrap_or_default();
        Box::into_raw(Box::new(Report { status, text: terminated(text), json: terminated(&json) }))
    }

    fn of(report: &rjcheck::Report) -> *mut Report {
        let status = match report.verdict {
            Verdict::Proved => Status::RjcheckProved,
            Verdict::Refuted => Status::RjcheckRefuted,
            Verdict::Undecided => Status::RjcheckUndecided,
        };
        Report::new(status, &report.to_string(), report.to_json())
    }
}

/// Does `work`. The error is the report on bad input, or on a panic, which must not reach C.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> std::result::Result<T, *mut Report> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| {
            let error = rjcheck::Error::input(error);
            Report::new(Status::RjcheckBadInput, &format!("error: {error}\n"), error.to_json())
        }),
        Err(panic) => Err(Report::of(&rjcheck::Report::of_panic(&*panic))),
    }
}

fn answer(
    session: Option<&Session>,
    ask: impl FnOnce(&rjcheck::Session) -> Result<rjcheck::Report>,
) -> *mut Report {
    guarded(|| Ok(Report::of(&ask(&session.ok_or("session is null")?.0)?))).unwrap_or_else(|it| it)
}

/// The caller promises that `pointer` is null, or a string that ends in NUL.
unsafe fn optional<'a>(name: &str, pointer: *const c_char) -> Result<Option<&'a str>> {
    // SAFETY: by that promise.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_str());
    Ok(text.transpose().map_err(|error| format!("{name}: {error}"))?)
}

/// As `optional`.
unsafe fn string<'a>(name: &str, pointer: *const c_char) -> Result<&'a str> {
    // SAFETY: the same promise.
    Ok(unsafe { optional(name, pointer) }?.ok_or_else(|| format!("{name} is null"))?)
}

/// The caller promises that `pointer` is null, or the start of `count` items.
unsafe fn items<'a, T>(name: &str, pointer: *const T, count: usize) -> Result<&'a [T]> {
    // An empty `std::vector` has a null pointer.
    let pointer = if count == 0 { NonNull::dangling().as_ptr() } else { pointer };
    if pointer.is_null() || !pointer.is_aligned() || count > isize::MAX as usize / size_of::<T>() {
        return Err(format!("{name} is null or misaligned, or its length is impossible").into());
    }
    // SAFETY: by that promise, and the checks above.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// The caller promises of both pointers what `optional` needs.
unsafe fn pair(
    session: &rjcheck::Session,
    mut question: PairQuestion,
    dead: *const c_char,
    preconditions: *const c_char,
) -> Result<rjcheck::Report> {
    // SAFETY: by that promise.
    let (dead, set) =
        unsafe { (optional("dead", dead)?, optional("preconditions", preconditions)?) };
    question.dead = dead.unwrap_or_default().parse().map_err(|error| format!("dead: {error}"))?;
    for item in set.unwrap_or_default().split(',').filter(|item| !item.trim().is_empty()) {
        question
            .preconditions
            .push(item.parse().map_err(|error| format!("preconditions: {error}"))?);
    }
    Ok(session.pair(&question)?)
}

/// Starts a session. `settings` is null for the defaults, or a JSON object with any of the keys
/// `allow`, `model`, `budget`, `solver_timeout`, `time_limit`, `memory_limit_mib`, `unroll`,
/// `threads` and `dump_smt`, such as `{"allow": ["nan-payload"], "threads": 1}`.
///
/// On failure it returns null. Unless `error` is null, `*error` is then a report that says why, and
/// otherwise null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rjcheck_session_new(
    settings: *const c_char,
    error: *mut *mut Report,
) -> *mut Session {
    let made = guarded(|| {
        // SAFETY: the header's terms for a string.
        let settings =
            Settings::from_json(unsafe { optional("settings", settings) }?.unwrap_or("{}"));
        Ok(Box::into_raw(Box::new(Session(rjcheck::Session::new(settings?)?))))
    });
    let report = made.err().unwrap_or(null_mut());
    // SAFETY: `error` is null or can be written, and the report is ours to hand over or free.
    unsafe { if error.is_null() { rjcheck_report_free(report) } else { error.write(report) } };
    made.unwrap_or(null_mut())
}

/// Stops the checks that are running on other threads. Each is then undecided, and later ones are
/// answered as usual. It takes a lock, so a signal handler must not call it.
#[unsafe(no_mangle)]
pub extern "C" fn rjcheck_session_cancel(session: Option<&Session>) {
    session.iter().for_each(|session| session.0.cancel());
}

/// Ends a session, which may be null. No check may be running in it. Its reports stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rjcheck_session_free(session: *mut Session) {
    if !session.is_null() {
        // SAFETY: it came from `rjcheck_session_new`, and is freed once.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(unsafe { Box::from_raw(session) })));
    }
}

/// Does this A0 sequence do what this B0 sequence does? Each side is `count` instruction words.
/// `dead` is null, or state that need not match at the end, such as `"v20-v23,vcc_lo"`.
/// `preconditions` is null, or what holds at entry, such as `"exec=0xffffffff,denorm16=3"`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rjcheck_pair_words(
    session: Option<&Session>,
    b0: *const u32,
    b0_count: usize,
    a0: *const u32,
    a0_count: usize,
    dead: *const c_char,
    preconditions: *const c_char,
) -> *mut Report {
    // SAFETY: the header's terms for arrays and strings.
    answer(session, |session| unsafe {
        let question = PairQuestion::new(items("b0", b0, b0_count)?, items("a0", a0, a0_count)?);
        pair(session, question, dead, preconditions)
    })
}

/// As `rjcheck_pair_words`, with each side as assembly.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rjcheck_pair_text(
    session: Option<&Session>,
    b0: *const c_char,
    a0: *const c_char,
    dead: *const c_char,
    preconditions: *const c_char,
) -> *mut Report {
    // SAFETY: the header's terms for strings.
    answer(session, |session| unsafe {
        pair(session, PairQuestion::new(string("b0", b0)?, string("a0", a0)?), dead, preconditions)
    })
}

/// Is this rewrite right for every operand shape and every input? `rule` is the name of a bundled
/// rule, the path of a rule file, or the text of one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rjcheck_rule(
    session: Option<&Session>,
    rule: *const c_char,
) -> *mut Report {
    // SAFETY: the header's terms for a string.
    answer(session, |session| {
        Ok(session.rule(&RuleQuestion::new(unsafe { string("rule", rule) }?)?)?)
    })
}

/// Is this translated code object equivalent to its source? Each side is the bytes of a code object
/// or of a file that holds some. `kernel` is null for all kernels, or a part of one's name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rjcheck_object(
    session: Option<&Session>,
    b0: *const u8,
    b0_size: usize,
    a0: *const u8,
    a0_size: usize,
    kernel: *const c_char,
) -> *mut Report {
    answer(session, |session| {
        // SAFETY: the header's terms for arrays and strings.
        let (b0, a0, kernel) = unsafe {
            (items("b0", b0, b0_size)?, items("a0", a0, a0_size)?, optional("kernel", kernel)?)
        };
        let mut question = ObjectQuestion::new(b0, a0);
        question.kernel = kernel.map(String::from);
        Ok(session.object(&question)?)
    })
}

/// What in these bytes of a file cannot run on A0? Proved means that A0 can run all of it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rjcheck_scan(
    session: Option<&Session>,
    bytes: *const u8,
    size: usize,
) -> *mut Report {
    // SAFETY: the header's terms for an array.
    answer(
        session,
        |it| Ok(it.scan(&ScanQuestion::new([unsafe { items("bytes", bytes, size) }?]))?),
    )
}

/// A null report counts as bad input.
#[unsafe(no_mangle)]
pub extern "C" fn rjcheck_report_status(report: Option<&Report>) -> Status {
    report.map_or(Status::RjcheckBadInput, |report| report.status)
}

/// What the command would print. The string lives as long as the report.
#[unsafe(no_mangle)]
pub extern "C" fn rjcheck_report_text(report: Option<&Report>) -> *const c_char {
    report.map_or(c"", |report| &report.text).as_ptr()
}

/// What the command would print with `--json`. The string lives as long as the report.
#[unsafe(no_mangle)]
pub extern "C" fn rjcheck_report_json(report: Option<&Report>) -> *const c_char {
    report.map_or(c"", |report| &report.json).as_ptr()
}

/// Frees a report, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rjcheck_report_free(report: *mut Report) {
    if !report.is_null() {
        // SAFETY: it came from `Report::new`, and is freed once.
        drop(unsafe { Box::from_raw(report) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_undecided_and_stays_inside() {
        let session = Session(rjcheck::Session::new(Settings::default()).unwrap());
        // SAFETY: the report is fresh from `answer`.
        let report = unsafe { Box::from_raw(answer(Some(&session), |_| panic!("out of luck"))) };
        assert_eq!(report.status, Status::RjcheckUndecided);
        assert!(report.text.to_str().unwrap().contains("internal error: out of luck"));
    }

    #[test]
    fn the_header_is_generated_from_this_file() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
        let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
        let builder = cbindgen::Builder::new().with_config(config);
        let (path, mut header) = (folder.join("include/rjcheck.h"), Vec::new());
        builder.with_src(folder.join("src/lib.rs")).generate().unwrap().write(&mut header);
        if std::env::var_os("RJCHECK_UPDATE").is_some() {
            std::fs::write(&path, &header).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), String::from_utf8(header).unwrap());
    }
}
