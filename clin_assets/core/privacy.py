"""The one gate between restricted data and any other machine."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from urllib.parse import urlsplit

from clin_assets.core.errors import UserError, foreseen


def is_loopback(url: str) -> bool:
    """Whether `url` names this machine. No name is looked up, so the check itself sends nothing."""
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_destination(url: str, *, restricted: bool, approved: bool, section: str) -> None:
    """Refuse, before any connection, to send restricted data to `url`, as set under `[section]`."""
    if restricted and not approved and not is_loopback(url):
        raise UserError(
            f"The data is restricted, and {urlsplit(url).hostname} is not this machine. If that service keeps "
            f"nothing, trains on nothing and has no person read it, set approved_for_restricted = true under "
            f'[{section}]. For public or synthetic data, set sensitivity = "open" under [data], or pass --open '
            f"to extract, jargon or match."
        )


@contextmanager
def withholding_messages(restricted: bool) -> Iterator[None]:
    """Let an unforeseen error out with its type and place but not its message, which may quote a note."""
    try:
        yield
    except Exception as error:
        if known := foreseen(error):
            raise known from None
        if not restricted:
            raise
        reason = error.strerror if isinstance(error, OSError) else "its message is withheld, as the data is restricted"
        account = f"{type(error).__name__} ({reason}), at:\n{''.join(traceback.format_tb(error.__traceback__))}"
    else:
        return
    # Raised out here, and cut loose, because loggers print the errors that an error was raised from.
    try:
        raise RuntimeError(account)
    except RuntimeError as withheld:
        withheld.__context__ = None
        raise
