"""Kills, Ctrl-C, full disks and rival commands lose nothing."""

import errno
import os
import shutil
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

import hypergraphs_jax as hg
from hypergraphs_jax import machine
from hypergraphs_jax.models.mvhgnn import MVHGNNInputs
from hypergraphs_jax.run import checkpoints, destination, storage
from hypergraphs_jax.run.sweeping.records import Records
from tests.graphs import papers

QUICK = {"epochs": 32, "hops": 1, "width": 8, "members": 2}
DATA = replace(papers(), task=replace(papers().task, split=None))


@pytest.fixture(scope="module")
def unbroken():
    return hg.fit(DATA, **QUICK)


def after(monkeypatch, owner, name, calls, error):
    """Raise once a function has returned so many times."""
    real, seen = getattr(owner, name), []

    def wrapped(*arguments):
        result = real(*arguments)
        seen.append(name)
        if len(seen) == calls:
            raise error
        return result

    monkeypatch.setattr(owner, name, wrapped)


@pytest.mark.parametrize(("checks", "members"), [(2, 1), (6, 2)])
def test_ctrl_c_leaves_a_usable_model_and_resumes(monkeypatch, tmp_path, unbroken, checks, members):
    monkeypatch.setattr(machine, "cores", lambda: 1)  # so that members take turns
    after(monkeypatch, checkpoints.Checkpoints, "note", checks, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        hg.fit(DATA, out=tmp_path / "run", **QUICK)
    so_far = hg.load_run(tmp_path / "run")
    assert (sum(map(len, so_far.history)), so_far.settings.members) == (checks, members)
    assert len(so_far.predict()) == 120

    with pytest.raises(hg.InputError, match="holds an unfinished run"):
        hg.fit(DATA, out=tmp_path / "run", **QUICK)
    with pytest.raises(hg.InputError, match="width was 8"):
        hg.fit(DATA, out=tmp_path / "run", resume=True, **QUICK | {"width": 4})
    with pytest.raises(hg.InputError, match="the data differs"):
        hg.fit(
            replace(DATA, graph=papers(seed=1).graph), out=tmp_path / "run", resume=True, **QUICK
        )
    monkeypatch.setattr(MVHGNNInputs, "_fit", None)  # the first fit's bases must be kept
    after(monkeypatch, checkpoints.Checkpoints, "note", 9 - checks, AssertionError("started anew"))
    run = hg.fit(DATA, out=tmp_path / "run", resume=True, **QUICK)
    assert (run.history, run.predict()) == (unbroken.history, unbroken.predict())
    assert [item.name for item in tmp_path.iterdir()] == ["run"]


def test_ctrl_c_never_replaces_a_finished_run(monkeypatch, tmp_path, unbroken):
    unbroken.save(tmp_path / "run")
    after(monkeypatch, checkpoints.Checkpoints, "note", 1, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        hg.fit(DATA, out=tmp_path / "run", overwrite=True, seed=1, **QUICK)
    assert hg.load_run(tmp_path / "run").seed == 0
    assert hg.load_run(tmp_path / "run.partial" / "interrupted").seed == 1


def test_ctrl_c_keeps_a_sweeps_finished_trials(monkeypatch, tmp_path, unbroken):
    after(monkeypatch, Records, "put", 1, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        hg.sweep(DATA, out=tmp_path / "s", **QUICK)
    assert len((tmp_path / "s" / "results.csv").read_text().splitlines()) == 2
    assert len(hg.load_run(tmp_path / "s" / "best").predict()) == 120
    monkeypatch.setattr(MVHGNNInputs, "_fit", None)
    after(monkeypatch, Records, "put", 3, AssertionError("started anew"))
    found = hg.sweep(DATA, out=tmp_path / "s", resume=True, **QUICK)
    assert len(found.table) == 3
    np.testing.assert_allclose(found.best.history, unbroken.history, rtol=1e-5)


@pytest.mark.parametrize("job", [hg.fit, hg.sweep])
@pytest.mark.slow
def test_what_a_kill_at_any_write_leaves_resumes_to_the_same_model(monkeypatch, tmp_path, job):
    """The folder is copied before each change to it, while an older result is overwritten."""
    options, home, copies = QUICK | {"epochs": 16, "overwrite": True}, tmp_path / "home", []
    options |= {"seeds": 2} if job is hg.sweep else {}
    within = "best" if job is hg.sweep else ""
    old = job(DATA, out=home / "out", **options | {"learning_rate": 0.1})
    old = old.best if within else old
    (home / "out" / within / "notes.txt").write_text("mine")

    def copying(real):
        def wrapped(*arguments, **keywords):
            copies.append(shutil.copytree(home, tmp_path / str(len(copies))))
            return real(*arguments, **keywords)

        return wrapped

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "SECONDS_APART", 0)
        for owner, name in (Path, "rename"), (Path, "replace"), (storage, "write_weights"):
            patch.setattr(owner, name, copying(getattr(owner, name)))
        new = job(DATA, out=home / "out", **options)
    new = new.best if within else new
    assert len(copies) >= 10
    assert old.history != new.history
    for folder in copies:
        kept = folder / "out" if (folder / "out").exists() else folder / "out.partial" / "old"
        assert hg.load_run(kept / within).metrics["test"]
        job(DATA, out=folder / "out", resume=True, **options)
        resumed = hg.load_run(folder / "out" / within)
        assert resumed.history == new.history
        jax.tree.map(np.testing.assert_array_equal, resumed.params, new.params)
        assert (folder / "out" / within / "notes.txt").read_text() == "mine"
        assert [item.name for item in folder.iterdir()] == ["out"]


def test_a_sweep_never_gives_the_trials_of_one_that_replaced_it(tmp_path):
    old = hg.sweep(DATA, seeds=1, out=tmp_path / "s", **QUICK)
    hg.sweep(DATA, seeds=[1], out=tmp_path / "s", overwrite=True, **QUICK)
    with pytest.raises(hg.InputError, match="Another sweep"):
        old.run(0)


def test_a_full_disk_harms_no_earlier_run(monkeypatch, tmp_path, unbroken):
    unbroken.save(tmp_path / "run")
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    after(monkeypatch, storage, "write_packed", 1, full)
    with pytest.raises(hg.InputError, match="No space left"):
        replace(unbroken, seed=3).save(tmp_path / "run", overwrite=True)
    assert hg.load_run(tmp_path / "run").seed == 0
    assert [item.name for item in tmp_path.iterdir()] == ["run"]


@pytest.mark.skipif(not hasattr(os, "seteuid"), reason="needs POSIX permissions")
def test_a_read_only_folder_harms_no_earlier_run(tmp_path, unbroken):
    unbroken.save(tmp_path / "run")
    tmp_path.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may write anywhere
    try:
        with pytest.raises(hg.InputError, match=r"Cannot write .*Permission denied"):
            replace(unbroken, seed=3).save(tmp_path / "run", overwrite=True)
    finally:
        os.seteuid(user)
        tmp_path.chmod(0o700)
    assert hg.load_run(tmp_path / "run").seed == 0
    assert [item.name for item in tmp_path.iterdir()] == ["run"]


def test_two_commands_cannot_share_a_folder(hgjax, tmp_path):
    with destination.claimed(tmp_path / "run", destination.RUN):
        status, _, notes = hgjax("demo", "--out", tmp_path / "run")
        assert (tmp_path / "run.partial").exists()
    assert status == 2
    assert "Another command is writing" in notes


def test_a_users_folder_of_the_working_name_is_left_alone(tmp_path, unbroken):
    (tmp_path / "run.partial").mkdir()
    (tmp_path / "run.partial" / "notes").write_text("mine")
    with pytest.raises(hg.InputError, match="in the way"):
        unbroken.save(tmp_path / "run")
    assert (tmp_path / "run.partial" / "notes").read_text() == "mine"


def test_a_diverged_training_saves_nothing(tmp_path):
    with pytest.raises(hg.InputError, match="diverged"):
        hg.fit(DATA, out=tmp_path / "run", learning_rate=1e30, **QUICK)
    assert not any(tmp_path.iterdir())
