"""Runs random programs through altered pipelines in stock mlir-opt, as a host compiler might.

A pipeline is our passes one by one, with upstream's passes inserted at random places, and sometimes with one of ours
dropped. The program must give the values that the plain pipeline gives. If a pass was dropped, it may be refused
instead, with a source location and the name of a pass to run.
"""

import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random

from cases import PATIENCE, Case, Failure, difference, run_command, save
from generate import generate
from shrink import shrink

UPSTREAM = ["cse", "canonicalize", "sccp", "symbol-dce", "loop-invariant-code-motion"]
# The chance of an insertion at each place. Sparse pipelines leave most of the IR as our passes wrote it, and in dense
# ones upstream's passes work on each other's output.
DENSITIES = [0.03, 0.1, 0.4]
# The share of pipelines that drop a pass.
DROP_CHANCE = 0.3
OUTCOMES = ["gave the same program", "gave the same values", "were refused for a dropped pass"]
SAME_PROGRAM, SAME_VALUES, REFUSED = OUTCOMES


@dataclass(frozen=True)
class Tools:
    """The paths of the `metalx` command, of mlir-opt and of the plugin."""

    metalx: str
    mlir_opt: str
    plugin: Path

    def run(self, command, text):
        try:
            done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=PATIENCE, check=False)
        except subprocess.TimeoutExpired:
            raise Failure("did not finish") from None
        if done.returncode:
            raise Failure(f"status {done.returncode}: {done.stderr.decode()}")
        return done

    def opt(self, text, *flags):
        return self.run([self.mlir_opt, f"--load-pass-plugin={self.plugin}", *flags], text)

    def lower(self, text, passes):
        """The module after `passes`, with the locations that a later refusal needs."""
        return self.opt(text, *(f"--{name}" for name in passes), "--mlir-print-debuginfo").stdout.decode()

    def compile(self, text, *flags):
        return self.run([self.metalx, "compile", "-", *flags], text).stdout


@cache
def passes_of(tools, flag="stablehlo-to-metal"):
    """The passes that a flag stands for, in order."""
    command = [tools.mlir_opt, f"--load-pass-plugin={tools.plugin}", f"--{flag}", "--dump-pass-pipeline"]
    dump = subprocess.run(command, input="", capture_output=True, text=True, check=False).stderr
    return re.findall(r"metalx-[\w-]+", dump[: dump.index(")")])


@cache
def stages(tools):
    """The passes of each stage."""
    flags = re.findall(r"--(metalx-[\w-]+)", tools.opt("", "--help").stdout.decode())
    return {flag: passes_of(tools, flag) for flag in set(flags) - set(passes_of(tools)) if len(passes_of(tools, flag)) > 1}


@dataclass(frozen=True)
class Change:
    """Upstream's pass `inserted` before our pass at `position`; or, with none, that pass of ours left out."""

    position: int
    inserted: str | None = None


def pipeline(ours, changes):
    """The names of the passes to run."""
    names = []
    for position in range(len(ours) + 1):
        names += [change.inserted for change in changes if change.position == position and change.inserted]
        if Change(position) not in changes:
            names += ours[position : position + 1]
    return names


def spell(tools, changes):
    """The flags of a pipeline, with one flag for each stage that is whole."""
    flags = "".join(f"--{name} " for name in pipeline(passes_of(tools), changes))
    for stage, passes in stages(tools).items():
        flags = flags.replace("".join(f"--{name} " for name in passes), f"--{stage} ")
    return flags.strip()


def working_positions(tools, text):
    """The positions of the passes that change this program. Most of the others would not be missed."""
    printing = ["--mlir-print-ir-after-all", "--mlir-print-ir-after-change", "--mlir-elide-elementsattrs-if-larger=1"]
    dumps = tools.opt(text, "--stablehlo-to-metal", *printing).stderr.decode()
    working = set(re.findall(r"IR Dump After .*\((metalx-[\w-]+)\)", dumps))
    return [position for position, name in enumerate(passes_of(tools)) if name in working]


def random_changes(tools, random, text):
    changes, density = [], random.choice(DENSITIES)
    for position in range(len(passes_of(tools)) + 1):
        while random.random() < density:
            changes.append(Change(position, random.choice(UPSTREAM)))
    if random.random() < DROP_CHANCE:
        changes.append(Change(random.choice(working_positions(tools, text))))
    return changes


def is_helpful_refusal(tools, message):
    """Whether the command or mlir-opt ended in order, and its first error has a place and names a pass or a stage."""
    error = re.match(r"status 1: .*?:[1-9]\d*:\d+: error: (.*)", message)
    if not error or "internal error" in message:
        return False
    return bool(set(re.findall(r"metalx-[\w-]+", error[1])) & {*passes_of(tools), *stages(tools), "metalx-msl"})


def outcome(tools, case, changes, dtypes):
    """One of `OUTCOMES`, or else a `Failure`. If a case needs results, it gets the plain pipeline's as `dtypes`."""
    try:
        lowered = tools.lower(case.text, pipeline(passes_of(tools), changes))
        compiled = tools.compile(lowered)
    except Failure as failure:
        if any(not change.inserted for change in changes) and is_helpful_refusal(tools, str(failure)):
            return REFUSED
        raise
    if compiled == tools.compile(tools.lower(case.text, passes_of(tools))):
        return SAME_PROGRAM
    if case.expected is None:
        results = run_command(tools.metalx, case.text, case.inputs)
        case.expected = [array.view(dtype) for array, dtype in zip(results, dtypes, strict=True)]
    if found := difference(case, run_command(tools.metalx, lowered, case.inputs)):
        raise Failure(found)
    return SAME_VALUES


def problem(tools, case, changes, dtypes):
    """What goes wrong with a case in a pipeline, or None."""
    try:
        outcome(tools, case, changes, dtypes)
    except Failure as failure:
        return str(failure)
    return None


def fewest(changes, fails):
    """Some of `changes` of which `fails` still holds, and from which no single one can be taken."""
    size = len(changes)
    while size > 1:
        size, start = (size + 1) // 2, 0
        while start < len(changes):
            fewer = changes[:start] + changes[start + size :]
            if fails(fewer):
                changes = fewer
            else:
                start += size
    return changes


def try_seed(options, seed):
    """The outcome of one seed. A failure is saved, and reported with the smallest pipeline that shows it."""
    tools = Tools(options.metalx, options.mlir_opt, options.plugin)
    program = generate(seed, options.mode, options.ops)
    # The command respells the constants that MLIR 22 cannot read.
    text = tools.compile(program.text, "--emit", "stablehlo").decode()
    case = Case(text, program.inputs, None, program.tolerances)
    changes = random_changes(tools, Random(f"pipeline {seed}"), text)
    try:
        return outcome(tools, case, changes, program.dtypes)
    except Failure as failure:
        found = str(failure)
    changes = fewest(changes, lambda fewer: problem(tools, case, fewer, program.dtypes))
    if options.shrink:
        case = shrink(case, lambda candidate: problem(tools, candidate, changes, None))
    found = problem(tools, case, changes, program.dtypes) or found
    options.save.mkdir(parents=True, exist_ok=True)
    stem = options.save / f"pipeline-{options.mode}-{seed}"
    save(case, stem)
    lines = [spell(tools, changes), *(line[:240] for line in found.splitlines()[:3])]
    print("\n  ".join([f"FAIL {stem}.mlir", *lines]), flush=True)
    return "failed"
