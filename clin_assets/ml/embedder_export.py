"""Compiles a sentence-transformers model for ONNX Runtime, and keeps the result only if it gives the same vectors."""

import warnings
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers
from onnx import helper, numpy_helper
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer

from clin_assets.core.errors import UserError
from clin_assets.core.progress import say
from clin_assets.ml.embedder import CompiledEncoder

BLOCK_SIZE = 64
LEAST_COSINE = 0.998
PROBES = [
    "HTN",
    "  Type 2 Diabetes Mellitus, without complications\n",
    "Platelets < 100,000/µL; naïve to anti-TNFα therapy.",
    "She was admitted with chest pain, and went home on aspirin 81 mg daily after a stent was placed.",
    "The wound was cleaned and closed, and healed well over the next three weeks. " * 40,
]


def load_original(source: Path, device: str | None, **model_options: Any) -> Any:
    transformers.logging.disable_progress_bar()
    try:
        return SentenceTransformer(
            str(source), device=device, local_files_only=True, model_kwargs={"dtype": torch.float32, **model_options}
        )
    except (OSError, ValueError) as error:
        raise UserError(f"{source} cannot be loaded as a sentence-transformers model: {error}") from None


def export(source: Path, folder: Path, quantize: bool) -> None:
    """Write the fastest faithful `model.onnx` into `folder`, or none if the model has to run as it is."""
    model = load_original(source, "cpu", attn_implementation="eager")
    expected = model.encode(PROBES, batch_size=1, normalize_embeddings=True, show_progress_bar=False)
    # The exporter and the runtime each have their own errors for a model that they cannot take.
    with suppress(Exception):
        _save_text_handling(model, folder)
        traced = _trace(model)
        for eight_bits in (True, False) if quantize else (False,):
            graph = onnx.load_from_string(traced)
            onnx.save(_quantized(graph) if eight_bits else graph, folder / "model.onnx")
            vectors = CompiledEncoder(folder)(PROBES)
            if ((vectors * expected).sum(axis=1) / np.linalg.norm(vectors, axis=1)).min() >= LEAST_COSINE:
                return
    say(f"The embedder in {source} does not compile for ONNX Runtime, so it runs in PyTorch, more slowly.")
    (folder / "model.onnx").unlink(missing_ok=True)


def _save_text_handling(model: Any, folder: Path) -> None:
    tokenizer = Tokenizer.from_str(model.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(model.max_seq_length, direction=model.tokenizer.truncation_side)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "prompt.txt").write_text(model.prompts.get(model.default_prompt_name, ""), encoding="utf-8")


class _OneText(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.model({"input_ids": ids, "attention_mask": torch.ones_like(ids)})["sentence_embedding"]


def _trace(model: Any) -> bytes:
    stream = BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _OneText(model).eval(),
            (model.preprocess(PROBES[3:4])["input_ids"],),
            stream,
            input_names=["ids"],
            dynamic_axes={"ids": {1: "tokens"}},
            opset_version=20,
            dynamo=False,
        )
    return stream.getvalue()


def _quantized(model: onnx.ModelProto) -> onnx.ModelProto:
    """Products with weights in 8 bits, scaled block by block: one scale a tensor loses ten times as much."""
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        weight = weights.get(node.input[1]) if node.op_type == "MatMul" else None
        if weight is None or len(weight.dims) != 2 or weight.dims[0] % BLOCK_SIZE:
            continue
        inputs, outputs = weight.dims
        blocks = numpy_helper.to_array(weight).T.reshape(outputs, -1, BLOCK_SIZE)
        scales = np.abs(blocks).max(axis=2).clip(1e-20) / 127
        levels = (np.round(blocks / scales[..., None]) + 128).astype(np.uint8)
        names = [f"{node.output[0]}.levels", f"{node.output[0]}.scales"]
        graph.initializer.extend(map(numpy_helper.from_array, (levels, scales), names))
        shape = {"K": inputs, "N": outputs, "bits": 8, "block_size": BLOCK_SIZE, "accuracy_level": 4}
        operands, results = [node.input[0], *names], list(node.output)
        node.CopyFrom(helper.make_node("MatMulNBits", operands, results, domain="com.microsoft", **shape))
    for unused in weights.keys() - {name for node in graph.node for name in node.input}:
        graph.initializer.remove(weights[unused])
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model
