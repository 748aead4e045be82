"""Keras models as a user would write them."""

import keras


class Doubled(keras.layers.Layer):
    def call(self, inputs):
        return 2 * inputs


class StopAtEpoch(keras.callbacks.Callback):
    """Interrupts training, like Ctrl-C, before the epoch with index `epoch_index`."""

    epoch_index = None

    def on_epoch_begin(self, epoch, logs=None):
        if epoch == self.epoch_index:
            raise KeyboardInterrupt


def build_convolutional_network(vocabulary_size, authors, activation=None):
    return keras.Sequential(
        [
            keras.layers.Embedding(vocabulary_size, 8),
            keras.layers.Conv1D(32, 5, activation="relu"),
            keras.layers.GlobalMaxPooling1D(),
            keras.layers.Dense(authors, activation),
        ]
    )


def bag_of_words(vocabulary_size, authors, extra=None):
    ids = keras.Input([None], dtype="int32")
    rows = keras.layers.Embedding(vocabulary_size, 8, mask_zero=True)(ids)
    hidden = keras.layers.GlobalAveragePooling1D()(rows)
    extras = {"own": Doubled(), "lambda": keras.layers.Lambda(lambda x: x)}
    hidden = extras[extra](hidden) if extra else hidden + hidden
    return keras.Model(ids, keras.layers.Dense(authors)(hidden))
