"""Child processes that do not outlive their parent."""

import os
import signal
import time
from threading import Thread


def end_with(parent: int, whole_group: bool = False) -> None:
    """Kill this process, or its group, once `parent` is gone. A parent that is killed outright cannot do so itself."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(0 if whole_group else os.getpid(), signal.SIGKILL)

    Thread(target=watch, daemon=True).start()
