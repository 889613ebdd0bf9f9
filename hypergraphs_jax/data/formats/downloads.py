"""Benchmarks by name: where each comes from, and a checked copy on disk."""

import hashlib
import logging
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import platformdirs

from hypergraphs_jax.errors import InputError

log = logging.getLogger(__name__)

# Seconds to wait for a connection, and for the next bytes.
_TIMEOUT = 5, 30


class Benchmark(NamedTuple):
    """One zip, or a folder of loose files, at a pinned address."""

    place: str  # of the zip or the folder, within HGJAX_DATA or the cache
    address: str  # of the folder that holds the files
    files: Mapping[str, str]  # SHA-256 by name
    credit: str


_GITHUB = "https://raw.githubusercontent.com"
_HGB = f"{_GITHUB}/Gcjh/HP-HGCL/e477d14d5162e890e0a6901baac36e0ed4cafda6/data"
_LINKS = f"{_GITHUB}/ivam-he/PSHGCN/f87406ce56ba3780d19aa540d3d1081ff085cca5/hgb-lp/data"
_GTN = f"{_GITHUB}/cenyk1230/gtn-data/2351a2369c5cb5b1d45dae5e0f9a3067cf75d5ec"
_LV = "HGB (Lv et al., KDD 2021)"
_YUN = "GTN (Yun et al., NeurIPS 2019)"
_NO_TERMS = "Its source states no terms"
_DBLP_TERMS = "The DBLP source forbids redistribution"

BENCHMARKS = {
    "hgb-dblp": Benchmark(
        "hgb/DBLP.zip",
        _HGB,
        {"DBLP.zip": "0d3ea4a74399f9cd3e83af206e8e0b67e1844fe2c8463b424189884dd58ad7c8"},
        f"{_LV}, with labels by Jing Gao and Yizhou Sun (Ji et al., ECML PKDD 2010). "
        + _DBLP_TERMS,
    ),
    "hgb-acm": Benchmark(
        "hgb/ACM.zip",
        _HGB,
        {"ACM.zip": "787766fef7526310321b8ac94eb220209c0876a536f6603640d812220ca62134"},
        f"{_LV}. {_NO_TERMS}",
    ),
    "hgb-imdb": Benchmark(
        "hgb/IMDB.zip",
        _HGB,
        {"IMDB.zip": "dc98438c28f738ab1e7ba07aaeca4fc2e035d837b7bb3955fdd4f61f14dd81e1"},
        f"{_LV}. {_NO_TERMS}",
    ),
    "hgb-lastfm": Benchmark(
        "hgb/LastFM",
        f"{_LINKS}/LastFM",
        {
            "info.dat": "139eca58e603384fa36bdc2a26fdcf2bb16d603b699c2266352516d1aae3e916",
            "node.dat": "8121a005181538ce9cda4668b6e1ff93ea30249fd1a64c4f655a88c94abef601",
            "link.dat": "1f9de21a1cb7d9f2a4ef281bca06148fd1f04fe9d54e3702fb31c6db2963f0a6",
            "link.dat.test": "3258374c070b65072de06219ae89233d6830d3b3547c6ea9b45975a2051e066b",
            "LastFM_ini_0_label.txt": (
                "e33de4b55db2a3fec85e48a1cec1ce94fccec3039cc973d55a2e8b7b7858f48e"
            ),
        },
        f"{_LV}, HetRec 2011 (Cantador et al.) and Last.fm. Non-commercial use only",
    ),
    "gtn-dblp": Benchmark(
        "gtn/gtn-dblp.zip",
        _GTN,
        {"gtn-dblp.zip": "77574f7052f6cc7e6ea4ba940bcdd9c887cc3bc7d5fb1934a7e5f2720bbdb99b"},
        f"{_YUN}. {_DBLP_TERMS}",
    ),
    "gtn-acm": Benchmark(
        "gtn/gtn-acm.zip",
        _GTN,
        {"gtn-acm.zip": "7455a10368ccf38fde31e2ca8a49ae05fa2c7246aa16124aa5b9ba8a9624ba7b"},
        f"{_YUN}. {_NO_TERMS}",
    ),
    "gtn-imdb": Benchmark(
        "gtn/gtn-imdb.zip",
        _GTN,
        {"gtn-imdb.zip": "87d30c985010906bd54efb151f44834240af3d8c2dc86517b9343870216c81bd"},
        f"{_YUN}. {_NO_TERMS}",
    ),
}


def _is_copy(path: Path, files: Mapping[str, str]) -> bool:
    """Whether the path is the one file, or a folder or zip that holds them all."""
    try:
        if path.name in files:
            contents = {path.name: path.read_bytes()}
        elif path.is_dir():
            contents = {name: (path / name).read_bytes() for name in files}
        else:
            with zipfile.ZipFile(path) as archive:
                contents = {Path(name).name: archive.read(name) for name in archive.namelist()}
    except (OSError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        return False
    return all(hashlib.sha256(contents.get(n, b"")).hexdigest() == h for n, h in files.items())


def _download(benchmark: Benchmark, path: Path) -> None:
    """Pooch keeps a file only once its hash is right, and skips those that it already has."""
    import pooch
    import requests

    loose = path.name not in benchmark.files
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT, chunk_size=2**16)
    for name, digest in benchmark.files.items():
        address = f"{benchmark.address}/{name}"
        try:
            pooch.retrieve(
                address, digest, name, path if loose else path.parent, downloader=downloader
            )
        except (OSError, ValueError) as error:
            cause = str(error) if isinstance(error, OSError) else "what came has the wrong SHA-256"
            if isinstance(error, requests.exceptions.SSLError):
                cause = (
                    f"TLS failed ({error}). Behind a proxy with its own certificate, name that "
                    "in REQUESTS_CA_BUNDLE"
                )
            elif isinstance(error, requests.exceptions.ProxyError):
                cause = "the proxy does not answer, or refuses"
            elif isinstance(error, requests.ConnectionError | requests.Timeout):
                cause = "there is no connection"
            remedy = f"it at {path}"
            if loose:
                remedy = f"{', '.join(benchmark.files)} in {path}, or one zip of them at {path}.zip"
            raise InputError(
                f"Cannot download {address}: {cause}. Fetch the data another way and put {remedy}. "
                f"Or set HGJAX_DATA to a folder that holds {benchmark.place}."
            ) from error


def fetch(name: str) -> Path:
    """The benchmark's zip or folder: in ``HGJAX_DATA``, else in the cache, else downloaded."""
    benchmark = BENCHMARKS[name]
    log.warning("%s is from %s.", name, benchmark.credit)
    cache = platformdirs.user_cache_path("hypergraphs-jax") / "data"
    own = os.environ.get("HGJAX_DATA")
    for root in [Path(own).expanduser(), cache] if own else [cache]:
        place = root / benchmark.place
        for path in dict.fromkeys([place.with_suffix(".zip"), place]):
            if _is_copy(path, benchmark.files):
                return path
            if root != cache and path.exists():
                raise InputError(
                    f"{path} is not {name}: its SHA-256 differs. Replace it from "
                    f"{benchmark.address}, or give its path in place of the name to read it anyway."
                )
    _download(benchmark, cache / benchmark.place)
    return cache / benchmark.place
