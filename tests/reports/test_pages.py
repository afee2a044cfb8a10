import html
import re

from hypothesis import given
from hypothesis import strategies as st

from clin_assets.reports.pages import Highlight, marked

offsets = st.integers(-2, 32)


@given(
    st.text("<>&\"' a\n😷", max_size=30),
    st.lists(st.builds(Highlight, offsets, offsets, anchor=st.just(""), title=st.text('<>"a'))),
)
def test_marks_cover_exactly_their_spans_and_leave_the_text_as_it_was(text, spans):
    pieces = re.findall(r"<mark [^<>]*>([^<>]*)</mark>|([^<>]+)", str(marked(text, spans)))
    shown = [(letter, bool(inside)) for inside, outside in pieces for letter in html.unescape(inside or outside)]
    valid = [span for span in spans if 0 <= span.start < span.end <= len(text)]
    assert shown == [(letter, any(s.start <= at < s.end for s in valid)) for at, letter in enumerate(text)]


def test_the_shorter_of_two_overlapping_spans_gives_the_colour():
    page = marked("aspirin allergy", [Highlight(0, 15, "diagnosis"), Highlight(0, 7, "medication")])
    assert re.findall(r'class="(\w+)"[^>]*>([^<]*)', page) == [("medication", "aspirin"), ("diagnosis", " allergy")]
