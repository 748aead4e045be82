"""Everything that loading a model of format version 2 needs beyond the current format.

Its test for strangers attributes many strangers' texts on corpora unlike those that it was fitted
on, so it is not used, and nor are the error rates that describe it. Its `distorted` view masks only
ASCII letters.
"""

from typing import Any

from iliad_cls.model.base import Shapes

FORMAT_VERSION = 2


def get_unused_shapes(stored_shapes: Shapes) -> Shapes:
    """Return the arrays of the test for strangers, which may have any shape."""
    return {key: shape for key, shape in stored_shapes.items() if key.startswith("strangers/")}


def convert_manifest(contents: dict[str, Any]) -> dict[str, Any]:
    """Return the stored `model.json` with `about` and `branches` as the current format has them."""
    about = {key: value for key, value in contents["about"].items() if key != "capitals"}
    about |= {"error_rates": [], "held_out_works": []}
    branches = [
        entry | {"masks_only_ascii": True} if entry["kind"] == "style" else entry
        for entry in contents["branches"]
    ]
    return contents | {"about": about, "branches": branches}
