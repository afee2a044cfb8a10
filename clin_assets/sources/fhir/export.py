"""The resources of some FHIR files, where they can refer to each other."""

import json
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import xxhash

from clin_assets.core.errors import UserError
from clin_assets.sources.fhir.files import Resource, entries

UNREADABLE = (UserError, AttributeError, LookupError, TypeError, ValueError)
"""A resource whose fields are not of the types that FHIR gives them raises any of these."""
_REFERENCE = re.compile(r"(?:^|/)([A-Z][A-Za-z]+/[^/?]+)(?:/_history/[^/]+)?$")

_TABLES = """
create table resources (type, id, version, digest unique, body);
create index by_id on resources (id, type, version);
create table names (name primary key, resource) without rowid;
create table counts (name primary key, count) without rowid;
create table days (name primary key, day) without rowid;
create table replaced (name primary key) without rowid;
"""


class Export:
    """Holds resources in a nameless file, so that memory does not grow with them."""

    def __init__(self, types: Collection[str]) -> None:
        self.types = types
        self.store = sqlite3.connect("")
        self.store.executescript(_TABLES)

    def close(self) -> None:
        self.store.close()

    def add(self, path: Path, name: str) -> Iterator[str]:
        """Takes in a file, and yields what is wrong with any part of it."""
        for number, entry in enumerate(entries(path), 1):
            if isinstance(entry, UserError):
                yield str(entry)
            elif entry["resource"]["resourceType"] in self.types:
                try:
                    self._add(entry["resource"], entry.get("fullUrl"), f"{name}#{number}")
                except UNREADABLE as error:
                    yield f"resource {number}: {reason(error)}."

    def _add(self, resource: Resource, url: str | None, place: str) -> None:
        kind = resource["resourceType"]
        resource["id"] = str(resource.get("id") or (url and re.split("[/:]", url)[-1]) or place)
        if kind in ("Encounter", "DiagnosticReport"):
            self._add_days(resource, url)
        if kind == "Encounter":
            return
        body = json.dumps(resource)
        updated = resource.get("meta", {}).get("lastUpdated")
        version = datetime.fromisoformat(updated).timestamp() if updated else 0
        digest = xxhash.xxh3_128_digest(body.encode())
        self.store.execute(
            "insert or ignore into resources values (?, ?, ?, ?, ?)", (kind, resource["id"], version, digest, body)
        )
        names = [f"{kind}/{resource['id']}", *filter(None, [url])]
        if kind == "Patient":
            names += map(_by_identifier, resource.get("identifier", []))
        self.store.executemany("insert or replace into names values (?, ?)", [(str(name), digest) for name in names])
        if kind == "DocumentReference" and not is_retracted(resource):
            targets = (link["target"] for link in resource.get("relatesTo", []) if link.get("code") == "replaces")
            older = {_relative(target.get("reference", "")) for target in targets} - {names[0], ""}
            self.store.executemany("insert or ignore into replaced values (?)", [(name,) for name in older])

    def _add_days(self, resource: Resource, url: str | None) -> None:
        results = (_relative(result.get("reference", "")) for result in resource.get("result", []))
        names = {f"{resource['resourceType']}/{resource['id']}", url, *results} - {None, ""}
        with suppress(UserError):
            if on := day(resource, "period.start", "effectiveDateTime", "effectivePeriod.start", "issued"):
                self.store.executemany("insert or ignore into days values (?, ?)", [(name, on) for name in names])

    def day_around(self, resource: Resource) -> str | None:
        """That of the report that lists a resource, or of its encounter."""
        visit = (resource.get("encounter") or resource.get("context") or {}).get("reference", "")
        for name in (f"{resource['resourceType']}/{resource['id']}", f"urn:uuid:{resource['id']}", _relative(visit)):
            if row := self.store.execute("select day from days where name = ?", (name,)).fetchone():
                return str(row[0])
        return None

    def of_type(self, *types: str) -> Iterator[Resource]:
        """In the files' order. Of a resource that was exported again after a change, only the later."""
        query = f"""
            select body from resources as this where type in ({", ".join("?" * len(types))})
            and not exists (select 1 from resources where (id, type) = (this.id, this.type) and version > this.version)
            order by rowid"""
        return (json.loads(body) for (body,) in self.store.execute(query, types))

    def is_replaced(self, resource: Resource) -> bool:
        names = f"DocumentReference/{resource['id']}", f"urn:uuid:{resource['id']}"
        found = self.store.execute("select 1 from replaced where name in (?, ?)", names).fetchone()
        return resource["resourceType"] == "DocumentReference" and bool(found)

    def count(self, name: str) -> int:
        """How many times it has now been asked about `name`."""
        query = "insert into counts values (?, 1) on conflict do update set count = count + 1 returning count"
        return int(self.store.execute(query, (name,)).fetchall()[0][0])

    def find(self, reference: str, source: Resource) -> Resource | None:
        """What `source` refers to, if it is in these files. Nothing is fetched."""
        if reference.startswith("#"):
            return next((inner for inner in source.get("contained", []) if inner.get("id") == reference[1:]), None)
        query = "select body from names inner join resources on resource = digest where name = ?"
        for name in (unquote(reference), _relative(reference)):
            if row := self.store.execute(query, (name,)).fetchone():
                found: Resource = json.loads(row[0])
                return found
        return None

    def patient_id(self, resource: Resource) -> str | None:
        subject = resource.get("subject") or resource.get("patient") or {}
        reference = subject.get("reference") or ("identifier" in subject and _by_identifier(subject["identifier"]))
        if not reference or reference.startswith("#"):
            return None
        relative = _relative(reference)
        if relative.startswith("Patient/"):
            return relative.removeprefix("Patient/")
        if patient := self.find(reference, resource):
            return str(patient["id"])
        return re.split("[:|=]", relative)[-1] if relative.startswith(("Patient?", "urn:")) else None


def reason(error: Exception) -> str:
    return str(error) if isinstance(error, UserError) else "it is not shaped as FHIR R4 says"


def _relative(reference: str) -> str:
    """`Patient/7` for `https://example.org/fhir/Patient/7/_history/2`."""
    found = _REFERENCE.search(reference)
    return found[1] if found and "?" not in reference else reference


def _by_identifier(identifier: dict[str, str]) -> str:
    return f"Patient?identifier={identifier.get('system', '')}|{identifier.get('value')}"


def codes(concept: Any) -> set[str]:
    """Those of a status or a category, be it a code, a concept or a list of concepts."""
    if isinstance(concept, list):
        return set().union(*map(codes, concept))
    if isinstance(concept, dict):
        return {coding.get("code") for coding in concept.get("coding", [])} | codes(concept.get("text"))
    return {concept.lower()} if concept else set()


def is_retracted(resource: Resource) -> bool:
    statuses = codes([resource.get(name) for name in ("status", "docStatus", "verificationStatus")])
    return bool(statuses & {"entered-in-error", "refuted"})


def day(resource: Resource, *fields: str) -> str | None:
    """From the first of `fields` that is there. A bare year or month counts from its first day."""
    for field in fields:
        value: Any = resource
        for name in field.split("."):
            value = value.get(name) or {}
        if value:
            try:
                return datetime.fromisoformat(f"{value[:10]}-01-01"[:10]).date().isoformat()
            except ValueError:
                raise UserError(f"its {field} is not written as YYYY-MM-DD") from None
    return None
