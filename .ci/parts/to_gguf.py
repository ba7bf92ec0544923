"""Downloads a small Llama-architecture model with BF16 weights and writes it as an F16 GGUF file, without torch.

Usage: to_gguf.py REPOSITORY CHAT_TEMPLATE OUTPUT
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray


def add_hyperparameters(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special_ids = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(
        [gguf.TokenType.CONTROL if index in special_ids else gguf.TokenType.NORMAL for index in range(len(vocabulary))]
    )
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def iterate_tensors(safetensors: bytes) -> Iterator[tuple[str, NDArray[Any]]]:
    data_start = 8 + int.from_bytes(safetensors[:8], "little")
    header = json.loads(safetensors[8:data_start])
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise SystemExit(f"{name} is {entry['dtype']}, and only BF16 is read")
        begin, end = entry["data_offsets"]
        bf16_values = np.frombuffer(safetensors, "<u2", (end - begin) // 2, data_start + begin)
        yield name, (bf16_values.astype("<u4") << 16).view("<f4").reshape(entry["shape"])


def add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], safetensors: bytes) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in iterate_tensors(safetensors):
        if head_count := rotary_heads.get(name.split(".")[-2]):  # llama.cpp interleaves the halves of each head
            tensor = tensor.reshape(head_count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        output_tensor = tensor.astype("<f2") if tensor.ndim == 2 else tensor
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)) or name, output_tensor)


def main(repository: str, template: str, output: str) -> None:
    def download_file(name: str) -> bytes:
        return Path(hf_hub_download(repository, name)).read_bytes()

    config = json.loads(download_file("config.json"))
    writer = gguf.GGUFWriter(output, "llama")
    add_hyperparameters(writer, config)
    add_tokenizer(writer, config, json.loads(download_file("tokenizer.json")))
    writer.add_chat_template(Path(template).read_text())
    add_weights(writer, config, download_file("model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
