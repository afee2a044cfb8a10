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
from clin_assets.ml.embedder_runtime import CompiledEncoder, open_session

WEIGHT_LEVELS = (127, 63)
"""A processor without VNNI overflows on the first, which the probes then show."""
MEAN_COSINE, LEAST_COSINE = 0.996, 0.99
SAMPLES = [
    "Anemia",
    "Chronic kidney disease, stage 3 (moderate)",
    "She was admitted with chest pain, and went home on aspirin 81 mg daily after a stent was placed.",
    "Inclusion criteria: age 18-75 years; HbA1c > 7.5%; able to give consent. Exclusion criteria: pregnancy or "
    "breast feeding; chemotherapy within 4 weeks; any condition that, in the investigator's opinion, bars taking part.",
    "A 58-year-old man came to the emergency department with three days of fever, cough and shortness of breath. He "
    "smokes, and has hypertension. On examination his temperature was 38.9 C, and crackles were heard at the right "
    "base. A radiograph showed consolidation. WBC 14.2, Na 133. He was given ceftriaxone and azithromycin, and "
    "improved. What should he do next? Follow up with Dr. ___ in 2 weeks.",
]
"""Texts that show which channels are loud."""
PROBES = [
    "HTN",
    "CKD",
    "  Type 2 Diabetes Mellitus, without complications\n",
    "Platelets < 100,000/µL; naïve to anti-TNFα therapy.",
    "Biopsy of the left breast found invasive ductal carcinoma, and she chose a lumpectomy with radiation.",
    "The wound was cleaned and closed, and healed well over the next three weeks. " * 40,
]
"""Texts on which a compiled model must agree with the original."""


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
        tokenizer = _save_text_handling(model, folder)
        traced = _trace(model)
        activations = _activations(traced, [tokenizer.encode(text).ids for text in SAMPLES])
        for levels in (*WEIGHT_LEVELS * quantize, None):
            graph = _quantized(traced, activations, levels) if levels else onnx.load_from_string(traced)
            onnx.save(graph, folder / "model.onnx")
            vectors = CompiledEncoder(folder)(PROBES)
            cosines = (vectors * expected).sum(axis=1) / np.linalg.norm(vectors, axis=1)
            if cosines.mean() >= MEAN_COSINE and cosines.min() >= LEAST_COSINE:
                return
    say(f"The embedder in {source} does not compile for ONNX Runtime, so it runs in PyTorch, more slowly.")
    (folder / "model.onnx").unlink(missing_ok=True)


def _save_text_handling(model: Any, folder: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_str(model.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(model.max_seq_length, direction=model.tokenizer.truncation_side)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "prompt.txt").write_text(model.prompts.get(model.default_prompt_name, ""), encoding="utf-8")
    return tokenizer


class _Unpadded(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.model({"input_ids": ids, "attention_mask": torch.ones_like(ids)})["sentence_embedding"]


def _trace(model: Any) -> bytes:
    stream = BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Unpadded(model).eval(),
            (model.preprocess(SAMPLES[2:3] * 2)["input_ids"],),
            stream,
            input_names=["ids"],
            dynamic_axes={"ids": {0: "texts", 1: "tokens"}},
            opset_version=20,
            dynamo=False,
        )
    return stream.getvalue()


def _products(graph: onnx.GraphProto) -> list[tuple[onnx.NodeProto, onnx.TensorProto]]:
    """Each product with a matrix of weights, and that matrix."""
    weights = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    return [
        (node, weights[node.input[1]]) for node in graph.node if node.op_type == "MatMul" and node.input[1] in weights
    ]


def _activations(traced: bytes, texts: list[list[int]]) -> dict[str, np.ndarray]:
    """What each product is given when the model reads `texts`, one row a token."""
    model = onnx.load_from_string(traced)
    names = list(dict.fromkeys(node.input[0] for node, _ in _products(model.graph)))
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = open_session(model.SerializeToString())
    runs = zip(*(session.run(names, {"ids": np.array([ids])}) for ids in texts), strict=True)
    return {
        name: np.concatenate([values.reshape(-1, values.shape[-1]) for values in run])
        for name, run in zip(names, runs, strict=True)
    }


def _quantized(traced: bytes, activations: dict[str, np.ndarray], levels: int) -> onnx.ModelProto:
    """Products in 8 bits. A token has one scale, so its few loud channels are turned down, and their weights up."""
    model = onnx.load_from_string(traced)
    graph, replacements, smoothed = model.graph, {}, set()

    def constant(name: str, value: np.ndarray | np.generic) -> str:
        graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    step, zero = constant("8bit.step", np.float32(1 / 127)), constant("8bit.zero", np.uint8(128))
    last, tiny = constant("8bit.axis", np.array([-1])), constant("8bit.tiny", np.float32(1e-20))
    for node, tensor in _products(graph):
        source, target, weight = node.input[0], node.output[0], numpy_helper.to_array(tensor)
        peaks, mean = np.abs(activations[source]).max(axis=0), activations[source].mean(axis=0)
        damping = np.sqrt(np.maximum(peaks / np.quantile(peaks, 0.9).clip(1e-9), 1)).astype(np.float32)
        raised = weight * damping[:, None]
        scales = np.abs(raised).max(axis=0).clip(1e-20) / levels
        rounded = np.round(raised / scales)
        # Rounding shifts the mean output by a known amount, which a bias takes back.
        bias = mean @ weight - (mean / damping) @ (rounded * scales)
        steps = []
        if source not in smoothed:
            smoothed.add(source)
            steps += [
                ("Mul", [source, constant(f"{source}.by", 1 / damping)], f"{source}.smooth"),
                ("Abs", [f"{source}.smooth"], f"{source}.sizes"),
                ("ReduceMax", [f"{source}.sizes", last], f"{source}.largest"),
                ("Add", [f"{source}.largest", tiny], f"{source}.peak"),
                ("Div", [f"{source}.smooth", f"{source}.peak"], f"{source}.unit"),
                ("QuantizeLinear", [f"{source}.unit", step, zero], f"{source}.levels"),
            ]
        weights = constant(f"{target}.levels", rounded.astype(np.int8))
        operands = [f"{source}.levels", weights, step, constant(f"{target}.scales", scales), zero]
        steps += [
            ("MatMulIntegerToFloat", operands, f"{target}.unit"),
            ("Mul", [f"{target}.unit", f"{source}.peak"], f"{target}.rounded"),
            ("Add", [f"{target}.rounded", constant(f"{target}.bias", bias)], target),
        ]
        replacements[target] = [
            helper.make_node(kind, inputs, [output], domain="" if onnx.defs.has(kind) else "com.microsoft")
            for kind, inputs, output in steps
        ]
    nodes = [new for node in graph.node for new in replacements.get(node.output[0], [node])]
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    opsets = [*model.opset_import, helper.make_opsetid("com.microsoft", 1)]
    rebuilt = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    return helper.make_model(rebuilt, opset_imports=opsets, ir_version=model.ir_version)
