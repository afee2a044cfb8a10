"""A record in pieces that an embedder can read whole."""

from collections import OrderedDict
from collections.abc import Iterable

from clin_assets.clinical.sentences import find_sentences
from clin_assets.clinical.wordlists import BUILT_IN
from clin_assets.core.files import fingerprint
from clin_assets.ml.embedder import Embedder, Vectors

WORDS = 150
REMEMBERED_RECORDS = 512

_remembered: OrderedDict[str, Vectors] = OrderedDict()


def passages(texts: Iterable[str], words: int = WORDS) -> list[str]:
    """Whole sentences, joined up to `words` words. No passage spans two texts, and a longer sentence is cut."""
    found: list[str] = []
    for text in texts:
        pieces: list[list[str]] = [[]]
        for start, end in find_sentences(text, BUILT_IN):
            sentence = text[start:end].split()
            for first in range(0, len(sentence), words):
                part = sentence[first : first + words]
                if len(pieces[-1]) + len(part) > words:
                    pieces.append([])
                pieces[-1] += part
        found += (" ".join(piece) for piece in pieces if piece)
    return found


def passage_vectors(embedder: Embedder, texts: list[str]) -> Vectors:
    """Every fold asks for these again. They are kept in memory only, as a bulk job would fill a disk with them."""
    key = fingerprint(embedder.identity, texts)
    if key not in _remembered:
        _remembered[key] = embedder.embed(passages(texts) or [""])
        if len(_remembered) > REMEMBERED_RECORDS:
            _remembered.popitem(last=False)
    return _remembered[key]
