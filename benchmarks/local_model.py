"""`shell` against a real server and a real small model: does the ledger agree with the server's own counters?

It checks the protocol, not savings. Needs llama.cpp's `llama-server`, and `pip install gguf huggingface-hub`.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import click

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PRICES = {"input": 1.0, "output": 4.0, "cache_read": 0.25}
"""Made up, in dollars a million tokens, so that the ledger has something to add."""
PROMPTS = (
    "What is the capital of France?",
    "Use the bash tool to run `cat notes.txt`, and tell me the gate code.",
    "List the files in this folder.",
    "Write a long story about a lighthouse.",
)


def convert(folder, target):
    """Write a Llama model with tied embeddings as GGUF. llama.cpp's own converter needs PyTorch."""
    import gguf

    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary, special = tokenizer["model"]["vocab"], {t["content"] for t in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in read_tensors(folder / "model.safetensors"):
        if count := heads.get(name.split(".")[-2]):  # The two libraries pair rotary dimensions differently.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kept = weights.astype("float16") if weights.ndim == 2 else weights
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), kept)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def read_tensors(path):
    """NumPy has no bfloat16, which is the upper half of a float32."""
    import numpy

    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in json.loads(data[8:start]).items():
        if name != "__metadata__":
            assert entry["dtype"] == "BF16"
            first, last = entry["data_offsets"]
            halves = numpy.frombuffer(data[start + first : start + last], "<u2")
            yield name, (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])


def model_file():
    from huggingface_hub import hf_hub_download

    from envopt.core.files import cache_folder

    target = cache_folder() / "smollm2-135m-instruct.gguf"
    if not target.exists():
        files = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
        folder = [Path(hf_hub_download(MODEL, name)) for name in files][-1].parent
        target.parent.mkdir(parents=True, exist_ok=True)
        convert(folder, target.with_suffix(".partial"))
        target.with_suffix(".partial").rename(target)
    return target


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as response:
        return response.read().decode()


@contextmanager
def serve(program, log):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "--model", model_file(), "--host", "127.0.0.1", "--port", str(port), "--metrics"]
    command += ["--jinja", "--ctx-size", "4096", "--parallel", "1"]
    command += ["--threads", "1", "--temp", "0"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, env={}) as server:
        try:
            while server.poll() is None:
                with suppress(OSError):
                    get(f"http://127.0.0.1:{port}/health")
                    break
                time.sleep(0.2)
            else:
                raise click.ClickException(f"the server ended: {log.read_text()[-1000:]}")
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def run_tasks(folder, url):
    """The ledger's usage and dollars, and the rollouts."""
    from envopt import api
    from envopt.core.values import Usage
    from envopt.store.run import Run

    (folder / "workspace").mkdir()
    (folder / "workspace/notes.txt").write_text("The gate code is 4711.\n")
    (folder / "tasks.jsonl").write_text("".join(json.dumps({"prompt": text}) + "\n" for text in PROMPTS))
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        del os.environ[name]
    os.environ["OPENAI_BASE_URL"] = f"{url}/v1"
    result = api.evaluate(
        folder / "workspace",
        folder / "tasks.jsonl",
        out=folder / "run",
        target="shell:openai/smol",
        price=["smol=" + ",".join(map(str, PRICES.values()))],
        budget=1,
        jobs=1,
        max_turns=4,
        max_output_tokens=64,
    )
    with Run.open(folder / "run") as run:
        rollouts = list(run.rollouts())
    return sum((rollout.usage for rollout in rollouts), Usage()), result.spent_usd, rollouts


@click.command(help=__doc__)
@click.option("--server", default="llama-server", show_default=True, help="llama.cpp's server.")
def main(server):
    if not (program := shutil.which(server)):
        raise click.UsageError(f"{server} was not found: install llama.cpp, or give --server")
    with tempfile.TemporaryDirectory() as name, serve(program, log := Path(name, "server.log")) as url:
        usage, spent, rollouts = run_tasks(Path(name), url)
        counters = dict(re.findall(r"^llamacpp:(\w+) (\S+)$", get(f"{url}/metrics"), re.MULTILINE))
        # No counter has the cached tokens. The log has each call's whole context, less its last token.
        contexts = [
            int(size) + 1 for size in re.findall(r"stop processing: n_tokens = (\d+)", log.read_text())
        ]
    counted = {
        "input": int(counters["prompt_tokens_total"]),
        "output": int(counters["tokens_predicted_total"]),
    }
    counted["cache_read"] = sum(contexts) - sum(counted.values())
    for rollout in rollouts:
        click.echo(f"{rollout.status:6} {rollout.prompt[:40]!r:44} {rollout.answer[:60]!r}")
    click.echo(f"\n{len(contexts)} calls     ledger     server")
    rows = [(name, getattr(usage, name), count) for name, count in counted.items()]
    rows.append(("microdollars", round(spent * 1e6, 6), sum(PRICES[name] * counted[name] for name in PRICES)))
    for name, ours, theirs in rows:
        click.echo(f"{name:12} {ours:8} {theirs:10}")
    if not contexts or any(ours != theirs for _, ours, theirs in rows):
        raise click.ClickException("the ledger and the server disagree")
