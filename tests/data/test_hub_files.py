"""Reading a model's files from the Hugging Face cache, offline."""

import pytest
from huggingface_hub import constants
from support.files import write_file

from iliad_cls import UserError
from iliad_cls.data import hub_files

NAME = "example/bert"
COMMIT = "a" * 40


@pytest.fixture
def repository_directory(tmp_path, monkeypatch):
    """The cache entry of a model that has only a vocab.txt, with the Hub switched off."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    directory = tmp_path / "models--example--bert"
    write_file(directory / "refs/main", COMMIT)
    write_file(directory / f"snapshots/{COMMIT}/vocab.txt", "[UNK]\n[CLS]\n[SEP]\nfog\n")
    return directory


@pytest.mark.parametrize("source", [NAME, f"{NAME}@{COMMIT}"])
def test_recorded_absence_of_tokenizer_config_is_silent(repository_directory, source, capsys):
    write_file(repository_directory / f".no_exist/{COMMIT}/tokenizer_config.json", "")
    assert hub_files.read_vocab(source)[-1] == "fog"
    assert hub_files.read_tokenizer_config(source) == {}
    assert capsys.readouterr().err == ""


def test_uncached_tokenizer_config_is_reported(repository_directory, capsys):
    assert hub_files.read_tokenizer_config(NAME) == {}
    assert "no cached tokenizer_config.json" in capsys.readouterr().err


def test_uncached_required_file_names_the_network(repository_directory):
    with pytest.raises(UserError, match="no config.json .* the network"):
        hub_files.read_json_object(NAME, "config.json")
