"""The model file: a ZIP archive of `manifest.json` and parts in formats that run no code."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar, TypeVar

import msgspec
import polars as pl

from flowtactic import attack
from flowtactic.errors import InputError, OutputError
from flowtactic.files import Output, atomic_write

FORMAT = 1
# These limits keep a small file from filling the memory. A model that is past one, such as a
# forest grown on noisy labels, is stored uncompressed, and a file may always hold its own size.
_MOST_BYTES = 1 << 30
# Parsed JSON takes some twenty times its size. The largest grid's trees are under 10 MiB.
MOST_JSON_BYTES = 32 << 20
_MANIFEST = "manifest.json"
_MOST_MANIFEST_BYTES = 16 << 20
_MOST_MEMBERS = 1_000
# A few bytes of Parquet can stand for any number of rows.
_MOST_CELLS, _CELLS_A_BYTE = 20_000_000, 16

Parts = Mapping[str, bytes]


class Source(msgspec.Struct, frozen=True):
    """Where training rows came from."""

    name: str
    flows: int
    # A sample of its start times, in microseconds, by which an evaluation detects training data.
    marks: tuple[int, ...] = ()


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """What every kind of model states. A field added later needs a default, so old files open."""

    KIND: ClassVar[str]

    features: tuple[str, ...]
    sources: tuple[Source, ...]
    # Scores on validation rows, by target and then by measure.
    validation: dict[str, dict[str, float | None]]
    attack_version: str = attack.VERSION


class _Header(msgspec.Struct):
    format: int
    kind: str = ""


Kind = TypeVar("Kind", bound=Manifest)


def write_archive(path: Path, manifest: Manifest, parts: Parts) -> None:
    record = {"format": FORMAT, "kind": manifest.KIND, **msgspec.to_builtins(manifest)}
    members = {_MANIFEST: msgspec.json.format(msgspec.json.encode(record)), **parts}
    sizes = {name: len(content) for name, content in members.items()}
    if limit := _table_limit_passed(parts, sum(sizes.values())):
        raise OutputError(f"cannot write {path}: the model is past the limit of {limit}")
    large = _limit_passed(sizes) or _table_limit_passed(parts)
    method = zipfile.ZIP_STORED if large else zipfile.ZIP_DEFLATED
    with atomic_write(path, Output.MODEL) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            # ZipInfo's fixed date keeps the same model the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, method)


def read_archive(path: Path, kind: type[Kind]) -> tuple[Kind, Parts]:
    with unpacking(path), zipfile.ZipFile(path) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        packed = path.stat().st_size
        if sum(sizes.values()) > packed and (limit := _limit_passed(sizes)):
            raise InputError(f"{path}: unpacks past the limit of {limit}")
        text = _member(archive, _MANIFEST)
        header = msgspec.json.decode(text, type=_Header)
        if header.format > FORMAT:
            raise InputError(
                f"{path}: the model has format {header.format}, and this release reads up to "
                f"{FORMAT}; upgrade flowtactic"
            )
        if header.kind != kind.KIND:
            raise InputError(f"{path}: this holds a {header.kind}, where a {kind.KIND} is needed")
        manifest = msgspec.json.decode(text, type=kind)
        if len(set(manifest.features)) < len(manifest.features):
            raise ValueError("it names a feature twice")
        parts = {name: _member(archive, name) for name in sizes if name != _MANIFEST}
        if limit := _table_limit_passed(parts, packed):
            raise InputError(f"{path}: unpacks past the limit of {limit}")
        return manifest, parts


def _limit_passed(sizes: Mapping[str, int]) -> str | None:
    json = sum(size for name, size in sizes.items() if name.endswith(".json"))
    limits = {
        "1,000 members": len(sizes) > _MOST_MEMBERS,
        "1 GiB": sum(sizes.values()) > _MOST_BYTES,
        "16 MiB of manifest": sizes[_MANIFEST] > _MOST_MANIFEST_BYTES,
        "32 MiB of JSON": json > MOST_JSON_BYTES,
    }
    return next(filter(limits.get, limits), None)


def _table_limit_passed(parts: Parts, file_size: int = 0) -> str | None:
    most = max(_MOST_CELLS, _CELLS_A_BYTE * file_size)
    for name in parts:
        if name.endswith(".parquet"):
            table = pl.scan_parquet(io.BytesIO(parts[name]))
            kinds = table.collect_schema().dtypes()
            cells = len(kinds) * table.select(pl.len()).collect().item()
            if cells > most or any(kind.is_nested() for kind in kinds):
                return "20 million plain values a table"
    return None


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    # Only these methods, asked for a set number of bytes, never unpack more than was declared.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is compressed by an unknown method")
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)


@contextmanager
def unpacking(path: Path) -> Iterator[None]:
    """Turn whatever a damaged model makes a library raise into one clear error."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        msgspec.MsgspecError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        EOFError,
        LookupError,
        RuntimeError,
        ValueError,
    ) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{path}: not a flowtactic model, or a damaged one ({cause})") from error


def under(folder: str, parts: Parts) -> dict[str, bytes]:
    return {f"{folder}/{name}": content for name, content in parts.items()}


def inside(folder: str, parts: Parts) -> dict[str, bytes]:
    prefix = f"{folder}/"
    return {name[len(prefix) :]: parts[name] for name in parts if name.startswith(prefix)}
