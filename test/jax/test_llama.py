"""The Llama example, on a tiny model with random weights that is saved as Hugging Face saves one."""

import json
import sys

import jax
import numpy as np
import pytest
from built import ROOT
from numpy.testing import assert_allclose
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

sys.path.insert(0, str(ROOT / "examples/llama"))
import chat
import checkpoint
import finetune
import model

WORDS = ["end", "user", "assistant", *"abcdefghijklmnopqrstuvwxyz"]
TEMPLATE = (
    "{% for message in messages %}{{ message.role }} {{ message.content }} {{ eos_token }} {% endfor %}"
    "{% if add_generation_prompt %}assistant{% endif %}"
)
WIDTH, KEY_WIDTH, HIDDEN, LAYERS = 32, 16, 64, 2


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("model"), np.random.default_rng(0)
    config = {"model_type": "llama", "hidden_size": WIDTH, "num_hidden_layers": LAYERS, "num_attention_heads": 4}
    config |= {"num_key_value_heads": 2, "rms_norm_eps": 1e-5, "max_position_embeddings": 64, "eos_token_id": 0}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE, "eos_token": "end"}))
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "end"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))

    layer = {f"self_attn.{name}_proj": (KEY_WIDTH if name in "kv" else WIDTH, WIDTH) for name in "qkvo"}
    layer |= {"mlp.gate_proj": (HIDDEN, WIDTH), "mlp.up_proj": (HIDDEN, WIDTH), "mlp.down_proj": (WIDTH, HIDDEN)}
    layer |= {"input_layernorm": (WIDTH,), "post_attention_layernorm": (WIDTH,)}
    shapes = {f"model.layers.{nth}.{name}": shape for nth in range(LAYERS) for name, shape in layer.items()}
    shapes |= {"model.embed_tokens": (len(WORDS), WIDTH), "lm_head": (len(WORDS), WIDTH), "model.norm": (WIDTH,)}

    def draw(shape):
        return (len(shape) == 1) + random.standard_normal(shape, np.float32) * shape[-1] ** -0.5

    save_file({f"{name}.weight": draw(shape) for name, shape in shapes.items()}, folder / "model.safetensors")
    return str(folder)


def test_greedy_tokens_are_the_cpu_back_ends(folder, capsys):
    chat.main(["h e l l o", "--model", folder, "--weights", "float32", "--tokens", "12", "--compare"])
    printed = capsys.readouterr()
    assert len(printed.out.split()) == 12
    assert "tokens a second on metalx" in printed.err and "The 12 tokens are the CPU back end's" in printed.err


@pytest.mark.slow
def test_the_cache_changes_nothing(folder):
    with jax.default_device(jax.devices("cpu")[0]):
        loaded = checkpoint.Checkpoint(folder)
        weights, prompt = loaded.weights("float32"), [1, 5, 9]
        reply = list(model.generate(loaded.shape, weights, {}, prompt, 6))
        x, _ = model.transform(loaded.shape, weights, {}, np.array([prompt + reply[:-1]]))
        assert model.logits(loaded.shape, weights, x)[0, 2:].argmax(-1).tolist() == reply


@pytest.mark.slow
def test_quantizing_moves_a_weight_by_half_a_level():
    matrix = np.random.default_rng(0).uniform(0, 15, (8, 64)).astype(np.float32)
    assert_allclose(jax.jit(model.Quantized.values)(model.quantize(matrix)), matrix, atol=0.5)


@pytest.mark.slow
def test_a_reply_is_learnt_over_four_bit_weights(folder, tmp_path, capsys):
    messages = [{"role": "user", "content": "a b"}, {"role": "assistant", "content": "x y z"}]
    (tmp_path / "data.jsonl").write_text("\ufeff" + json.dumps({"messages": messages}) + "\r\n", encoding="utf-8")
    common, adapters = ["--model", folder, "--weights", "4bit"], str(tmp_path / "adapters.safetensors")
    finetune.main(
        [str(tmp_path / "data.jsonl"), *common, "--out", adapters, "--steps", "12", "--learning-rate", "0.02"]
    )
    capsys.readouterr()
    chat.main(["a b", *common, "--adapters", adapters, "--tokens", "8"])
    assert capsys.readouterr().out.split() == ["x", "y", "z"]
