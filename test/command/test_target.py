"""Where the command's target comes from, and that it changes decisions and no value."""

import os
import subprocess

import pytest

pytestmark = pytest.mark.usefixtures("checkout")

SUM = """func.func @main() {
  %x = stablehlo.iota dim = 1 : tensor<16x65536xi32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %sums = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]
    : (tensor<16x65536xi32>, tensor<i32>) -> tensor<16xi32>
  check.expect_eq_const %sums, dense<2147450880> : tensor<16xi32>
  return
}"""


def metalx(*arguments, source=SUM, variable=""):
    environment = {**os.environ, "METALX_TARGET": variable}
    return subprocess.run(["metalx", *arguments, "-"], input=source, capture_output=True, text=True, env=environment, check=False)


def named(*options, **rest):
    return metalx("explain", *options, **rest).stdout.splitlines()[0].removeprefix("target: ")


def test_the_flag_comes_before_the_module_and_that_before_the_variable():
    marked = 'module attributes {metalx.target = #metalx.target<"m3", {cores = 9}>} {' + SUM + "}"
    assert named() == named("--device", "cpu") == "m1"
    assert named(source=marked, variable="m2-pro") == "m3,cores=9"
    assert named("--target", "h100", source=marked) == "h100"
    assert named(variable="m2-pro") == "m2-pro"
    assert named("--target", "m4,cores=8", variable="m2-pro") == "m4,cores=8"


@pytest.mark.parametrize(("target", "reductions"), [("m1", 1), ("h100", 2), ("m1,cores=96", 2)])
def test_a_target_changes_decisions_and_not_the_result(target, reductions):
    placed = metalx("compile", "--stop-after", "metalx-place", "--target", target).stdout
    assert placed.count("metalx.reduce") == reductions, "16 rows fill 8 cores, and are cut into chunks for 96"
    assert metalx("check", "--device", "cpu", "--target", target).returncode == 0


@pytest.mark.parametrize(("text", "cause"), [("m0", 'no target is named "m0"'), ("m1,cores=0", "cores must be from 1")])
def test_an_invalid_target_is_refused_with_its_cause(text, cause):
    by_flag, by_variable = metalx("explain", "--target", text), metalx("explain", variable=text)
    assert by_flag.returncode != 0 and cause in by_flag.stderr
    assert by_variable.returncode != 0 and cause in by_variable.stderr and "METALX_TARGET" in by_variable.stderr
