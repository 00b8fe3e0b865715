"""The image of 0.2.0 ignored a file's `state_dir`, so obeying it now could leave the counts behind."""

import os
from pathlib import Path

from monitor.config.load import default_variable
from monitor.config.settings import Settings
from monitor.errors import MonitorError
from monitor.state.database import FILE_NAME, folder_for


def refuse_to_leave_default_state(settings: Settings) -> None:
    """Raises if the settings file names a new folder, while the image's own holds counts."""
    default = os.environ.get(default_variable("MONITOR_STATE_DIR"), "").strip()
    if not default or os.environ.get("MONITOR_STATE_DIR", "").strip():
        return
    folder = folder_for(settings)
    if os.path.exists(Path(default, FILE_NAME)) and not os.path.exists(folder / FILE_NAME):
        raise MonitorError(
            f"`state_dir` is {folder}, which holds no counts, but {default} does. To keep them, remove `state_dir` "
            "from the settings, or move them there. To count afresh, start once with --reset, which leaves them as "
            "they are."
        )
