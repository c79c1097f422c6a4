"""A fit's folder. posterior.nc holds the whole fit; the tables and fit.json are for people."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from xarray.backends import H5NetCDFStore

from emgdecomp.errors import InputError
from emgdecomp.files import replacing
from emgdecomp.inference.result import FitData
from emgdecomp.inference.uncertainty import Resamples
from emgdecomp.posterior import tables
from emgdecomp.posterior.record import model_of, with_verdict
from emgdecomp.tables import write_table

VERSION = 3
TRIALS = "trials"
TABLE_PREFIX = "table_"


def write_fit(fit: FitData, folder: Path) -> None:
    """fit.json comes last, so a folder that has one is whole."""
    folder = Path(folder)
    info = {"version": VERSION, **fit.info}
    verdict = {"converged": fit.converged, "reliable": fit.reliable}
    frames = {
        "coefficients": tables.coefficients(fit),
        "cells": tables.cells(fit),
        "effects": tables.effects(fit),
        "participants": tables.participants(fit),
    } | {name: table.assign(**verdict) for name, table in fit.tables.items()}
    _remove_earlier(folder)
    for name, frame in frames.items():
        write_table(frame, folder / f"{name}.csv")
    data = fit.data.copy()
    data.attrs = {"emgdecomp": json.dumps(info), **{key: int(x) for key, x in verdict.items()}}
    data[TRIALS] = _encode(fit.trials)
    for name, table in fit.tables.items():
        data[TABLE_PREFIX + name] = _encode(table)
    with replacing(folder / "posterior.nc") as partial:
        partial.write_bytes(_as_netcdf(data))
    with replacing(folder / "fit.json") as partial:
        text = json.dumps(info | {"tables": list(frames)}, indent=2, ensure_ascii=False)
        partial.write_text(text + "\n", encoding="utf-8")


def read_fit(folder: Path) -> FitData:
    path = Path(folder) / "posterior.nc"
    try:
        # From memory, since HDF5 cannot open a file on a share without locks.
        data = xr.load_datatree(path.read_bytes(), engine="h5netcdf")
        info = json.loads(data.attrs["emgdecomp"])
    except (OSError, KeyError, ValueError):
        raise InputError(
            f"{folder} holds no fit: its posterior.nc is missing or not ours. "
            "Give a folder written by `emgdecomp fit`, or one under results/fits."
        ) from None
    if info["version"] > VERSION:
        raise InputError(f"{path} was written by a newer emgdecomp. Upgrade to read it.")
    model, info = model_of(info, path), with_verdict(info)
    if info.pop("version") == 1:
        info["model"] |= model.implied_by_version_1
    if not model.is_posterior and "posterior" in data.children:
        # Until version 3, an estimate and its resamples were stored as one chain of draws.
        chain = data["posterior"].to_dataset().isel(chain=0, drop=True).drop_vars("draw")
        data = data.drop_nodes("posterior")
        for name, group in (
            Resamples.from_replicates(chain.rename(draw="resample")).groups().items()
        ):
            data[name] = group
    stored = [name for name in data.children if name.startswith(TABLE_PREFIX)]
    extra = {name.removeprefix(TABLE_PREFIX): _decode(data[name].to_dataset()) for name in stored}
    trials = _decode(data[TRIALS].to_dataset())
    return FitData(model, info["outcome"], trials, data.drop_nodes([TRIALS, *stored]), info, extra)


def _as_netcdf(data: xr.DataTree) -> bytes:
    """HDF5 crashes where a write fails, as on a full disk, so it writes to memory only.

    `to_netcdf` would take a cluster-wide lock on a Dask worker, which fails for a buffer.
    """
    buffer = io.BytesIO()
    with H5NetCDFStore.open(buffer, mode="w", lock=False) as root:
        for node in data.subtree:
            store = root if node is data else root.get_child_store(node.path)
            node.to_dataset(inherit=False).dump_to_store(store)
    return buffer.getvalue()


def _remove_earlier(folder: Path) -> None:
    """Another kind of fit may have left tables that would pass for this one's."""
    record = folder / "fit.json"
    if record.exists():
        names = json.loads(record.read_text(encoding="utf-8")).get("tables", [])
        record.unlink()
        for path in folder.glob("*.csv"):
            if path.stem in names:
                path.unlink()


def _encode(frame: pd.DataFrame) -> xr.Dataset:
    """Text as codes and levels, under numbered names: netCDF restricts names, users do not."""
    variables = {}
    for number, (name, column) in enumerate(frame.items()):
        attributes = {"column": str(name)}
        if not pd.api.types.is_numeric_dtype(column):
            codes, levels = pd.factorize(column)
            attributes["levels"] = json.dumps([str(level) for level in levels])
            column = pd.Series(codes.astype(np.int32))
        variables[f"column_{number}"] = xr.Variable("row", column.to_numpy(), attributes)
    return xr.Dataset(variables)


def _decode(data: xr.Dataset) -> pd.DataFrame:
    columns = {}
    for number in range(len(data.data_vars)):
        variable = data[f"column_{number}"]
        values = variable.to_numpy()
        if "levels" in variable.attrs:
            levels = json.loads(variable.attrs["levels"])
            values = pd.array(levels, dtype="str").take(values, allow_fill=True)
        columns[variable.attrs["column"]] = values
    return pd.DataFrame(columns)
