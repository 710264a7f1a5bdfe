"""Progress, Ctrl-C, errors across threads, and the kernel cache."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import rrecpy as rr
from rrecpy.runtime.progress import Part

E = rr.eval_model(rr.sample_ratings(60, 50, 900), 4, seed=1)
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")
SLOW = """
import time, rrecpy as rr
@rr.register_algorithm("slow")
def slow(train, rng):
    time.sleep(0.5)
    return lambda users: [[3.0] * train.shape[1]] * len(users)
rr.eval_pred(rr.eval_model(rr.sample_ratings(), 3), "slow", n_jobs=1)
"""


def on_a_terminal(script, **environment):
    import pty
    import termios

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    process = subprocess.Popen([sys.executable, "-c", script], stderr=theirs, env=os.environ | environment)
    os.close(theirs)
    shown = b""
    try:
        while chunk := os.read(ours, 4096):
            shown += chunk
    except OSError:  # Linux reports the end of a terminal's output so.
        pass
    os.close(ours)
    assert process.wait() == 0
    return shown.decode()


@posix
def test_a_bar_shows_on_a_terminal_and_not_in_a_pipe():
    assert "slow  67%|" in on_a_terminal(SLOW)
    piped = subprocess.run([sys.executable, "-c", SLOW], capture_output=True, check=True)
    assert piped.stdout + piped.stderr == b""


@posix
def test_the_first_run_says_that_it_compiles_and_the_next_does_not(tmp_path):
    script = "import rrecpy as rr; rr.eval_pred(rr.eval_model(rr.sample_ratings()), 'ibknn', progress=True)"
    assert "compiling" in on_a_terminal(script, NUMBA_CACHE_DIR=str(tmp_path))
    assert "compiling" not in on_a_terminal(script, NUMBA_CACHE_DIR=str(tmp_path))


@posix
def test_ctrl_c_ends_endless_training_and_its_threads():
    script = """
import signal, threading, time, rrecpy as rr
signal.signal(signal.SIGINT, signal.default_int_handler)
e = rr.eval_model(rr.sample_ratings())
rr.eval_pred(e, "funk", steps=1)
try:
    print("started", flush=True)
    rr.eval_pred(e, "funk", steps=10**9)
except KeyboardInterrupt:
    while threading.active_count() > 1:
        time.sleep(0.01)
    print(len(rr.eval_pred(e, "funk", steps=1)))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "started\n"
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=120)[0] == "6\n"
        finally:
            process.kill()


def test_folds_run_at_once_with_one_blas_thread_and_the_setting_comes_back():
    together, inside = threading.Barrier(4, timeout=120), set()

    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    @rr.register_algorithm("meeting", parallel=True)
    def meeting(train, rng):
        together.wait()
        inside.update(blas_threads())
        return lambda users: np.ones((len(users), train.shape[1]))

    rr.eval_pred(E, "persmean")
    with threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        rr.eval_pred(E, "meeting", n_jobs=4)
        assert blas_threads() == before
    assert inside == {1}


def test_own_algorithms_run_one_at_a_time_with_the_users_blas():
    calls = []

    @rr.register_algorithm("loner")
    def loner(train, rng, *, up=0):
        calls.append(
            (
                threading.current_thread(),
                *{pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"},
            )
        )
        return lambda users: np.ones((len(users), train.shape[1]))

    rr.eval_pred(E, "persmean")
    with threadpool_limits(2, user_api="blas"):
        rr.compare(E, [loner, "als", rr.tune(loner, {"up": [0, 1]}, metric="MAE")], metric="MAE", n_jobs=4)
        rr.train_test(E, ["als", loner], n_jobs=4)
    assert calls == [(threading.current_thread(), 2)] * (4 + 4 * 3 + 4)


def test_an_error_in_a_fold_reaches_the_caller():
    rr.register_algorithm("broken", parallel=True)(lambda train, rng: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rr.eval_pred(E, "broken", n_jobs=3)


def test_an_algorithm_may_call_the_library():
    @rr.register_algorithm("wrapped")
    def wrapped(train, rng):
        matrix = rr.predict(rr.rrecsys(train, "slope_one")).to_numpy()
        return lambda users: matrix[users]

    np.testing.assert_allclose(*(rr.eval_pred(E, name)["globalRMSE"] for name in ("wrapped", "slope_one")))


@pytest.mark.parametrize("name", ["funksvd", "als", "wals", "bpr"])
def test_setting_up_leaves_the_bar_to_the_steps(name, monkeypatch):
    advance, moves = Part.advance, []

    def recording(part, amount):
        if part.whole is None:
            moves.append(amount)
        advance(part, amount)

    monkeypatch.setattr(Part, "advance", recording)
    rr.rrecsys(E.data, name, steps=10, n_jobs=1)
    assert max(moves) < 0.2
