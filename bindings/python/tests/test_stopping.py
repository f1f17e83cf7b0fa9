import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import rjcheck

# To prove this, z3 would have to show that 2^61 - 1 has no factors.
HARD = "s_mul_hi_u32 s2, s0, s1\ns_mul_i32 s3, s0, s1\ns_xor_b32 s2, s2, 0x1fffffff\ns_or_not1_b32 s2, s2, s3", "s_cmp_eq_u32 0, 0"
EASY = "s_mov_b32 s0, 1", "s_movk_i32 s0, 1"
ENDLESS = [
    lambda session: session.pair(*HARD, dead="s2,s3"),
    lambda session: session.run("a: s_branch a", [0], step_limit=1 << 60),
]


@pytest.mark.parametrize("ask", ENDLESS)
def test_ctrl_c_stops_a_question(ask):
    session = rjcheck.Session(budget=4_000_000_000, solver_timeout=1e6)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer can only fire if the question lets go of the GIL.
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            ask(session)
    finally:
        signal.signal(signal.SIGINT, before)
    assert session.pair(*EASY)


def test_another_thread_can_cancel():
    session = rjcheck.Session()
    with ThreadPoolExecutor() as pool:
        check = pool.submit(ENDLESS[0], session)
        while wait([check], timeout=0.1).not_done:
            session.cancel()
    assert (check.result().verdict, check.result().reasons[0].kind) == ("undecided", "cancelled")


def test_a_forked_child_gets_a_session_of_its_own():
    own = rjcheck.Session()
    assert rjcheck.pair(*EASY) and own.pair(*EASY)

    def child():
        assert rjcheck.pair(*EASY)
        with pytest.raises(RuntimeError, match="fork"):
            own.pair(*EASY)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
