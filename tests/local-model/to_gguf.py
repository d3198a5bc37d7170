"""Converts a SmolLM2 checkpoint to an 8-bit GGUF file. conda-forge's llama.cpp comes without a converter.

usage: to_gguf.py CHECKPOINT_FOLDER OUTPUT_FILE
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np

EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0


def describe(writer: gguf.GGUFWriter, folder: Path) -> None:
    shape, tokenizer, chat = (
        json.loads((folder / f"{name}.json").read_text("utf-8")) for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    for add, key in [
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_rope_freq_base, "rope_theta"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_bos_token_id, "bos_token_id"),
        (writer.add_eos_token_id, "eos_token_id"),
    ]:
        add(shape[key])
    writer.add_rope_dimension_count(shape["hidden_size"] // shape["num_attention_heads"])

    numbers = tokenizer["model"]["vocab"]
    tokens = sorted(numbers, key=numbers.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])


def add_weights(writer: gguf.GGUFWriter, folder: Path) -> None:
    shape = json.loads((folder / "config.json").read_text("utf-8"))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape["num_hidden_layers"])
    heads = {"q_proj": shape["num_attention_heads"], "k_proj": shape["num_key_value_heads"]}
    file = np.memmap(folder / "model.safetensors", np.uint8, "r")
    data = 8 + int.from_bytes(file[:8].tobytes(), "little")
    for name, entry in json.loads(file[8:data].tobytes()).items():
        if name == "__metadata__":
            continue
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}; only BF16 checkpoints are read")
        start, end = (data + offset for offset in entry["data_offsets"])
        # A bfloat16 is the upper half of a float32.
        weights = (file[start:end].view("<u2").astype("<u4") << 16).view("<f4").reshape(entry["shape"])
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp interleaves the two halves of each head.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        target = names.get_name(name, try_suffixes=(".weight",))
        if weights.ndim == 1:
            writer.add_tensor(target, np.array(weights))
        else:
            writer.add_tensor(target, gguf.quantize(np.array(weights), EIGHT_BITS), raw_dtype=EIGHT_BITS)


if __name__ == "__main__":
    output = gguf.GGUFWriter(sys.argv[2], "llama")
    describe(output, Path(sys.argv[1]))
    add_weights(output, Path(sys.argv[1]))
    output.write_header_to_file()
    output.write_kv_data_to_file()
    output.write_tensors_to_file()
    output.close()
