"""Cargo's profiles, as far as macOS depends on them."""

import tomllib

from built import ROOT


def test_nothing_is_stripped():
    """macOS 27 refuses a dylib that our Rust has stripped."""
    profiles = tomllib.loads((ROOT / "Cargo.toml").read_text())["profile"]
    for profile in (profiles["dev"], profiles["release"]):
        overrides = [profile.get("build-override", {}), *profile.get("package", {}).values()]
        assert profile["strip"] == "none" and not any("strip" in override for override in overrides)
