"""Reading fold names and tables of replacements."""

import pytest

from iliad_cls.common.errors import UserError
from iliad_cls.data.normalization import load_normalizer


@pytest.mark.parametrize("folds", ["case,u_v", "[u_v, case]", ["case", "u_v", "case"]])
def test_fold_names_are_read_in_any_notation(folds):
    assert load_normalizer(folds).folds == ("u_v", "case")


def test_unknown_fold_name_is_refused():
    with pytest.raises(UserError, match=r"'accents'.*diacritics"):
        load_normalizer("case,accents")


@pytest.mark.parametrize(
    ("contents", "encoding"),
    [
        ("haue,have\no'er,over\n", "utf-8"),
        ("from,to\r\nhaue, have\r\n\r\no’er,over", "utf-8-sig"),
        ('sep=;\n"Old spelling";"New spelling";\n"haue";"have";\no\'er;over;\n;;\n', "utf-8"),
        ("haue\thave\no'er\tover\nhaue\thave\n", "utf-16"),
        ("haue  have\no'er over\n", "utf-8"),
    ],
)
def test_replacements_are_read_as_people_save_them(tmp_path, contents, encoding):
    path = tmp_path / "table.csv"
    path.write_bytes(contents.encode(encoding))
    assert load_normalizer(replacements=path).replacements == (("haue", "have"), ("o'er", "over"))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("from,to\n", "must have from 1 to"),
        ("a,b\nc\n", "line 2: expected two cells"),
        ("a,b\nc,d,e\n", "line 2: expected two cells"),
        ("a,b\n,c\n", "line 2: the first cell"),
        ("a,b\na,c\n", "line 2: 'a' has two replacements"),
    ],
)
def test_invalid_table_is_refused_with_its_line(tmp_path, contents, message):
    path = tmp_path / "table.csv"
    path.write_text(contents)
    with pytest.raises(UserError, match=message):
        load_normalizer(replacements=path)


def test_missing_table_is_refused(tmp_path):
    with pytest.raises(UserError, match="is not a file"):
        load_normalizer(replacements=tmp_path / "missing.csv")
