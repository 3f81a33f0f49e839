"""The crates depend on each other as the table in lib/README.md says."""

import re
import tomllib

from built import ROOT

ROW = re.compile(r"^\| (\d): [^|]*\| `([^`]*)` \|[^|]*\|(.*)\|$", re.MULTILINE)
ROWS = ROW.findall((ROOT / "lib/README.md").read_text())
LAYER = {folder: int(layer) for layer, folder, _ in ROWS}
LISTED = {folder: set(re.findall("`([^`]*)`", used)) for _, folder, used in ROWS}


def manifest(folder):
    return tomllib.loads((folder / "Cargo.toml").read_text())


def dependencies(crate):
    """The names of the crates that are linked into `crate`, on any platform."""
    return {name for table in [crate, *crate.get("target", {}).values()] for name in table.get("dependencies", {})}


MEMBERS = [path for member in manifest(ROOT)["workspace"]["members"] for path in ROOT.glob(member) if path.is_dir()]
CRATES = {str(path.relative_to(ROOT)): manifest(path) for path in MEMBERS}
FOLDER = {crate["package"]["name"]: folder for folder, crate in CRATES.items()}
USED = {folder: {FOLDER[name] for name in dependencies(crate) & set(FOLDER)} for folder, crate in CRATES.items()}


def linked(folder):
    """The project's crates that end up in `folder`, itself among them."""
    return {folder}.union(*map(linked, USED[folder]))


def test_the_table_is_true():
    assert USED == LISTED


def test_a_crate_depends_only_on_lower_layers():
    assert [(user, used) for user in USED for used in USED[user] if LAYER[used] >= LAYER[user]] == []


def test_the_runtime_has_no_mlir():
    for folder in linked("lib/c"):
        assert not dependencies(CRATES[folder]) & {"melior", "mlir-sys"}, folder


def test_the_compiler_has_no_device():
    assert "lib/runtime" not in linked("lib/compiler") | linked("lib/plugin")
