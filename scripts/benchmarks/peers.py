"""One peer, as a whole process: peers.py NAME TRAIN.json TEST.json [TEXTS.txt].

The JSON files hold [text, label] pairs. Prints accuracy and lines per second as JSON.

Each `train_*` function takes texts and integer labels. It returns a function from texts to
predicted labels, and the training throughput in lines per second, or None.
"""

import functools
import json
import re
import sys
import tempfile
import time
import timeit
from collections import Counter
from pathlib import Path

TOKEN_PATTERN = re.compile(r"\w+|[^\w\s]")


def train_svm(texts, labels):
    """Train a linear SVM on TF-IDF of word and character n-grams."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    mean_length = sum(map(len, texts)) / len(texts)
    is_chinese = sum("\u4e00" <= text[0] <= "\u9fff" for text in texts) > len(texts) / 2
    if is_chinese:
        max_ngram_length = 3
    elif mean_length > 400:
        max_ngram_length = 4
    else:
        max_ngram_length = 5
    tfidf_options = {"lowercase": False, "sublinear_tf": True, "min_df": 2}
    model = make_pipeline(
        make_union(
            TfidfVectorizer(
                ngram_range=(1, 2), token_pattern=TOKEN_PATTERN.pattern, **tfidf_options
            ),
            TfidfVectorizer(analyzer="char", ngram_range=(1, max_ngram_length), **tfidf_options),
        ),
        LinearSVC(C=0.5, class_weight="balanced"),
    )
    model.fit([f"^{text}$" for text in texts], labels)
    return lambda texts: model.predict([f"^{text}$" for text in texts]), None


def train_fasttext(texts, labels):
    """Train fastText with word trigrams and subwords."""
    import fasttext

    def separate_tokens(text):
        return " ".join(TOKEN_PATTERN.findall(text))

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        lines = [
            f"__label__{label} {separate_tokens(text)}\n"
            for text, label in zip(texts, labels, strict=True)
        ]
        file.writelines(lines)
        file.flush()
        model = fasttext.train_supervised(
            file.name, wordNgrams=3, minn=2, maxn=5, dim=32, epoch=10, lr=0.5, thread=2, verbose=0
        )

    def predict(texts):
        answers = model.predict([separate_tokens(text) for text in texts])[0]
        return [int(answer[0].removeprefix("__label__")) for answer in answers]

    return predict, None


def train_tutorial(texts, labels):
    """Train the model of TensorFlow's "Load text" tutorial, with its input pipeline."""
    import keras
    import tensorflow as tf
    import tensorflow_datasets as tfds

    tokenizer = tfds.deprecated.text.Tokenizer()
    vocabulary = set()
    labelled = tf.data.Dataset.from_tensor_slices((texts, labels))
    for text, _ in labelled:
        vocabulary.update(tokenizer.tokenize(text.numpy()))
    encoder = tfds.deprecated.text.TokenTextEncoder(vocabulary)

    def encode(text):
        ids = tf.py_function(lambda text: [encoder.encode(text.numpy())], [text], tf.int64)
        return tf.ensure_shape(ids, [None])

    layers = keras.layers
    model = keras.Sequential(
        [
            layers.Embedding(encoder.vocab_size, 64),
            layers.Bidirectional(layers.LSTM(64)),
            layers.Dense(64, "relu"),
            layers.Dense(64, "relu"),
            layers.Dense(max(labels) + 1),
        ]
    )
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    encoded = labelled.map(lambda text, label: (encode(text), label))
    model.fit(encoded.shuffle(50_000).padded_batch(64), epochs=3, verbose=0)

    def predict(texts):
        batches = tf.data.Dataset.from_tensor_slices(texts).map(encode).padded_batch(64)
        return model.predict(batches, verbose=0).argmax(axis=1)

    return predict, None


def _build_word_encoder(texts):
    """Return a text-to-ids function and the vocabulary size. Id 0 is padding, and 1 unknown."""
    counts = Counter(word for text in texts for word in TOKEN_PATTERN.findall(text))
    vocabulary = [word for word, count in counts.items() if count > 1]
    ids = {word: index for index, word in enumerate(vocabulary, start=2)}
    return lambda text: [ids.get(word, 1) for word in TOKEN_PATTERN.findall(text)], len(ids) + 2


