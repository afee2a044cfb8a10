import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from clin_assets.clinical import numbered as module
from clin_assets.clinical.numbered import Rewording, Splitting, Trait, numbered

LENGTH, UPPER, TAIL = Trait(len, np.int64), Rewording(str.upper), Splitting(lambda word: list(word[1:]))


def drawn_words(seed):
    draw = random.Random(seed)
    return ["".join(draw.choices("abcdefgh", k=draw.randint(1, 5))) for _ in range(draw.randrange(40))]


def check(text, words):
    letters, sources = TAIL.of(UPPER.of(text))
    assert text.words == words
    assert LENGTH.of(text).tolist() == list(map(len, words))
    assert letters.words == [letter for word in words for letter in word[1:].upper()]
    assert sources.tolist() == [place for place, word in enumerate(words) for _ in word[1:]]


def test_answers_are_those_of_asking_each_word():
    for words in [[], *map(drawn_words, range(100))]:
        check(numbered(words), words)


def test_a_full_register_is_left_to_its_texts(monkeypatch):
    monkeypatch.setattr(module, "MOST_WORDS", 50)
    texts = [(numbered(words), words) for words in map(drawn_words, range(50))]
    assert len({text.register for text, _ in texts}) > 5
    for text, words in texts:
        check(text, words)


def test_threads_may_read_at_once():
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda words: check(numbered(words), words), map(drawn_words, range(1000, 2000))))
