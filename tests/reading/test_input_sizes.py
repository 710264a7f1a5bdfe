"""Small files that stand for a great deal, and files that change while they are read."""

import bz2
import gzip
import io
import lzma
import zipfile

import pandas as pd
import pytest

from rrecpy.reading.files import archives
from rrecpy.reading.read import read_ratings

REPEATED = b"user,item,rating\n" + b"1,1,5\n" * 50_000


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("ratings.csv", content)
    return buffer.getvalue()


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED", 10_000)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped, lambda x: zipped(zipped(x))])
def test_only_what_expands_out_of_proportion_is_refused(pack, low_limit):
    with pytest.raises(ValueError, match=r"past its limit.*uncompressed"):
        read_ratings(io.BytesIO(pack(REPEATED)))
    assert read_ratings(io.BytesIO(REPEATED)).size == 1
    ordinary = "".join(f"{n % 97},{n * n % 99_991},{n % 5}\n" for n in range(5000)).encode()
    assert read_ratings(io.BytesIO(pack(ordinary))).size == 5000


def test_one_long_row_does_not_widen_all_the_others():
    with pytest.raises(ValueError, match="past its limit"):
        read_ratings(io.BytesIO(b"user,item\n1,2" + b"," * 20_000 + b"\n1,2" * 200_000))


def test_parquet_is_measured_before_it_is_read(tmp_path, low_limit):
    pytest.importorskip("pyarrow")
    pd.DataFrame({"user": [1] * 500_000, "item": 1}).to_parquet(tmp_path / "same")
    with pytest.raises(ValueError, match="past its limit"):
        read_ratings(tmp_path / "same")


@pytest.mark.parametrize("sheet", ["Other", "Data"])
def test_a_stray_cell_in_a_workbook_costs_nothing(sheet, tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.title = "Data"
    book.create_sheet("Other")
    for row in (["user", "item", "rating"], [1, 2, 3], [1, 4, 5]):
        book["Data"].append(row)
    book[sheet]["XFD1048576"] = "x"
    book.save(tmp_path / "book.xlsx")
    assert read_ratings(tmp_path / "book.xlsx").rows.values.tolist() == [3, 5]


@pytest.mark.parametrize(("sizes", "message"), [("2000000000 9 1", "limit is"), ("9 9 9000000000", "more entries")])
def test_sizes_that_a_matrix_only_declares(sizes, message):
    with pytest.raises(ValueError, match=message):
        read_ratings(io.StringIO(f"%%MatrixMarket matrix coordinate real general\n{sizes}\n1 1 5\n"))


def test_the_parser_never_sees_the_users_own_file(tmp_path, monkeypatch):
    (file := tmp_path / "ratings.csv").write_bytes(REPEATED)
    read_csv = pd.read_csv

    def after_a_rewrite(*arguments, **keywords):
        file.write_bytes(b"")
        return read_csv(*arguments, **keywords)

    monkeypatch.setattr(pd, "read_csv", after_a_rewrite)
    assert "Merged 49,999" in repr(read_ratings(file))
