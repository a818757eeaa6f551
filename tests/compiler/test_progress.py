import logging
import time

from envopt.cli import progress
from envopt.compiler.build import build


def test_a_build_says_how_far_it_is(tmp_path, caplog):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/sales.csv").write_text("item,qty\nrye,2\n")
    with caplog.at_level(logging.INFO, "envopt.progress"):
        build(tmp_path / "shop", tmp_path / "layer")
    assert caplog.messages == ["Reading file 1 of 1: sales.csv", "Indexing table 1 of 1: sales"]


def test_a_long_build_shows_its_latest_step(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    with progress.show_build_progress():
        logging.getLogger("envopt.progress").info("Reading file 3 of 9: sales.csv")
        while not (said := capsys.readouterr().err):
            time.sleep(0.05)
    assert said.startswith("Reading file 3 of 9: sales.csv (")
