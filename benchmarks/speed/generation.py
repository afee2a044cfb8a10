"""Local generation against transformers' `generate` on all the notes in one batch: same precision and prompts."""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.speed.embedding import sample_notes
from clin_assets.core.models import ModelSettings
from clin_assets.ml.causal import load_pretrained
from clin_assets.ml.hardware import best_device, fast_dtype
from clin_assets.ml.llm import LLM
from clin_assets.studies.extraction.prompting.templates import Template, as_json, object_of, phrases

NOTES, NOTE_TOKENS, NEW_TOKENS = 8, 600, 160
ANSWER = as_json({"diagnoses": ["pneumonia", "anemia"], "procedures": ["bronchoscopy"], "medications": ["ceftriaxone"]})
ENDLESS = object_of(diagnoses=phrases(200) | {"minItems": 200})
"""A schema that cannot be met within the cap, so that ours too writes every token, and under a constraint."""


def main(name: str = "HuggingFaceTB/SmolLM2-135M-Instruct") -> None:
    tokenizer = load_pretrained(AutoTokenizer, name, padding_side="left")
    model = load_pretrained(AutoModelForCausalLM, name, dtype=fast_dtype(best_device())).to(best_device())
    texts = [tokenizer.decode(tokenizer.encode(text)[:NOTE_TOKENS]) for text in sample_notes()[: NOTES + 4]]
    notes, examples = texts[:NOTES], [(text, ANSWER) for text in texts[NOTES:]]
    standard = Template.named("extract")
    template = Template(standard.instructions, standard.question, ENDLESS)

    with TemporaryDirectory() as cache:
        llm = LLM("model", ModelSettings(name=name, max_tokens=NEW_TOKENS), Path(cache))
        llm.read(["Loads the model."], lambda text: Template("", "{{note}}", ENDLESS).request(text))
        for title, shots in (("zero-shot", []), ("four-shot", examples)):
            request = partial(template.request, examples=shots)
            started = time.perf_counter()
            readings = llm.read(notes, request)
            ours = time.perf_counter() - started
            assert [reading.usage.output_tokens for reading in readings] == [NEW_TOKENS] * NOTES

            started = time.perf_counter()
            chats = [[message._asdict() for message in request(note).messages] for note in notes]
            inputs = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
            with torch.inference_mode():
                lengths = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}
                model.generate(**inputs.to(model.device), do_sample=False, **lengths)
            theirs = time.perf_counter() - started
            print(
                f"{title}: batched generate {theirs:.1f} s. clin-assets {ours:.1f} s. {theirs / ours:.1f}x", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
