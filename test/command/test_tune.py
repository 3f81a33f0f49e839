"""`metalx tune` on the cpu device: what it prints, its record, and what later compiles make of the record."""

import json
import shutil

import pytest
from built import ROOT

PROGRAM = ROOT / "examples/softmax.mlir"


@pytest.fixture(scope="module")
def tuned(metalx, tmp_path_factory):
    """The cache folder after tuning, and what the command printed."""
    cache = tmp_path_factory.mktemp("tuned")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("METALX_CACHE_DIR", str(cache))
        patch.delenv("METALX_CHECK", raising=False)
        return cache, metalx("tune", "--device", "cpu", "--only", "complex", "--target", "h100").stdout.decode()


@pytest.fixture
def record(tuned, tmp_path, monkeypatch):
    """A copy of the record, which commands now use."""
    shutil.copytree(tuned[0], tmp_path / "cache")
    monkeypatch.setenv("METALX_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("METALX_CHECK", "METALX_TARGET"):
        monkeypatch.delenv(name, raising=False)
    (path,) = tmp_path.glob("cache/targets/*.json")
    return path


def target_of(metalx, *options):
    done = metalx("explain", PROGRAM, "--device", "cpu", *options)
    return done.stdout.decode().splitlines()[0].removeprefix("target: "), done.stderr.decode()


def untuned(metalx):
    return metalx("explain", PROGRAM).stdout.decode().splitlines()[0].removeprefix("target: ")


def test_it_prints_what_it_saves_beside_the_profile(tuned, record):
    figures = json.loads(record.read_text())["figures"]
    rows = {words[0]: words[1:] for words in map(str.split, tuned[1].splitlines()) if words}
    assert rows["Rates"] == ["measured", "h100"]
    assert [float(figure) for figure in rows["bandwidth"][:2]] == [figures["bandwidth"], 2400]
    assert figures["wide_tiles"] and "left out" not in tuned[1]
    for tile in figures["wide_tiles"]:
        assert rows["{}x{}x{},{}x{}".format(*tile["size"], *tile["groups"])][-1] == "GFLOP/s"


def test_another_target_lends_its_tiles_but_not_its_safeguards(record):
    saved = json.loads(record.read_text())
    assert saved["profile"] == "m1" and saved["figures"]["word_tiles"][0]["size"][0] == 128
    assert not {"volatile_counters", "dispatch_budget_nanos", "private_bytes"} & set(saved["figures"])


def test_later_compiles_use_the_record_until_it_is_reset(metalx, record):
    target, warnings = target_of(metalx)
    assert f",bandwidth={json.loads(record.read_text())['figures']['bandwidth']}," in target and not warnings
    assert b"0.25, 0.25" in metalx("run", PROGRAM, ROOT / "examples/logits.npy", "--device", "cpu").stdout
    assert target_of(metalx, "--target", "m2") == ("m2", "")
    assert b"Removed" in metalx("tune", "--device", "cpu", "--reset").stdout
    assert target_of(metalx) == (untuned(metalx), "") and not record.exists()
    assert b"no record" in metalx("tune", "--device", "cpu", "--reset").stdout


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:100], "damaged"),
        (lambda text: b"\xff" + text, "cannot be read"),
        (lambda text: text.replace(b'"cpu (', b'"metal ('), "it is for"),
    ],
)
def test_a_bad_record_is_ignored_with_a_warning(metalx, record, spoil, cause):
    record.write_bytes(spoil(record.read_bytes()))
    target, warnings = target_of(metalx)
    assert target == untuned(metalx) and warnings.startswith(f"warning: ignoring {record}") and cause in warnings
