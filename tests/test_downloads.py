import hashlib
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import platformdirs
import pytest

import hypergraphs_jax as hg
from hypergraphs_jax.data.formats.downloads import BENCHMARKS, Benchmark, fetch
from tests.test_benchmark_formats import HGB, LINKS, write

REAL = dict(BENCHMARKS)


def zipped(folder, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.make_archive(path.with_suffix(""), "zip", folder.parent, folder.name)
    return path


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def point_at(monkeypatch, port):
    for name, benchmark in BENCHMARKS.items():
        monkeypatch.setitem(
            BENCHMARKS, name, benchmark._replace(address=f"http://127.0.0.1:{port}")
        )


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A loopback server in place of every address, two small benchmarks and an empty cache."""
    archive = zipped(write(tmp_path / "nodes", HGB), tmp_path / "nodes.zip").read_bytes()
    loose = {name: text.encode() for name, text in LINKS.items()}
    site = SimpleNamespace(
        files=loose | {"nodes.zip": archive}, asked=[], missing_bytes=0, cache=tmp_path / "cache"
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.asked.append(name := self.path[1:])
            body = site.files.get(name, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body) + site.missing_bytes))
            self.end_headers()
            self.wfile.write(body)

    for name, place, files in [
        ("toy-nodes", "toy/nodes.zip", {"nodes.zip": archive}),
        ("toy-links", "toy/links", loose),
    ]:
        hashes = {file: hashlib.sha256(body).hexdigest() for file, body in files.items()}
        monkeypatch.setitem(BENCHMARKS, name, Benchmark(place, "", hashes, "Ada. No resale"))
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: site.cache)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        point_at(monkeypatch, server.server_port)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield site
        server.shutdown()


@pytest.mark.parametrize(("name", "task"), [("toy-nodes", hg.Classes), ("toy-links", hg.Links)])
def test_a_benchmark_is_downloaded_once_and_credited(site, caplog, name, task):
    for _ in range(2):
        assert isinstance(hg.load(name).task, task)
    assert sorted(site.asked) == files_in(site.cache) == sorted(BENCHMARKS[name].files)
    assert f"{name} is from Ada. No resale." in caplog.text


def test_only_a_damaged_file_in_the_cache_is_fetched_again(site):
    hg.load("toy-links")
    (site.cache / "data/toy/links/link.dat.test").write_text("2 4 1 1\n")
    assert hg.load("toy-links").task.split[2, 0] > 0
    assert site.asked[len(LINKS) :] == ["link.dat.test"]


@pytest.mark.parametrize(
    ("body", "missing_bytes", "cause"),
    [(b"other", 0, "wrong SHA-256"), (b"", 0, "404"), (b"PK", 100, "IncompleteRead")],
)
def test_a_failed_download_leaves_nothing(site, body, missing_bytes, cause):
    site.files["nodes.zip"], site.missing_bytes = body, missing_bytes
    with pytest.raises(hg.InputError, match=cause) as error:
        hg.load("toy-nodes")
    assert f"put it at {site.cache / 'data/toy/nodes.zip'}" in str(error.value)
    assert (site.asked, files_in(site.cache)) == (["nodes.zip"], [])


def test_a_tls_failure_is_named(site, monkeypatch):
    plain = BENCHMARKS["toy-nodes"]
    secure = plain._replace(address=plain.address.replace("http:", "https:"))
    monkeypatch.setitem(BENCHMARKS, "toy-nodes", secure)
    with pytest.raises(hg.InputError, match="TLS failed"):
        hg.load("toy-nodes")


def test_offline_the_remedy_works(site, tmp_path, monkeypatch):
    place = site.cache / "data/toy/links.zip"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        point_at(monkeypatch, deaf.getsockname()[1])
        with pytest.raises(hg.InputError, match=r"no connection.*link\.dat\.test") as error:
            hg.load("toy-links")
        assert f"one zip of them at {place}" in str(error.value)
        zipped(write(tmp_path / "links", LINKS), place)
        assert hg.load("toy-links").task.relation == "author_paper"


def test_the_users_folder_comes_first_and_is_never_written(site, tmp_path, monkeypatch):
    monkeypatch.setenv("HGJAX_DATA", str(own := tmp_path / "own"))
    zipped(write(tmp_path / "links", LINKS), own / "toy/links.zip")
    hg.load("toy-links")
    hg.load("toy-nodes")
    assert (site.asked, files_in(own)) == (["nodes.zip"], ["links.zip"])
    (own / "toy/nodes.zip").write_text("other")
    with pytest.raises(hg.InputError, match="is not toy-nodes: its SHA-256 differs"):
        hg.load("toy-nodes")
    assert (own / "toy/nodes.zip").read_text() == "other"


def test_an_existing_path_wins_over_a_name(site, tmp_path):
    write(tmp_path / "toy-nodes", LINKS)
    assert isinstance(hg.load("toy-nodes").task, hg.Links)
    assert site.asked == []


@pytest.mark.parametrize("name", ["hgb_dblp", "HGB-DBLP"])
def test_a_near_miss_gets_a_suggestion(name):
    with pytest.raises(hg.InputError, match=r"Did you mean 'hgb-dblp'\?"):
        hg.load(name)


@pytest.mark.parametrize("name", REAL)
def test_the_hashes_are_those_of_the_real_files(site, real_data, monkeypatch, name):
    path = real_data(REAL[name].place.removesuffix(".zip") + ".zip")
    monkeypatch.setenv("HGJAX_DATA", str(path.parents[1]))
    assert (fetch(name), site.asked) == (path, [])
