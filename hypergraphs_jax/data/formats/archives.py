"""Open a zip whose content is safe to unpack."""

import io
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from pathlib import Path

from hypergraphs_jax.data.limits import PIECE, check_unpacked
from hypergraphs_jax.errors import InputError

_UNPACK = "unpack it and give the folder"
_ENCRYPTED = 1  # a bit of a member's flags
# zipfile unpacks other methods with no bound on the size of a piece.
_METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED


@contextmanager
def opened_zip(path: Path) -> Iterator[zipfile.Path]:
    """The zip's top folder. Damage that shows within the block is an `InputError` too."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if any(m.flag_bits & _ENCRYPTED or m.compress_type not in _METHODS for m in members):
                raise InputError(
                    f"{path} has a password, or is packed with a method other than Deflate. If it "
                    f"is not damaged, {_UNPACK}."
                )
            check_unpacked(path, path.stat().st_size, sum(m.file_size for m in members), _UNPACK)
            yield zipfile.Path(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise InputError(f"{path} is cut off or damaged ({error}). Fetch it again.") from error


def files_in(top: zipfile.Path) -> list[zipfile.Path]:
    """Every file in a zip, less the side files that macOS adds."""
    members = [top / name for name in top.root.namelist()]
    return [member for member in members if member.is_file() and not member.name.startswith(".")]


def contents(file: Traversable) -> bytes:
    """A file's bytes. Read in pieces, a zip's member cannot grow beyond the size that it states."""
    with file.open("rb") as stream:
        shutil.copyfileobj(stream, whole := io.BytesIO(), PIECE)
    return whole.getvalue()
