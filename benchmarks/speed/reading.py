"""The CPU time and memory that reading notes takes, from FHIR and from CSV: `python benchmarks/speed/reading.py`."""

import base64
import csv
import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

NOTE = "Seen today for gout, with K <3.5.\nTakes allopurinol 300 mg daily. No fever.\n" * 26
COUNTS = (10_000, 100_000)


def reference(number: int) -> str:
    attachment = {"contentType": "text/plain", "data": base64.b64encode(f"{number} {NOTE}".encode()).decode()}
    about = {
        "resourceType": "DocumentReference",
        "id": f"n{number}",
        "subject": {"reference": f"Patient/{number // 9}"},
    }
    return json.dumps(about | {"date": "2024-03-15T10:00:00Z", "content": [{"attachment": attachment}]})


def write(path: Path, count: int) -> None:
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerow(["note_id", "text"])
            csv.writer(file).writerows((f"n{number}", f"{number} {NOTE}") for number in range(count))
        elif path.suffix == ".ndjson":
            file.writelines(f"{reference(number)}\n" for number in range(count))
        else:
            file.write('{"resourceType": "Bundle", "entry": [')
            file.writelines(f'{"," if number else ""}{{"resource": {reference(number)}}}' for number in range(count))
            file.write("]}")


def read(path: Path) -> None:
    from clin_assets.studies.notes import note_batches

    start = time.process_time()
    count = sum(map(len, note_batches(path)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{path.suffix:8} {count:8,} notes {time.process_time() - start:6.2f} s {peak:5.0f} MB", flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        read(Path(sys.argv[1]))
    else:
        for suffix, count in ((suffix, count) for suffix in (".ndjson", ".json", ".csv") for count in COUNTS):
            with TemporaryDirectory() as folder:
                write(path := Path(folder, f"notes{suffix}"), count)
                # A process for each, so that the peak is that of one reading.
                subprocess.run([sys.executable, __file__, path], check=True)
