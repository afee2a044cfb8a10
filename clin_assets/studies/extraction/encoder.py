"""The paper's supervised method: a fine-tuned encoder with a sigmoid for each label."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from clin_assets.clinical.codes import display_code
from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.core.models import ModelSettings, StartingModel
from clin_assets.core.section import Section
from clin_assets.ml.calls import CHARACTERS_PER_TOKEN
from clin_assets.ml.hub import model_identity
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.baselines import LABEL, PAPER_CAPS, commonest
from clin_assets.studies.extraction.labels import note_systems
from clin_assets.studies.extraction.schemas import KINDS, findings
from clin_assets.studies.method import Method
from clin_assets.studies.work import Rehearsal, Use

if TYPE_CHECKING:
    from torch import Tensor

THRESHOLDS = np.linspace(0.01, 0.99, 99)
HEAVIEST_WEIGHT = 50.0


class _Note(NamedTuple):
    tokens: np.ndarray
    labels: np.ndarray
    """The places of its labels."""
    possible: np.ndarray
    """Whether each label is of the note's ICD version. Notes of one version share the array."""


class Encoder(Method):
    """Reads the whole note in windows, with attention for each label."""

    class Options(Section):
        model: StartingModel = "emilyalsentzer/Bio_ClinicalBERT"
        """A Hugging Face encoder, by name or folder."""
        epochs: PositiveInt = 50
        """The most epochs."""
        patience: PositiveInt = 10
        """Stop after this many epochs with no better validation loss."""
        frozen_epochs: NonNegativeInt = 2
        """Epochs that train only the heads. After them, two more layers thaw each epoch, from the top."""
        batch_size: PositiveInt = 4
        """Notes to each step."""
        head_rate: PositiveFloat = 1e-3
        """The heads' learning rate."""
        encoder_rate: PositiveFloat = 2e-5
        """The encoder's learning rate."""
        max_labels: PositiveInt = 10_000
        """Learn only this many of the commonest labels."""
        paper: bool = False
        """Read only the first 1,024 tokens, and classify from the first token of each window."""

    refits = False

    def fit(self, train: Data, validation: Data) -> None:
        import torch

        from clin_assets.ml.training import Plan
        from clin_assets.ml.training import train as run_training
        from clin_assets.studies.extraction.encoder_network import Network

        options = self.options
        self.labels = commonest(train.labels).head(options.max_labels)
        if self.labels.empty:
            raise UserError("The encoder needs labels, and the training notes have none.")
        self.network = network = Network(options.model, len(self.labels), options.paper)
        shares = (self.labels["notes"] / len(train)).clip(upper=1).to_numpy()
        network.start_from(self.labels["name"].fillna(self.labels["code"]).tolist(), shares)
        device = network.encoder.device
        odds = (1 - shares) / shares
        # A label's full odds, as the paper weights it, make rare labels fire on every note.
        positive = torch.tensor(np.clip(odds if options.paper else odds**0.25, 1, HEAVIEST_WEIGHT)).float().to(device)
        # The three kinds count alike, however many labels each has.
        weights = 1 / self.labels.groupby("kind")["kind"].transform("size").to_numpy()

        def note_loss(note: _Note) -> "Tensor":
            truth = torch.zeros(len(weights), device=device)
            truth[note.labels] = 1
            counted = torch.tensor(weights * note.possible, dtype=torch.float32, device=device)
            return torch.nn.functional.binary_cross_entropy_with_logits(
                network(note.tokens), truth, counted, reduction="sum", pos_weight=positive
            )

        held_out = list(self._notes(validation))
        notes = list(self._notes(train))
        self.history = run_training(
            network,
            notes,
            lambda batch: torch.stack([note_loss(note) for note in batch]).mean(),
            [
                {"params": list(network.head.parameters()), "lr": options.head_rate},
                {"params": list(network.encoder.parameters()), "lr": options.encoder_rate},
            ],
            # One note at a time is held in memory, and a step adds up their gradients.
            Plan(options.epochs, batch_size=1, accumulation=options.batch_size, patience=options.patience),
            cache=self.context.cache,
            key=(
                model_identity(options.model),
                options.model_dump(exclude={"model"}),
                [train.items, train.labels, validation.items, validation.labels],
                fingerprint(Path(__file__), Path(__file__).with_name("encoder_network.py")),
            ),
            validation=held_out,
            before_epoch=lambda epoch: network.thaw(max(0, 2 * (epoch + 1 - options.frozen_epochs))),
        )
        self._tune_thresholds(*((held_out, validation) if held_out else (notes, train)))

    def rehearse(self, train: Data, validation: Data, scored: Data, work: Rehearsal) -> None:
        from clin_assets.studies.extraction.encoder_network import PAPER_TOKENS

        options = self.options
        settings = ModelSettings.model_construct(name=options.model, precision="float32")
        use = work.uses.setdefault(Path(options.model).name, Use(settings, generates=False))
        tokens = train.items["text"].str.len().mean() / CHARACTERS_PER_TOKEN
        tokens = min(tokens, PAPER_TOKENS) if options.paper else tokens
        labels = min(len(commonest(train.labels)), options.max_labels)
        weights = use.size.parameters + labels * use.size.width * (1 if options.paper else 3) if use.size else 0
        use.train(len(train), tokens, options.epochs, options.batch_size, weights)
        use.encode(len(scored), tokens)
        # Its last checkpoint and the saved method, in float32.
        work.disk["weights"] += 2 * 4 * weights

    def _notes(self, data: Data) -> Iterator[_Note]:
        places: dict[object, np.ndarray] = {}
        if len(data.labels):
            known = data.labels.merge(self.labels.reset_index(), on=LABEL)
            places = {note: group.to_numpy(copy=True) for note, group in known.groupby("note_id")["index"]}
        systems = [note_systems(data, data.items[["note_id"]].assign(kind=kind), self.labels) for kind in KINDS[:2]]
        possible = {
            pair: (self.labels["system"].isin(pair) | self.labels["system"].isna()).to_numpy()
            for pair in set(zip(*systems, strict=True))
        }
        for note, text, *pair in zip(data.items["note_id"], data.items["text"], *systems, strict=True):
            yield _Note(self.network.tokens(text), places.get(note, np.zeros(0, int)), possible[tuple(pair)])

    def _likeliest(self, note: _Note, kinds: dict[str, np.ndarray]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each kind, the places and probabilities of as many labels as its cap allows."""
        import torch

        from clin_assets.ml.training import mixed_precision

        with torch.no_grad(), mixed_precision(self.network.encoder.device):
            scores = self.network(note.tokens).sigmoid().cpu().numpy() * note.possible
        best = {
            kind: some[np.argsort(-scores[some], kind="stable")[: PAPER_CAPS[kind]]] for kind, some in kinds.items()
        }
        return {kind: (places, scores[places]) for kind, places in best.items()}

    def _tune_thresholds(self, notes: list[_Note], data: Data) -> None:
        kinds = self.labels.groupby("kind").indices
        right, predicted = ({kind: np.zeros(len(THRESHOLDS)) for kind in kinds} for _ in range(2))
        for note in notes:
            for kind, (places, scores) in self._likeliest(note, kinds).items():
                passes = scores[:, None] >= THRESHOLDS
                predicted[kind] += passes.sum(axis=0)
                right[kind] += passes[np.isin(places, note.labels)].sum(axis=0)
        chosen = {}
        for kind in kinds:
            f1 = right[kind] / (predicted[kind] + max((data.labels["kind"] == kind).sum(), 1))
            chosen[kind] = np.median(THRESHOLDS[f1 == f1.max()])
        self.labels["threshold"] = self.labels["kind"].map(chosen).astype(float)

    def predict(self, data: Data) -> Predictions:
        kinds, thresholds = self.labels.groupby("kind").indices, self.labels["threshold"].to_numpy()
        found = [
            (note_id, place, score)
            for note_id, note in zip(data.items["note_id"], self._notes(data), strict=True)
            for places, scores in self._likeliest(note, kinds).values()
            for place, score in zip(places.tolist(), scores.tolist(), strict=True)
            if score >= thresholds[place]
        ]
        pairs = self.labels[["system", "code"]].fillna("").to_numpy()
        labels = self.labels.assign(code=[display_code(system, code) or None for system, code in pairs])
        rows = pd.DataFrame(found, columns=["note_id", "place", "score"]).astype({"place": int})
        return Predictions.done(data, findings(rows.join(labels, on="place")))

    def save(self, folder: Path) -> None:
        self.labels.to_parquet(folder / "labels.parquet", index=False)
        self.network.save(folder)

    def load(self, folder: Path) -> None:
        from clin_assets.studies.extraction.encoder_network import Network

        self.labels = pd.read_parquet(folder / "labels.parquet")
        self.network = Network.load(folder, len(self.labels), self.options.paper)
