// rjcheck proves that gfx1250 A0 machine code does what its B0 original does, or shows an input on
// which it does not. Strings are UTF-8 and end in NUL. A check always returns a report, also for
// bad input, and the caller frees it.
//
// This file is generated from bindings/c/src/lib.rs: RJCHECK_UPDATE=1 scripts/test header

#ifndef RJCHECK_H
#define RJCHECK_H

#include <stddef.h>
#include <stdint.h>

// The values are the command's exit status.
typedef enum rjcheck_status {
  RJCHECK_PROVED = 0,
  RJCHECK_REFUTED = 1,
  RJCHECK_BAD_INPUT = 2,
  RJCHECK_UNDECIDED = 3,
} rjcheck_status;

// The answer to a question.
typedef struct rjcheck_report rjcheck_report;

// Answers questions. It owns its threads and remembers each proof, so keep one for many checks.
// Threads can share it, but a forked child cannot.
typedef struct rjcheck_session rjcheck_session;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Starts a session. `settings` is null for the defaults, or a JSON object with any of the keys
// `allow`, `model`, `budget`, `solver_timeout`, `time_limit`, `memory_limit_mib`, `unroll`,
// `threads` and `dump_smt`, such as `{"allow": ["nan-payload"], "threads": 1}`.
//
// On failure it returns null. Unless `error` is null, `*error` is then a report that says why, and
// otherwise null.
struct rjcheck_session *rjcheck_session_new(const char *settings, struct rjcheck_report **error);

// Stops the checks that are running on other threads. Each is then undecided, and later ones are
// answered as usual. It takes a lock, so a signal handler must not call it.
void rjcheck_session_cancel(const struct rjcheck_session *session);

// Ends a session, which may be null. No check may be running in it. Its reports stay valid.
void rjcheck_session_free(struct rjcheck_session *session);

// Does this A0 sequence do what this B0 sequence does? Each side is `count` instruction words.
// `dead` is null, or state that need not match at the end, such as `"v20-v23,vcc_lo"`.
// `preconditions` is null, or what holds at entry, such as `"exec=0xffffffff,denorm16=3"`.
struct rjcheck_report *rjcheck_pair_words(const struct rjcheck_session *session,
                                          const uint32_t *b0,
                                          size_t b0_count,
                                          const uint32_t *a0,
                                          size_t a0_count,
                                          const char *dead,
                                          const char *preconditions);

// As `rjcheck_pair_words`, with each side as assembly.
struct rjcheck_report *rjcheck_pair_text(const struct rjcheck_session *session,
                                         const char *b0,
                                         const char *a0,
                                         const char *dead,
                                         const char *preconditions);

// Is this rewrite right for every operand shape and every input? `rule` is the name of a bundled
// rule, the path of a rule file, or the text of one.
struct rjcheck_report *rjcheck_rule(const struct rjcheck_session *session, const char *rule);

// Is this translated code object equivalent to its source? Each side is the bytes of a code object
// or of a file that holds some. `kernel` is null for all kernels, or a part of one's name.
struct rjcheck_report *rjcheck_object(const struct rjcheck_session *session,
                                      const uint8_t *b0,
                                      size_t b0_size,
                                      const uint8_t *a0,
                                      size_t a0_size,
                                      const char *kernel);

// What in these bytes of a file cannot run on A0? Proved means that A0 can run all of it.
struct rjcheck_report *rjcheck_scan(const struct rjcheck_session *session,
                                    const uint8_t *bytes,
                                    size_t size);

// A null report counts as bad input.
enum rjcheck_status rjcheck_report_status(const struct rjcheck_report *report);

// What the command would print. The string lives as long as the report.
const char *rjcheck_report_text(const struct rjcheck_report *report);

// What the command would print with `--json`. The string lives as long as the report.
const char *rjcheck_report_json(const struct rjcheck_report *report);

// Frees a report, which may be null.
void rjcheck_report_free(struct rjcheck_report *report);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RJCHECK_H */
