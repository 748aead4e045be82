"""Fixtures for the tests of the readers."""

import pytest
from support.documents import run_program


@pytest.fixture(scope="session")
def convert_with_libreoffice(tmp_path_factory):
    """Return a function that converts files in one call. A shared profile halves the start-up."""
    profile_option = f"-env:UserInstallation={tmp_path_factory.mktemp('profile').as_uri()}"

    def convert_files(paths, format_name):
        output_directory = tmp_path_factory.mktemp("converted")
        options = ["--headless", "--convert-to", format_name, "--outdir", output_directory]
        run_program("soffice", profile_option, *options, *paths)
        suffix = format_name.partition(":")[0]
        return [output_directory / f"{path.stem}.{suffix}" for path in paths]

    return convert_files
