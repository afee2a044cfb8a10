"""The paper's supervised method: a fine-tuned encoder with a sigmoid for each label."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from clin_assets.clinical.codes import SYSTEMS, display_code
from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.core.models import ModelSettings, StartingModel
from clin_assets.core.section import Section
from clin_assets.ml.calls import CHARACTERS_PER_TOKEN
from clin_assets.ml.hub import model_identity
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.baselines import LABEL, PAPER_CAPS, commonest
from clin_assets.studies.extraction.labels import note_systems, unrecorded
from clin_assets.studies.extraction.ranking import Ranking, code_labels
from clin_assets.studies.extraction.schemas import KINDS, findings
from clin_assets.studies.method import Method
from clin_assets.studies.work import Rehearsal, Use

if TYPE_CHECKING:
    from torch import Tensor

THRESHOLDS = np.linspace(0.01, 0.99, 99)
HEAVIEST_WEIGHT = 50.0


class Notes:
    """What the network needs of some notes, by their place. A note's text is copied only while it is read."""

    def __init__(self, data: Data, labels: pd.DataFrame) -> None:
        self.ids, self.texts = data.items["note_id"].tolist(), data.items["text"].array
        self._truths: dict[object, np.ndarray] = {}
        if len(data.labels):
            known = data.labels.merge(labels.reset_index(), on=LABEL)
            self._truths = {
                note: known["index"].to_numpy()[rows] for note, rows in known.groupby("note_id").indices.items()
            }
        notes = data.items[["note_id"]]
        systems = [note_systems(data, notes.assign(kind=kind), labels) for kind in SYSTEMS]
        self._systems = list(zip(*systems, strict=True))
        self._possible = {
            pair: (labels["system"].isin(pair) | labels["system"].isna()).to_numpy() for pair in set(self._systems)
        }
        self._kinds = {kind: (labels["kind"] == kind).to_numpy() for kind in KINDS}
        self._unrecorded = {kind: set(unrecorded(data, kind)) for kind in KINDS}

    def truth(self, place: int) -> np.ndarray:
        """For each label, whether the note has it."""
        truth = np.zeros(len(self.possible(place)), bool)
        truth[self._truths.get(self.ids[place], [])] = True
        return truth

    def possible(self, place: int) -> np.ndarray:
        """For each label, whether it is of the note's ICD version."""
        return self._possible[self._systems[place]]

    def known(self, place: int) -> np.ndarray:
        """For each label, whether it is possible and the note's labels of that kind were recorded."""
        recorded = [mask for kind, mask in self._kinds.items() if self.ids[place] not in self._unrecorded[kind]]
        return self.possible(place) & np.any(recorded, axis=0)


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
        """Read only the first 1,024 tokens, classify from each window's first token, and cap the labels of a note."""

    refits = False

    def fit(self, train: Data, validation: Data) -> None:
        import torch

        from clin_assets.ml.training import Schedule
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

        def note_loss(notes: Notes, place: int) -> "Tensor":
            truth = torch.tensor(notes.truth(place), dtype=torch.float32, device=device)
            counted = torch.tensor(weights * notes.known(place), dtype=torch.float32, device=device)
            return torch.nn.functional.binary_cross_entropy_with_logits(
                network(network.tokens(notes.texts[place])), truth, counted, reduction="sum", pos_weight=positive
            )

        def examples(data: Data) -> list[tuple[Notes, int]]:
            notes = Notes(data, self.labels)
            return [(notes, place) for place in range(len(data))]

        self.history = run_training(
            network,
            examples(train),
            lambda batch: torch.stack([note_loss(*example) for example in batch]).mean(),
            [
                {"params": list(network.head.parameters()), "lr": options.head_rate},
                {"params": list(network.encoder.parameters()), "lr": options.encoder_rate},
            ],
            # One note at a time is held in memory, and a step adds up their gradients.
            Schedule(options.epochs, batch_size=1, accumulation=options.batch_size, patience=options.patience),
            cache=self.context.cache,
            key=(
                model_identity(options.model),
                options.model_dump(exclude={"model"}),
                [train.items, train.labels, validation.items, validation.labels],
                fingerprint(Path(__file__), Path(__file__).with_name("encoder_network.py")),
            ),
            validation=examples(validation),
            before_epoch=lambda epoch: network.thaw(max(0, 2 * (epoch + 1 - options.frozen_epochs))),
        )
        self._tune_thresholds(validation if len(validation) else train)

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

    def probabilities(self, notes: Notes, place: int) -> np.ndarray:
        """One note's, for each of `labels`."""
        import torch

        from clin_assets.ml.training import mixed_precision

        with torch.no_grad(), mixed_precision(self.network.encoder.device):
            logits = self.network(self.network.tokens(notes.texts[place]))
        return logits.sigmoid().cpu().numpy() * notes.possible(place)

    def _eligible(self, kind: str, places: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Those of a kind's labels that may be given, likeliest first."""
        places = places[scores[places] >= THRESHOLDS[0]]
        return places[np.argsort(-scores[places], kind="stable")[: PAPER_CAPS[kind] if self.options.paper else None]]

    def _tune_thresholds(self, data: Data) -> None:
        notes, kinds = Notes(data, self.labels), self.labels.groupby("kind").indices
        right, predicted = ({kind: np.zeros(len(THRESHOLDS)) for kind in kinds} for _ in range(2))
        for place in range(len(data)):
            scores, truth = self.probabilities(notes, place) * notes.known(place), notes.truth(place)
            for kind, of_kind in kinds.items():
                given = self._eligible(str(kind), of_kind, scores)
                passes = scores[given, None] >= THRESHOLDS
                predicted[kind] += passes.sum(axis=0)
                right[kind] += passes[truth[given]].sum(axis=0)
        chosen = {}
        for kind in kinds:
            f1 = right[kind] / (predicted[kind] + max((data.labels["kind"] == kind).sum(), 1))
            chosen[kind] = np.median(THRESHOLDS[f1 == f1.max()])
        self.labels["threshold"] = self.labels["kind"].map(chosen).astype(float)

    def predict(self, data: Data) -> Predictions:
        notes, kinds = Notes(data.unlabelled(), self.labels), self.labels.groupby("kind").indices
        thresholds, ranking = self.labels["threshold"].to_numpy(), Ranking(data)
        columns = ranking.columns(code_labels(self.labels))
        found = []
        for place, note_id in enumerate(notes.ids):
            scores = self.probabilities(notes, place)
            ranking.add(note_id, columns, scores)
            for kind, of_kind in kinds.items():
                given = self._eligible(str(kind), of_kind, scores)
                found += [
                    (note_id, label, float(scores[label])) for label in given if scores[label] >= thresholds[label]
                ]
        pairs = self.labels[["system", "code"]].fillna("").to_numpy()
        labels = self.labels.assign(code=[display_code(system, code) or None for system, code in pairs])
        rows = pd.DataFrame(found, columns=["note_id", "place", "score"]).astype({"place": int})
        return Predictions.done(data, findings(rows.join(labels, on="place")), ranking.table())

    def save(self, folder: Path) -> None:
        self.labels.to_parquet(folder / "labels.parquet", index=False)
        self.network.save(folder)

    def load(self, folder: Path) -> None:
        from clin_assets.studies.extraction.encoder_network import Network

        self.labels = pd.read_parquet(folder / "labels.parquet")
        self.network = Network.load(folder, len(self.labels), self.options.paper)
