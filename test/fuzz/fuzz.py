"""Compares metalx with XLA's CPU back end on seeded random programs.

Programs run through the PJRT plugin, many in one process. One that does not pass there runs again alone through the
`metalx` command, and is saved with its arguments and XLA's results. With --pipelines, they go through
altered pipelines in mlir-opt instead, and are compared with the plain pipeline.
"""

import argparse
import faulthandler
import logging
import multiprocessing
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import jax
import pipelines
from cases import PATIENCE, Case, difference, problem, run_on, run_xla, save
from generate import generate
from scope import MODES
from shrink import shrink

jax.config.update("jax_enable_x64", True)
logging.getLogger("jax").setLevel(logging.ERROR)
PROCESSES = multiprocessing.get_context("forkserver")
# The most programs in one process, whose caches only grow.
BATCH = 700
LLVM = Path(os.environ.get("MLIR_SYS_220_PREFIX", "/usr/lib/llvm-22"))
OUTCOMES = ["passed", "failed", "without a reference", "not started"]


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("metalx", type=os.path.abspath, help="the metalx command; the plugins must lie beside it")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="the number of programs")
    parser.add_argument("--mode", choices=MODES, default="all", help="favour fusion and loops, or large tensors")
    parser.add_argument("--ops", type=int, default=14, help="the most random steps outside loops and branches")
    parser.add_argument("--pipelines", action="store_true", help="insert upstream's passes, and drop ours")
    parser.add_argument("--mlir-opt", default=LLVM / "bin/mlir-opt", help="the mlir-opt for --pipelines")
    parser.add_argument("--device", help="the device, if not metalx's own choice")
    parser.add_argument("--shrink", action="store_true", help="make each failing program smaller")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="the number of processes")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no program after this long")
    parser.add_argument("--save", type=Path, default=Path("target/fuzz"), help="the folder for failures")
    options = parser.parse_args()
    options.deadline = time.time() + options.seconds
    library = "libmetalx" if options.pipelines else "libmetalx_pjrt"
    options.plugin = Path(options.metalx).with_name(f"{library}.{'dylib' if sys.platform == 'darwin' else 'so'}")
    if not options.plugin.exists():
        parser.error(f"there is no {options.plugin}")
    return options


def make_case(options, seed, quick):
    program = generate(seed, options.mode, options.ops)
    return Case(program.text, program.inputs, run_xla(program.text, program.inputs, quick), program.tolerances)


def run_until_failure(options, seeds, passed):
    """Counts the seeds that pass, up to the first that does not. A fault may have spoiled the device by then."""
    for seed in seeds:
        if time.time() > options.deadline:
            return
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        case = make_case(options, seed, quick=True)
        try:
            results = run_on("subject", case.text, case.inputs)
        except jax.errors.JaxRuntimeError:
            sys.exit(1)
        if difference(case, results):
            case.expected = run_xla(case.text, case.inputs)
            if found := difference(case, results):
                sys.exit(f"seed {seed}: {found}")
        passed.value += 1


def investigate(options, seed, has_reference):
    """Saves and reports a seed that did not pass."""
    case = make_case(options, seed, quick=False)
    has_reference.value = 1
    found = problem(options.metalx, case)
    options.save.mkdir(parents=True, exist_ok=True)
    stem = options.save / f"{options.mode}-{seed}"
    save(case, stem)
    if found and options.shrink:
        case = shrink(case, lambda candidate: problem(options.metalx, candidate))
        found = problem(options.metalx, case) or found
        save(case, stem)
    lines = (found or "fails through the plugin, but not alone through the command").splitlines()
    print("\n  ".join([f"FAIL {stem}.mlir", *(line[:240] for line in lines[:5])]), flush=True)


def run_apart(function, *arguments):
    """Runs a function in a process that may crash. Gives the number that it left, and whether it ended well."""
    number = PROCESSES.Value("i", 0, lock=False)
    process = PROCESSES.Process(target=function, args=(*arguments, number))
    process.start()
    process.join()
    return number.value, process.exitcode == 0


def run_batch(options, seeds):
    outcomes = Counter()
    while seeds and time.time() <= options.deadline:
        passed, ended_well = run_apart(run_until_failure, options, seeds)
        outcomes["passed"] += passed
        seeds = seeds[passed:]
        if seeds and not ended_well:
            has_reference, _ = run_apart(investigate, options, seeds[0])
            if not has_reference:
                print(f"XLA gives no result for seed {seeds[0]}", flush=True)
            outcomes["failed" if has_reference else "without a reference"] += 1
            seeds = seeds[1:]
    return outcomes + Counter({"not started": len(seeds)})


def compare_with_xla(options, seeds):
    # Under a name of its own, so that an installed metalx package does not register a second one.
    os.environ["PJRT_NAMES_AND_LIBRARY_PATHS"] = f"subject:{options.plugin}"
    os.environ["JAX_PLATFORMS"] = "cpu,subject"
    rounds = -(-options.count // (options.jobs * BATCH))
    size = -(-options.count // (options.jobs * rounds))
    with ThreadPoolExecutor(options.jobs) as threads:
        batches = [seeds[at : at + size] for at in range(0, len(seeds), size)]
        return sum(threads.map(lambda batch: run_batch(options, batch), batches), Counter())


def try_pipeline(options, seed):
    return pipelines.try_seed(options, seed) if time.time() <= options.deadline else "not started"


def compare_pipelines(options, seeds):
    os.environ["JAX_PLATFORMS"] = "cpu"
    with ProcessPoolExecutor(options.jobs, PROCESSES) as processes:
        outcomes = Counter(processes.map(partial(try_pipeline, options), seeds))
    print(", ".join(f"{outcomes[name]} {name}" for name in pipelines.OUTCOMES))
    return outcomes + Counter(passed=sum(outcomes[name] for name in pipelines.OUTCOMES))


def main():
    options = parse_options()
    if options.device:
        os.environ["METALX_DEVICE"] = options.device
    PROCESSES.set_forkserver_preload(["jax", "jax.numpy"])
    seeds = range(options.first, options.first + options.count)
    outcomes = (compare_pipelines if options.pipelines else compare_with_xla)(options, seeds)
    print(", ".join(f"{outcomes[name]} {name}" for name in OUTCOMES if outcomes[name] or name in OUTCOMES[:2]))
    sys.exit(1 if outcomes["failed"] or not outcomes["passed"] else 0)


if __name__ == "__main__":
    main()
