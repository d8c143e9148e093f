import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.filterwarnings("ignore::UserWarning")  # neuraloperator's, about its own batches
def test_the_interface_page_runs(tmp_path, monkeypatch):
    pytest.importorskip("neuralop")
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "interface.md").read_text("utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert names["scores"]["val_l2"] < 0.5 and len(names["runs"]) == 4


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
