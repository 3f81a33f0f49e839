"""The script through which a plain `cargo build` finds LLVM, on this system and on an imitation of a Mac."""

import shutil
import subprocess

import pytest
from built import ROOT

FINDER = ROOT / ".cargo/llvm/bin/llvm-config"


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def mac(tmp_path):
    """Runs the script where `uname` says Darwin and Homebrew lies in `tmp_path`."""
    write_script(tmp_path / "bin/uname", "echo Darwin")
    (tmp_path / "bin/sed").symlink_to(shutil.which("sed"))
    environment = {"PATH": f"{tmp_path}/bin:{FINDER.parent}", "HOMEBREW_PREFIX": str(tmp_path)}
    return lambda option: subprocess.run([FINDER, option], env=environment, capture_output=True, text=True, check=False)


def install(homebrew, formula, version):
    prefix = homebrew / "opt" / formula
    answers = {"--version": version, "--prefix": prefix, "--bindir": prefix / "bin", "--system-libs": "-lm -lzstd -lz"}
    write_script(prefix / "bin/llvm-config", f"case $1 in {' '.join(f'{k}) echo {v};;' for k, v in answers.items())} esac")
    write_script(prefix / "bin/mlir-tblgen", "")
    return prefix


def test_it_finds_the_llvm_of_this_system():
    assert subprocess.run([FINDER, "--version"], capture_output=True, text=True, check=True).stdout.startswith("22.")


@pytest.mark.parametrize("formula", ["llvm@22", "llvm"])
def test_it_finds_homebrews_llvm_and_zstd(mac, tmp_path, formula):
    prefix = install(tmp_path, formula, "22.1.0")
    write_script(tmp_path / "lib/libzstd.dylib", "")
    assert mac("--prefix").stdout == f"{prefix}\n"
    assert mac("--system-libs").stdout == f"-lm {tmp_path}/lib/libzstd.dylib -lz\n"


def test_without_the_right_version_it_says_what_to_install(mac, tmp_path):
    install(tmp_path, "llvm", "23.1.0")
    done = mac("--prefix")
    assert done.returncode == 1 and "brew install llvm@22" in done.stderr
