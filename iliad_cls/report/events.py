"""Writing TensorBoard's event files. Its own writer would import TensorFlow."""

import contextlib
import hashlib
import io
import os
import secrets
import time
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from tensorboard.compat.proto import event_pb2, summary_pb2, tensor_pb2, types_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from iliad_cls.common.output_registry import OutputRegistry

_HISTOGRAM_BUCKET_COUNT = 30  # TensorBoard's default.


def format_code_block(text: str) -> str:
    """Return Markdown that shows `text` verbatim: an indented block, which nothing can close."""
    return "\n".join(f"    {line}" for line in text.splitlines())


def _create_plugin_metadata(plugin: str) -> Any:
    return summary_pb2.SummaryMetadata(plugin_data={"plugin_name": plugin})


class EventFileWriter:
    """Buffers summaries, and appends them to a new event file on `flush`."""

    def __init__(self, registry: OutputRegistry, subdirectory: str = ".") -> None:
        """TensorBoard shows a `subdirectory` of the registry's directory as another run."""
        # A resumed run logs its earlier epochs again, from the checkpoints.
        registry.remove_files(str(PurePosixPath(subdirectory, "events.out.tfevents.*")))
        self._registry = registry
        file_name = f"events.out.tfevents.{time.time():.0f}.{secrets.token_hex(4)}"
        self._name = str(PurePosixPath(subdirectory, file_name))
        self._path = registry.check_writable_path(self._name)
        self._path.parent.mkdir(exist_ok=True)
        self._written_hash = hashlib.sha256()
        self._pending_events = [
            event_pb2.Event(wall_time=time.time(), file_version="brain.Event:2")
        ]

    def flush(self) -> None:
        """Append the pending events, after registering the digest that the file will have."""
        events = self._pending_events
        self._pending_events = []
        records = io.BytesIO()
        for event in events:
            RecordWriter(records).write(event.SerializeToString())
        next_hash = self._written_hash.copy()
        next_hash.update(records.getvalue())
        digests = [self._written_hash.hexdigest(), next_hash.hexdigest()]
        self._registry.register_digests({self._name: digests})
        previous_size = self._path.stat().st_size if self._path.exists() else 0
        try:
            with self._path.open("ab") as stream:
                stream.write(records.getvalue())
        except OSError as error:
            with contextlib.suppress(OSError):  # A partial record would match neither digest.
                os.truncate(self._path, previous_size)
            error.filename = str(self._path)
            raise
        self._written_hash = next_hash

    def add_tensor(self, tag: str, values: Any, metadata: Any, step: int = 0) -> None:
        """Queue `values` (a numeric array, bytes or a list of bytes) with plugin `metadata`."""
        if isinstance(values, np.ndarray):
            shape = values.shape
            fields = {"dtype": types_pb2.DT_FLOAT, "float_val": values.ravel().tolist()}
        else:
            shape = () if isinstance(values, bytes) else (len(values),)
            fields = {"dtype": types_pb2.DT_STRING, "string_val": values if shape else [values]}
        tensor = tensor_pb2.TensorProto(
            tensor_shape={"dim": [{"size": size} for size in shape]}, **fields
        )
        summary = {"value": [{"tag": tag, "tensor": tensor, "metadata": metadata}]}
        self._pending_events.append(
            event_pb2.Event(wall_time=time.time(), step=step, summary=summary)
        )

    def add_scalar(self, tag: str, value: float, step: int = 0) -> None:
        """Queue one point of the scalar series `tag`."""
        self.add_tensor(tag, np.array(value), _create_plugin_metadata("scalars"), step)

    def add_text(self, tag: str, text: str) -> None:
        """Queue `text` for the Text dashboard, which shows it verbatim."""
        markdown = format_code_block(text).encode(errors="replace")
        self.add_tensor(tag, markdown, _create_plugin_metadata("text"))

    def add_graph(self, graph_def: Any) -> None:
        """Queue the `GraphDef` that the Graphs dashboard shows for this run."""
        self._pending_events.append(
            event_pb2.Event(wall_time=time.time(), graph_def=graph_def.SerializeToString())
        )

    def add_histogram(self, tag: str, values: np.ndarray, step: int) -> None:
        """Queue a histogram of the finite elements of `values`."""
        counts, edges = np.histogram(
            values[np.isfinite(values)].astype(float), _HISTOGRAM_BUCKET_COUNT
        )
        self.add_tensor(
            tag,
            np.stack([edges[:-1], edges[1:], counts], 1),
            _create_plugin_metadata("histograms"),
            step,
        )