def _measure_throughput(train_epoch, line_count):
    """Return the lines per second of the faster of two epochs; the first includes tracing."""
    return line_count / min(timeit.repeat(train_epoch, number=1, repeat=2))


def train_keras_rnn(texts, labels, layer_name):
    """Train a bidirectional Keras "LSTM" or "GRU" of 64 units for two epochs."""
    import keras
    import tensorflow as tf

    encode, vocabulary_size = _build_word_encoder(texts)

    def make_batches(texts, *labels):
        columns = tf.ragged.constant([encode(text) for text in texts]), *labels
        rows = tf.data.Dataset.from_tensor_slices(columns).batch(128)
        return rows.map(lambda ids, *label: (ids.to_tensor(), *label)).cache()

    layers = keras.layers
    model = keras.Sequential(
        [
            layers.Embedding(vocabulary_size, 64, mask_zero=True),
            layers.Bidirectional(getattr(layers, layer_name)(64)),
            layers.Dense(max(labels) + 1),
        ]
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(3e-3), loss)
    train_batches = make_batches(texts, labels)
    lines_per_second = _measure_throughput(lambda: model.fit(train_batches, verbose=0), len(texts))

    def predict(texts):
        return model.predict(make_batches(texts), verbose=0).argmax(axis=1)

    return predict, lines_per_second


def train_pytorch_lstm(texts, labels):
    """Train a max-pooled bidirectional PyTorch LSTM of 64 units for two epochs."""
    import torch
    from torch import nn

    encode, vocabulary_size = _build_word_encoder(texts)
    embedding = nn.Embedding(vocabulary_size, 64, padding_idx=0)
    lstm = nn.LSTM(64, 64, bidirectional=True)
    head = nn.Linear(128, max(labels) + 1)
    nn.init.normal_(embedding.weight, std=0.1)
    optimizer = torch.optim.Adam(nn.ModuleList([embedding, lstm, head]).parameters(), 3e-3)

    def make_batches(texts):
        rows = [torch.tensor(encode(text)) for text in texts]
        return [
            nn.utils.rnn.pad_sequence(rows[start : start + 128])
            for start in range(0, len(rows), 128)
        ]

    def compute_logits(ids):
        states, _ = lstm(embedding(ids))
        return head(states.masked_fill(ids[..., None] == 0, -1).amax(0))

    train_batches = list(zip(make_batches(texts), torch.tensor(labels).split(128), strict=True))

    def train_epoch():
        for ids, targets in train_batches:
            optimizer.zero_grad()
            nn.functional.cross_entropy(compute_logits(ids), targets).backward()
            optimizer.step()

    lines_per_second = _measure_throughput(train_epoch, len(texts))

    @torch.no_grad()
    def predict(texts):
        return torch.cat([compute_logits(ids).argmax(1) for ids in make_batches(texts)]).tolist()

    return predict, lines_per_second


TRAINERS = {
    "svm": train_svm,
    "fasttext": train_fasttext,
    "tutorial": train_tutorial,
    "keras_lstm": functools.partial(train_keras_rnn, layer_name="LSTM"),
    "keras_gru": functools.partial(train_keras_rnn, layer_name="GRU"),
    "pytorch_lstm": train_pytorch_lstm,
}


def read_examples(path):
    """Return the texts and the labels of a JSON list of [text, label]."""
    pairs = json.loads(Path(path).read_bytes())
    return [text for text, _ in pairs], [label for _, label in pairs]


def main(name, train_path, test_path, unlabelled_path=None):
    """Train and score the peer `name`. With `unlabelled_path`, time prediction, not training."""
    test_texts, test_labels = read_examples(test_path)
    predict, lines_per_second = TRAINERS[name](*read_examples(train_path))
    label_pairs = zip(predict(test_texts), test_labels, strict=True)
    correct_count = sum(int(predicted == expected) for predicted, expected in label_pairs)
    accuracy = correct_count / len(test_labels)
    if unlabelled_path:
        start_time = time.perf_counter()
        lines = Path(unlabelled_path).read_text(encoding="utf-8").splitlines()
        for start in range(0, len(lines), 20_000):
            predict(lines[start : start + 20_000])
        lines_per_second = len(lines) / (time.perf_counter() - start_time)
    print(json.dumps({"accuracy": accuracy, "lines_per_second": lines_per_second}))


if __name__ == "__main__":
    main(*sys.argv[1:])
