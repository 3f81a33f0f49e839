"""The back end after a fork and after an interrupt."""

FORK = """
import os, signal, sys, jax, numpy as np
double = jax.jit(lambda x: x * 2)
earlier = double(np.ones(8, "f"))
if (child := os.fork()) == 0:
    signal.alarm(20)
    for use in (lambda: double(np.ones(8, "f")), lambda: double(earlier), lambda: jax.jit(lambda: earlier + 1)()):
        try:
            np.asarray(use())
        except Exception as error:
            print("fork" in str(error))
    sys.exit()
print(os.waitpid(child, 0)[1], double(earlier)[0])
"""
INTERRUPT = """
import signal, time, jax, jax.numpy as jnp, numpy as np
step = lambda _, x: jnp.sin(x[::-1]) + 1
loop = jax.jit(lambda x: jax.lax.fori_loop(0, 10**6, step, x)).lower(x := np.ones(1 << 20, "f")).compile()
double = jax.jit(lambda x: x * 2)
double(1.0).block_until_ready()
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.3)
try:
    loop(x).block_until_ready()
except KeyboardInterrupt:
    start = time.process_time()
    print(double(2.0), time.process_time() - start < 3)
"""


def test_a_forked_child_is_told_why_it_has_no_device(python):
    """JAX's own CPU back end crashes when a forked child exits, so it is left out."""
    assert python("-W", "ignore", "-c", FORK, JAX_PLATFORMS="metalx").split() == ["True", "True", "True", "0", "4.0"]


def test_the_call_after_an_interrupt_does_not_wait_for_the_whole_queue(python):
    """A full queue of this loop is a minute of the cpu device's time."""
    assert python("-c", INTERRUPT).split() == ["4.0", "True"]
