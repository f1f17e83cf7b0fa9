// The header is C, and the package gives a C program all that it needs to link.
#include <rjcheck.h>

int main(void) {
  rjcheck_session *session = rjcheck_session_new(NULL, NULL);
  rjcheck_report *report = rjcheck_pair_text(session, "s_mov_b32 s0, 1", "s_movk_i32 s0, 1", NULL, NULL);
  rjcheck_status status = rjcheck_report_status(report);
  rjcheck_report_free(report);
  rjcheck_session_free(session);
  return status;
}
