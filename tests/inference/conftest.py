"""A model of four synthetic authors, which needs no TensorFlow."""

import pytest

import iliad_cls


@pytest.fixture(scope="session")
def style_model(style_run):
    return iliad_cls.load(style_run)
