import random
import re

from clin_assets.clinical.memo import Memo
from clin_assets.clinical.numbered import numbered
from clin_assets.clinical.ranges import ByCode, Codes
from clin_assets.clinical.words import Phrases, Tokens, split_words


def test_tokens_keep_their_offsets_and_leave_out_only_space():
    draw = random.Random(0)
    for _ in range(300):
        text = "".join(draw.choices("aZé5.,'s_ \n\t-²", k=draw.randrange(30)))
        tokens = Tokens(text)
        assert [text[start:end] for start, end in zip(tokens.starts, tokens.ends, strict=True)] == tokens.written
        assert "".join(tokens.written) == re.sub(r"\s", "", text)
        assert tokens.words == split_words(text)


def test_the_longest_phrase_wins_but_crosses_no_bound():
    phrases, words = Phrases({"no": 1, "no sign of": 2, "of": 3}), ["no", "sign", "of", "no", "sign"]
    assert list(phrases.find(words)) == [(0, 3, 2), (3, 4, 1)]
    assert list(phrases.find(words, bounds={2})) == [(0, 1, 1), (2, 3, 3), (3, 4, 1)]


def test_an_ignored_word_stands_only_inside_a_phrase():
    phrases = Phrases({"ruled out": True, "ruled": False}, ignoring={"fully"})
    assert list(phrases.find(["fully", "ruled", "fully", "out", "fully"])) == [(1, 4, True)]
    assert list(phrases.find(["ruled", "fully"])) == [(0, 1, False)]


def test_a_memo_stays_bounded_and_right():
    memo, words = Memo(len), list(map(str, range(70_000)))
    assert memo.each(words) == list(map(len, words))
    assert len(memo) < len(words)


def test_phrases_are_the_same_in_a_list_and_in_numbered_words():
    draw = random.Random(0)
    for _ in range(300):
        keys = [" ".join(draw.choices("abcd", k=draw.randint(1, 3))) for _ in range(4)]
        phrases, words = (
            Phrases({key: key for key in keys}, ignoring={"-"}),
            draw.choices("abcde-", k=draw.randrange(12)),
        )
        assert list(phrases.find(numbered(words), {3})) == list(phrases.find(words, {3}))


def test_rules_are_found_by_code_in_their_order():
    rules = ByCode([(Codes("C00-D49"), "neoplasm"), (Codes("D1 I50"), "other")])
    assert [rules.of(code) for code in ("D126", "I509", "D50", "")] == [["neoplasm", "other"], ["other"], [], []]
