"""The one gate between restricted data and any other machine."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from clin_assets.core.errors import UserError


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
            f"[{section}]. For public or synthetic data, set sensitivity = \"open\" under [data], or pass --open "
            f"to extract, jargon or match."
        )
