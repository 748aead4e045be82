"""The time and memory of reading a large mailbox."""

import base64
import random
import textwrap

from benchmarks.measure import PROGRAM, measure_command, print_measurements
from iliad_cls.data.corpus.sources import DEMO_DIRECTORY

_MESSAGE_COUNT = 100_000
_THREAD_LENGTH = 4
_DAMAGED_INTERVAL = 10_000
_DATE = "Mon, 04 Mar 2024 18:02:00 +0000"


def generate_messages(message_count):
    """Yield messages of about 2 kB, in threads in which each quotes the one before it.

    One in five is multipart with a base64 body, and one in `_DAMAGED_INTERVAL` is damaged.
    """
    generator = random.Random(0)
    words_by_author = {path.stem: path.read_text().split() for path in DEMO_DIRECTORY.glob("*.txt")}
    previous_text = ""
    for index in range(message_count):
        author = generator.choice(sorted(words_by_author))
        words = generator.choices(words_by_author[author], k=160)
        text = "".join(" ".join(words[start : start + 10]) + "\n" for start in range(0, 160, 10))
        header = f"From: {author}@example.org\nDate: {_DATE}\nMessage-ID: <{index}@example.org>\n"
        header += f"To: list@example.org\nSubject: Draft {index // _THREAD_LENGTH}\n"
        body = f"{text}\n-- \n{author}\n"
        if index % _THREAD_LENGTH:
            header += f"In-Reply-To: <{index - 1}@example.org>\n"
            body += f"\nOn {_DATE}, <list@example.org> wrote:\n"
            body += textwrap.indent(previous_text, "> ")
        previous_text = text
        if index % _DAMAGED_INTERVAL == 1:
            header += "Content-Type: text/plain; charset=no-such-charset\n"
        elif index % 5 == 0:
            header += "Content-Type: multipart/alternative; boundary=part\n"
            encoded_body = base64.encodebytes(body.encode()).decode()
            body = f"--part\nContent-Transfer-Encoding: base64\n\n{encoded_body}\n--part--\n"
        yield f"{header}\n{body}"


def write_mbox(path, message_count=_MESSAGE_COUNT):
    """Write the messages of `generate_messages` to `path`."""
    with path.open("w", encoding="utf-8") as stream:
        for message in generate_messages(message_count):
            stream.write(f"From - Mon Mar  4 18:02:00 2024\n{message}\n")


def write_maildir(directory, message_count=_MESSAGE_COUNT):
    """Write the messages of `generate_messages` to `directory`/cur."""
    (directory / "cur").mkdir(parents=True)
    for index, message in enumerate(generate_messages(message_count)):
        (directory / "cur" / f"{index:06}.host:2,S").write_text(message, encoding="utf-8")


def benchmark_mail(bench):
    """`check` on 100,000 generated messages, as an mbox file and as a maildir."""
    rows = []
    for name, write_mailbox in (("mbox", write_mbox), ("maildir", write_maildir)):
        path = bench.make_temporary_path()
        write_mailbox(path)
        rows.append(measure_command(name, PROGRAM, "check", "data=table", f"data.path={path}"))
    print_measurements("100,000 messages", rows)
