"""TensorBoard, with an HParams table that shows every setting that differs.

Its front end shows five settings by default, and has no option for that number. `board` runs this
module in place of `tensorboard.main`, with the same flags.
"""

import io
import re
import sys
import zipfile

from tensorboard import assets, default, main_lib, program

# The minified statement that follows the sorting of the columns, with those that differ first.
_COLUMN_LIMIT = re.compile(rb"(\.info\.differs\?-1:1\);let \w+=)Math\.min\(5,(\w+)\.length\)")
_DIFFERING_COLUMN_COUNT = rb"\1Math.min(\2.length,Math.max(5,\2.filter(c=>c.info.differs).length))"
# A browser may have cached the original script under its hash.
_SCRIPT_URL = b"index.js?_file_hash="


def open_patched_assets() -> io.BytesIO:
    """Return TensorBoard's front end as a ZIP archive, without the limit on HParams columns.

    A version that lacks the statement is served as it is, and so shows five columns.
    """
    archive_bytes = io.BytesIO()
    with (
        assets.get_default_assets_zip_provider()() as original_file,
        zipfile.ZipFile(original_file) as original,
        zipfile.ZipFile(archive_bytes, "w") as patched,
    ):
        for name in original.namelist():
            content = original.read(name)
            if name == "index.js":
                content = _COLUMN_LIMIT.sub(_DIFFERING_COLUMN_COUNT, content)
            elif name == "index.html":
                content = content.replace(_SCRIPT_URL, _SCRIPT_URL + b"iliad-cls-")
            patched.writestr(name, content)
    archive_bytes.seek(0)
    return archive_bytes


def run_server(arguments: list[str]) -> int:
    """Serve TensorBoard with the command line `arguments`, and return its exit code."""
    main_lib.global_init()
    server = program.TensorBoard(default.get_plugins(), assets_zip_provider=open_patched_assets)
    server.configure(arguments)
    return server.main()


if __name__ == "__main__":
    sys.exit(run_server(sys.argv))
