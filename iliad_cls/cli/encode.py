"""`encode`: print a text's tokens and token ids."""

import argparse

import iliad_cls
from iliad_cls.cli import arguments
from iliad_cls.common.errors import UserError, escape_control_characters


def add_encode_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `encode` to `parser`."""
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--vocab", help="a BERT vocab.txt, or a Hugging Face name")
    source.add_argument("--run", help=arguments.RUN_HELP)
    parser.add_argument("--cased", action="store_true", help="keep case, whatever the vocabulary")
    parser.add_argument("text", metavar="TEXT")
    parser.add_argument("second", nargs="?", metavar="TEXT2")


def run_encode(options: argparse.Namespace) -> None:
    """Print each token of a text or text pair with its token id."""
    from iliad_cls.common import runtime
    from iliad_cls.data import inputs

    texts = [
        [inputs.replace_surrogates(text)]
        for text in (options.text, options.second)
        if text is not None
    ]
    if options.run:
        encoder = iliad_cls.load(options.run).encoder
        if options.cased or (len(texts) > 1 and encoder.kind != "wordpiece"):
            raise UserError(
                "A run's encoder fixes the case, and only WordPiece has pairs. Use --vocab."
            )
    else:
        runtime.import_tensorflow()
        from iliad_cls.data.wordpiece import WordPieceEncoder

        encoder = WordPieceEncoder.from_vocab(options.vocab, options.cased or None)
    token_ids = encoder.encode(*texts)[0].numpy()
    for token, token_id in zip(encoder.decode(token_ids), token_ids, strict=True):
        print(f"{escape_control_characters(token)}\t{token_id}")
