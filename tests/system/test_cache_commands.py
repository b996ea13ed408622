"""``granum cache``, and what all commands share."""

import time

import pytest

pytestmark = pytest.mark.once


def test_list_and_show_describe_what_was_compiled(real):
    real.launch()
    (row,) = real.listing("cache", "list")
    (entry,) = real.entries()
    assert (row["key"], row["size"]) == (entry.stem, entry.stat().st_size)
    assert (row["kernel"], row["file"]) == ("square", str(real.folder / "square.py"))
    assert row["line"] == 6
    assert row["build_seconds"] > 0
    assert abs(row["last_used"] - time.time()) < 600

    heading, line, total = real.granum("cache", "list").stdout.splitlines()
    assert line.startswith(row["key"][:12])
    assert line.index("square") == heading.index("KERNEL")
    assert line.index(row["device"]) == heading.index("DEVICE")
    assert total.startswith("1 kernel,")

    source = real.granum("cache", "show", row["key"][:3].upper()).stdout
    assert "kernel" in source
    assert source.encode() in entry.read_bytes()
    assert "no key" in real.granum("cache", "show", "../square.py", status=1).stderr


def test_damage_is_reported_and_pruned(real):
    real.launch()
    (entry,) = real.entries()
    assert real.listing("cache", "verify") == []
    damaged = entry.with_stem(entry.stem[:-1] + ("1" if entry.stem[-1] == "0" else "0"))
    damaged.write_bytes(entry.read_bytes()[:-1])
    damaged.chmod(0o600)
    foreign = real.write("cache/notes.txt", "mine")

    assert "2 keys" in real.granum("cache", "show", entry.stem[:8], status=2).stderr
    assert "checksum" in real.granum("cache", "show", damaged.stem, status=1).stderr
    assert [row["key"] for row in real.listing("cache", "list")] == [entry.stem]
    assert [row["key"] for row in real.listing("cache", "verify", status=1)] == [damaged.stem]
    real.granum("cache", "prune", GRANUM_CACHE_MAX="lots", status=2)
    assert "deleted 1 entry" in real.granum("cache", "prune").stdout
    assert real.entries() == [entry]
    assert "deleted 1 entry" in real.granum("cache", "clear").stdout
    assert list(real.cache.iterdir()) == [foreign]


def test_a_cache_that_does_not_exist_is_empty(sandbox):
    assert sandbox.listing("cache", "list") == []
    assert "deleted 0" in sandbox.granum("cache", "clear").stdout
    assert not sandbox.cache.exists()


def test_dir_prints_an_absolute_folder(sandbox):
    for setting, folder in [("my caché", "my caché"), ("~/kernels", "home/kernels")]:
        settings = {"GRANUM_CACHE_DIR": setting, "HOME": sandbox.folder / "home"}
        assert sandbox.granum("cache", "dir", **settings).stdout == f"{sandbox.folder / folder}\n"


def test_bad_usage_exits_with_2(sandbox):
    for arguments in ["", "polish", "cache show", "run", "run -m", "run --fast square.py"]:
        done = sandbox.granum(*arguments.split(), status=2)
        assert done.stdout == ""
        assert "--help" in done.stderr
    assert "-m MODULE [ARGS]" in sandbox.granum("run", "--help").stdout
