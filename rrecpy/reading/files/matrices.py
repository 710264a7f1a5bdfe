"""Matrix Market files, SciPy's npz and R's objects."""

import io
import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from rrecpy.reading.files.archives import choose
from rrecpy.reading.options import Options
from rrecpy.reading.table import Sparse, Table, as_table
from rrecpy.runtime.checks import import_extra


def read_matrix_market(content: bytes, options: Options) -> Sparse:
    """Rows and columns are known by the numbers in the file, which count from 1."""
    try:
        if scipy.io.mminfo(io.BytesIO(content))[2] > len(content):
            raise ValueError("it declares more entries than it holds")
        return Sparse(scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(content))), 1)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"This is not a sound Matrix Market file ({error}). Save it again.") from None


def read_npz(content: bytes) -> Sparse:
    """What `scipy.sparse.save_npz` wrote."""
    try:
        return Sparse(_checked(scipy.sparse.load_npz(io.BytesIO(content))))
    except (ValueError, KeyError, MemoryError, EOFError):
        remedy = "For other arrays, pass one from numpy.load to define_data."
        raise ValueError(f"This is not a sparse matrix from scipy.sparse.save_npz. {remedy}") from None


def read_r(content: bytes, options: Options) -> Table | Sparse:
    """A data frame, a matrix, a sparse matrix or one of recommenderlab's rating matrices."""
    rdata = import_extra("rdata", "r")
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        # It warns of each R class that it reads as the parent class, such as a tibble as a data frame.
        is_workspace = content.startswith(b"RD")
        found = rdata.conversion.convert(rdata.parser.parse_data(content, extension=".rda" if is_workspace else ".rds"))
    objects = {str(name): value for name, value in found.items()} if is_workspace else {"": found}
    rated = [name for name, value in objects.items() if _is_of(value, "(real|binary)RatingMatrix")]
    others = [name for name, x in objects.items() if getattr(x, "ndim", 0) == 2 or _is_of(x, "[dln]g[CT]Matrix")]
    if not rated + others:
        raise ValueError("The R file holds no matrix or data frame. In R, save one: saveRDS(as.matrix(x), f).")
    value = objects[choose(rated if rated and not options.member else rated + others, options.member, "object")]
    if _is_of(value, "binaryRatingMatrix"):
        # It holds an itemMatrix of arules, which is stored as items by users.
        users, items = value.data.itemsetInfo.get("itemsetID"), value.data.itemInfo.get("labels")
        return Sparse(_r_sparse(value.data.data).T, 1, (users, items))
    if _is_of(slots := value.data if _is_of(value, "realRatingMatrix") else value, ".*Matrix"):
        labels = slots.Dimnames.values() if isinstance(slots.Dimnames, dict) else slots.Dimnames
        return Sparse(_r_sparse(slots), 1, tuple(labels))
    # R counts from 1, and a matrix's unlabelled users and items are known there by those numbers.
    return replace(as_table(value), first_id=int(not isinstance(value, pd.DataFrame)))


def _is_of(value: Any, classes: str) -> bool:
    return any(re.fullmatch(classes, name) for name in getattr(value, "__dict__", {}).get("class", ()))


def _r_sparse(slots: Any) -> Any:
    values = np.asarray(getattr(slots, "x", np.ones(len(slots.i))), float)
    # recommenderlab keeps a rating of 0 as the smallest positive number.
    values, shape = np.where(np.abs(values) < 1e-300, 0, values), tuple(slots.Dim)
    parts = (values, (slots.i, slots.j)) if hasattr(slots, "j") else (values, slots.i, slots.p)
    return _checked(scipy.sparse.csc_array(parts, shape))


def _checked(matrix: Any) -> Any:
    """SciPy's own loops trust the positions in a compressed matrix."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix
