"""Runs the speed benchmarks that are named, or all of them, one at a time."""

import subprocess
import sys

ALL = ("releases", "cohort", "linker", "embedding", "generation", "matching", "scoring", "interfaces", "learning")

failed = []
for name in sys.argv[1:] or ALL:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.speed.{name}"]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else None)
