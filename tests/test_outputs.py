"""No command loses a file, and none says that it saved what cannot be opened."""

import os
import shutil
from pathlib import Path

import filelock
import pytest

import hypergraphs_jax as hg
from hypergraphs_jax.run import storage
from tests.proposals import CAST, FILMS

QUICK = "--set", "epochs=1", "--set", "members=1", "--set", "hops=1"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "films.csv").write_text(FILMS, "utf-8")
    (folder / "cast.csv").write_text(CAST)
    (folder / "graph.toml").write_text(
        '[nodes.film]\nfile = "films.csv"\nid = "id"\nname = "title"\nnumeric = ["score"]\n'
        '[[edges]]\nfile = "cast.csv"\nsource = { type = "film", column = "film_id" }\n'
        'target = { type = "actor", column = "actor" }\n'
        '[task]\nkind = "classify"\nnode = "film"\nlabel = "genre"\n'
    )
    hg.fit(hg.load(folder), epochs=1, members=1, hops=1).save(folder / "run")
    return folder


@pytest.fixture
def home(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "moved"))
    return Path()


def refused(hgjax, file, *arguments):
    before = Path(file).read_bytes()
    status, _, notes = hgjax(*arguments, "--out", file)
    assert (status, Path(file).read_bytes()) == (2, before)
    return notes


@pytest.mark.parametrize("command", ["predict", "embed"])
def test_a_training_table_is_never_replaced(hgjax, home, command):
    shutil.copy("cast.csv", "renamed.csv")
    Path("films.csv").write_text(FILMS + "60,New,1.5,fr,\n", "utf-8")
    for file in "cast.csv", "renamed.csv", "films.csv":
        assert "the run was trained on" in refused(hgjax, file, command, "run", "--overwrite")


def test_no_file_of_the_new_data_is_replaced(hgjax, home):
    Path("new").mkdir()
    Path("new/graph.toml").write_text(Path("graph.toml").read_text().replace("cast.csv", "c.csv"))
    Path("new/c.csv").write_text(CAST + "1,p99,1\n")
    shutil.copy("films.csv", "new")
    options = "predict", "run", "--data", "new", "--overwrite"
    assert "is an input" in refused(hgjax, "new/../new/c.csv", *options)


@pytest.mark.parametrize(
    ("command", "file"),
    [("predict", "p.csv"), ("predict", "p.parquet"), ("embed", "e.csv"), ("report", "r.html")],
)
def test_only_an_earlier_output_is_replaced_unasked(hgjax, home, command, file):
    Path(file).write_text("id,notes\n1,mine\n")
    assert "pass --overwrite" in refused(hgjax, file, command, "run")
    assert hgjax(command, "run", "--out", file, "--overwrite")[0] == 0
    assert hgjax(command, "run", "--out", file)[0] == 0


def test_another_commands_output_and_an_annotated_one_are_the_users(hgjax, home):
    hgjax("predict", "run", "--out", "p.csv")
    assert "no earlier output of `hgjax embed`" in refused(hgjax, "p.csv", "embed", "run")
    Path("p.csv").write_text(Path("p.csv").read_text("utf-8").replace("\n", ",checked\n"), "utf-8")
    refused(hgjax, "p.csv", "predict", "run")


def test_a_file_that_only_shares_a_tables_name_can_be_replaced(hgjax, home):
    Path("out").mkdir()
    Path("out/films.csv").write_text("a,b\n1,2\n")
    assert hgjax("predict", "run", "--out", "out/films.csv", "--overwrite")[0] == 0
    assert hgjax("predict", "run", "--out", "out/films.csv")[0] == 0


def test_init_replaces_a_graph_toml_if_asked_and_never_a_table(hgjax, home):
    refused(hgjax, "graph.toml", "init", "films.csv")
    assert "is an input" in refused(hgjax, "films.csv", "init", "films.csv", "--overwrite")
    assert hgjax("init", "films.csv", "--out", "graph.toml", "--overwrite")[0] == 0


def test_training_does_not_replace_a_run_that_its_data_is_read_from(hgjax, home):
    edges = 'source = { type = "film", column = "id" }\ntarget = { type = "s", column = "split" }'
    toml = f'[[edges]]\nfile = "run/split.csv"\n{edges}\n[task]'
    Path("graph.toml").write_text(Path("graph.toml").read_text().replace("[task]", toml))
    status, _, notes = hgjax("train", "graph.toml", "--out", "run", "--overwrite", *QUICK)
    assert status == 2 and "split.csv, which writing run would replace" in notes


@pytest.mark.parametrize("name", ["Thesis [2026]", "50% é #1"])
def test_a_run_opens_under_any_path_and_holds_none(trained, tmp_path, name):
    import orbax.checkpoint.experimental.v1 as ocp

    far = {"file": trained / "films.csv", "id": "id", "numeric": ["score"]}
    other = {"file": Path(hg.__file__).parent / "data/debian/packages.csv", "id": "package"}
    data = hg.from_tables(
        {"film": far, "other": other}, task={"kind": "classify", "node": "film", "label": "genre"}
    )
    run = hg.fit(data, epochs=1, members=1, out=tmp_path / name / "run")
    assert hg.load_run(tmp_path / name / "run").predict() == run.predict()
    for file in filter(Path.is_file, (tmp_path / name).rglob("*")):
        assert not [
            w for w in (tmp_path.name, trained.name, "/tmp") if w.encode() in file.read_bytes()
        ]
    weights = shutil.copytree(tmp_path / name / "run" / "weights", tmp_path / "plain")
    assert (ocp.load(weights)[0]["head"]["kernel"] == run.params[0]["head"]["kernel"]).all()


def test_a_run_that_does_not_read_back_replaces_nothing(home, monkeypatch):
    run, before = hg.load_run("run"), Path("run/run.json").stat().st_ino
    monkeypatch.setattr(storage, "write_weights", lambda params, folder: folder.mkdir())
    with pytest.raises(hg.InputError, match="Cannot write run: it does not read back"):
        run.save("run", overwrite=True)
    assert Path("run/run.json").stat().st_ino == before


@pytest.mark.parametrize("renames", [True, False], ids=["NFS", "Windows"])
def test_the_lock_is_closed_before_it_is_deleted(home, monkeypatch, renames):
    locks, real = [], (filelock.FileLock, os.unlink, os.rename)

    def remembered(*arguments, **options):
        locks.append(real[0](*arguments, **options))
        return locks[-1]

    def unless_open(call, touches):
        def wrapped(path, *arguments, **options):
            if touches(str(path)) and any(lock.is_locked for lock in locks):
                raise PermissionError("The file is in use")
            return call(path, *arguments, **options)

        return wrapped

    monkeypatch.setattr(filelock, "FileLock", remembered)
    monkeypatch.setattr(os, "unlink", unless_open(real[1], lambda path: path.endswith(".lock")))
    if not renames:
        monkeypatch.setattr(
            os, "rename", unless_open(real[2], lambda path: path.endswith(".partial"))
        )
    before = set(home.iterdir())
    hg.load_run("run").save("copy")
    assert locks and set(home.iterdir()) == before | {Path("copy")}
