"""Link the top-level folders into the package, for editable installs only."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LinkFolders(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            return
        folders = ["twinbayes/analytic", "twinbayes/models", "twinbayes/validation"]
        for name in [*folders, ".editable/twinbayes"]:
            link = Path(self.root, name)
            link.parent.mkdir(exist_ok=True)
            if not link.is_symlink():
                link.symlink_to(Path("..", link.name), target_is_directory=True)
