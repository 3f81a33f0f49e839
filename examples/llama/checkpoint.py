"""Reads a model as Hugging Face saves it: its configuration, weights, tokenizer and chat template."""

import argparse
import datetime
import json
import sys
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import snapshot_download
from jinja2.sandbox import ImmutableSandboxedEnvironment
from model import GROUP, MATRICES, Adapters, Shape, Weights, quantize
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

# The values of `model_type` whose layers are Llama's.
FAMILY = ("llama", "mistral", "qwen2")
FILES = ["*config.json", "tokenizer.json", "chat_template.jinja", "model*.safetensors"]
NORMS = ("input_layernorm", "post_attention_layernorm")

type Message = dict[str, str]


def add_options(parser: argparse.ArgumentParser) -> None:
    """The options that say which model to load, and how."""
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on the hub, or a folder")
    parser.add_argument("--weights", choices=["bfloat16", "float32", "4bit"], default="bfloat16")


class Checkpoint:
    def __init__(self, name: str) -> None:
        self.folder = Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=FILES))
        self.config = config = self.read_json("config.json")
        if config.get("model_type") not in FAMILY:
            sys.exit(f"{name} has no config.json whose model_type is one of {', '.join(FAMILY)}")
        if config.get("hidden_act", "silu") != "silu" or "quantization_config" in config:
            sys.exit(f"{name} has an activation other than SiLU, or is quantized already")
        heads = config["num_attention_heads"]
        key_heads = config.get("num_key_value_heads") or heads
        self.shape = Shape(heads, key_heads, config["rms_norm_eps"], tuple(frequencies(config)))
        # Up to the length of a sliding window, it hides nothing.
        window = config.get("use_sliding_window", True) and config.get("sliding_window")
        self.max_tokens: int = min(config["max_position_embeddings"], window or sys.maxsize)
        self.tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json")).compile()
        ends: Any = self.read_json("generation_config.json").get("eos_token_id", config.get("eos_token_id"))
        self.end_tokens: list[int] = ends if isinstance(ends, list) else [ends]

    def read_json(self, name: str) -> dict[str, Any]:
        """The settings in a file, or none if it is missing."""
        path = self.folder / name
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    def weights(self, kind: str) -> Weights:
        """The weights, on the default device. The embedding is never quantized."""
        files = [safe_open(path, "numpy") for path in sorted(self.folder.glob("model*.safetensors"))]
        where = {name: file for file in files for name in file.keys()}  # noqa: SIM118 - a file is no mapping
        dtype = jnp.float32 if kind == "float32" else jnp.bfloat16

        def read(name: str) -> Any:
            if name not in where:
                sys.exit(f"{self.folder} has no model*.safetensors with {name}")
            return where[name].get_tensor(name).astype(dtype)

        def stacked(name: str) -> jax.Array:
            count = self.config["num_hidden_layers"]
            return jnp.asarray(np.stack([read(f"model.layers.{layer}.{name}") for layer in range(count)]))

        layers: Weights = {name: stacked(f"{name}.weight") for name in NORMS}
        for name in MATRICES:
            path = f"{'mlp' if name in ('gate_proj', 'up_proj', 'down_proj') else 'self_attn'}.{name}"
            matrix = stacked(f"{path}.weight")
            layers[name] = quantize(matrix) if kind == "4bit" and matrix.shape[-1] % GROUP == 0 else matrix
            if f"model.layers.0.{path}.bias" in where:
                layers[f"{name}.bias"] = stacked(f"{path}.bias")
        ends = {"embedding": "model.embed_tokens.weight", "norm": "model.norm.weight"}
        if not self.config.get("tie_word_embeddings"):
            ends["head"] = "lm_head.weight"
        return {"layers": layers} | {key: jnp.asarray(read(name)) for key, name in ends.items()}

    def encode(self, messages: list[Message]) -> list[int]:
        """The tokens of a conversation. If the user spoke last, they end where the model's reply starts."""
        settings, separate = self.read_json("tokenizer_config.json"), self.folder / "chat_template.jinja"
        template = separate.read_text(encoding="utf-8") if separate.exists() else settings.get("chat_template")
        if not template:
            # A base model just continues the text.
            return list(self.tokenizer.encode("".join(message["content"] for message in messages)).ids)
        special = {key: value for key, value in settings.items() if key.endswith("_token")}
        special = {key: value["content"] if isinstance(value, dict) else value for key, value in special.items()}
        text = (
            ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
            .from_string(template)
            .render(
                messages=messages,
                add_generation_prompt=messages[-1]["role"] == "user",
                strftime_now=datetime.datetime.now().astimezone().strftime,
                raise_exception=sys.exit,
                **special,
            )
        )
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)


def frequencies(config: dict[str, Any]) -> list[float]:
    """Those of the rotary position embedding."""
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    channels = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    plain = rope.get("rope_theta", config.get("rope_theta", 10000.0)) ** -(np.arange(0, channels, 2) / channels)
    match rope.get("rope_type", rope.get("type", "default")):
        case "default":
            return list(plain.tolist())
        case "llama3":
            # Channels that turn only a few times in the original context are slowed down, to reach further.
            turns = rope["original_max_position_embeddings"] * plain / (2 * np.pi)
            kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
            return list((plain * (kept + (1 - kept) / rope["factor"])).tolist())
        case other:
            sys.exit(f"This example lacks the rotary embedding of type {other!r}")


def save_adapters(adapters: Adapters, path: Path) -> None:
    sides = {f"{name}.{side}": pair[nth] for name, pair in adapters.items() for nth, side in enumerate(["down", "up"])}
    save_file(jax.device_get(sides), path)


def load_adapters(path: Path) -> Adapters:
    sides = jax.device_put(load_file(path))
    return {name: (sides[f"{name}.down"], sides[f"{name}.up"]) for name in MATRICES if f"{name}.down" in sides}
