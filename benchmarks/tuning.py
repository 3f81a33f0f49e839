"""How close `metalx tune` brings a foreign profile to the one that was fitted to the card.

    python benchmarks/tuning.py [--multiprocessors all 8] [NAME or GROUP...]

On the `cuda` device, it tunes from the rates and tiles of `m1`, and times the workloads at full size under that record
and under the `h100` profile. It needs JAX and the metalx package, and leaves the user's own records alone.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent


def milliseconds(environment: dict[str, str], names: list[str]) -> dict[str, float]:
    command = [sys.executable, str(HERE / "via_jax.py"), "time", str(HERE / "workloads.py"), "--full", *names]
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False).stdout
    rows = [json.loads(line) for line in output.splitlines()]
    if failures := [row for row in rows if "failure" in row]:
        print(*failures, sep="\n", file=sys.stderr)
    return {row["name"]: row.get("ms", float("nan")) for row in rows}


def compare(metalx: str, multiprocessors: str, names: list[str]) -> float:
    """Prints the times of each workload, and returns the geometric mean of their ratios. A failure makes it NaN."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {
            "JAX_PLATFORMS": "metalx,cpu",
            "METALX_DEVICE": "cuda",
            "METALX_TARGET": "",
            "METALX_CACHE_DIR": cache,
            "METALX_CUDA_MULTIPROCESSORS": "" if multiprocessors == "all" else multiprocessors,
        }
        start = time.perf_counter()
        subprocess.run([metalx, "tune", "--target", "m1"], env=environment, check=True)
        print(f"Tuning took {time.perf_counter() - start:.0f} s.\n", flush=True)
        tuned = milliseconds(environment, names)
        profile = milliseconds(environment | {"METALX_TARGET": "h100"}, names)
    ratios = {name: tuned.get(name, float("nan")) / profile.get(name, float("nan")) for name in tuned | profile}
    print("| Workload | h100, ms | tuned, ms | tuned / h100 |\n|---|---:|---:|---:|")
    for name, ratio in ratios.items():
        print(f"| `{name}` | {profile.get(name)} | {tuned.get(name)} | {ratio:.2f} |")
    return statistics.geometric_mean(ratios.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--multiprocessors", nargs="+", default=["all", "8"], metavar="N", help="default: all 8")
    parser.add_argument("--metalx", default=str(HERE.parent / "target/release/metalx"), help="the command")
    options = parser.parse_args()
    for count in options.multiprocessors:
        mean = compare(options.metalx, count, options.names)
        print(f"\nWith {count} multiprocessors, tuned / h100 has the geometric mean {mean:.3f}.\n", flush=True)


if __name__ == "__main__":
    main()
