import traceback

import pytest

from clin_assets.core.errors import UserError
from clin_assets.core.privacy import check_destination, withholding_messages


@pytest.mark.parametrize("url", ["http://127.0.0.1:8000/v1", "http://localhost", "tcp://[::1]:8786"])
def test_restricted_data_may_stay_on_this_machine(url):
    assert check_destination(url, restricted=True, approved=False, section="models.x") is None


@pytest.mark.parametrize(
    "url", ["https://example.invalid", "http://localhost.example.invalid", "http://127.0.0.1@example.invalid"]
)
def test_it_goes_elsewhere_only_with_approval(url):
    with pytest.raises(UserError, match=r"approved_for_restricted = true under \[models\.x\]"):
        check_destination(url, restricted=True, approved=False, section="models.x")
    check_destination(url, restricted=True, approved=True, section="models.x")
    check_destination(url, restricted=False, approved=False, section="models.x")


def test_an_unforeseen_error_keeps_its_type_and_place_but_quotes_no_note():
    note = "marker".upper()
    with pytest.raises(RuntimeError) as raised, withholding_messages(restricted=True):
        {}[note]
    assert raised.value.__context__ is None
    printed = "".join(traceback.format_exception(raised.value))
    assert "KeyError" in printed and "test_privacy.py" in printed and note not in printed
