"""Any network is a run like any other."""

import json
import random
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, finished, one_step, tiny
from torch import nn
from torch.utils.data import DataLoader

import taskcg
from taskcg import InputError, WithinK, plots
from taskcg.runs.store import Store
from taskcg.usercode import edits

EXAMPLES = ROOT / "examples" / "models.py"


class Noisy(nn.Module):
    """It draws on every global source of random numbers, and has a weight of each kind."""

    def __init__(self, vocabulary, context, width=8):
        super().__init__()
        self.tokens, self.mix = nn.Embedding(vocabulary, width), nn.Linear(width, width)
        self.head, self.drop = nn.Linear(width, vocabulary), nn.Dropout(0.3)
        self.register_buffer("mask", torch.tensor([-torch.inf, random.random()]))

    def forward(self, tokens):
        gain = 1 + self.training * (random.random() + np.random.rand())
        return self.head(self.drop(self.mix(self.tokens(tokens).cumsum(1))) * gain)


class Odd(Noisy):
    def __init__(self, vocabulary, context, fault):
        super().__init__(vocabulary, context)
        self.fault, self.gate = fault, nn.Parameter(torch.zeros(()))
        self.requires_grad_(fault != "frozen")

    def forward(self, tokens):
        logits = super().forward(tokens)
        ahead = nn.functional.one_hot(tokens.roll(-1, 1), logits.shape[-1])
        faulty = {"turned": logits.mT, "pair": (logits, None), "peeks": logits + 0.01 * ahead}
        return faulty.get(self.fault, logits + self.gate * ahead)


def test_it_is_stored_keyed_and_given_back(scheduler, tmp_path, capsys):
    runs = [tiny(model=Noisy), tiny(model=partial(Noisy, width=4)), tiny(model=f"{EXAMPLES}:GRU")]
    runs += [tiny(model=f"{EXAMPLES}:Looped"), tiny(changes={"width": 8})]
    table = taskcg.sweep(runs, tmp_path, scheduler=scheduler.scheduler_address)
    assert list(table.model) == ["Noisy", "Noisy(width=4)", "GRU", "Looped", "transformer"]
    assert table.width.isna().tolist() == [True] * 4 + [False]
    assert set(pd.read_csv(tmp_path / "summary.csv").model) == set(table.model)
    loaded, fitted = taskcg.load_model(runs[1], tmp_path), taskcg.fit(runs[1], "cpu")[0]
    assert isinstance(loaded, Noisy) and not loaded.training
    torch.testing.assert_close(loaded.state_dict(), fitted.state_dict(), rtol=0, atol=0)
    assert "forward" not in Store(tmp_path).record_path(runs[0]).read_text()
    capsys.readouterr()
    taskcg.sweep([tiny(model=Noisy)], tmp_path)
    assert "1 stored, 0 missing" in capsys.readouterr().out


def test_its_key_follows_its_code_and_not_its_comments_or_its_folder(tmp_path):
    def key(folder, old="", new=""):
        (tmp_path / folder).mkdir()
        (file := tmp_path / folder / "m.py").write_text(EXAMPLES.read_text().replace(old, new))
        return tiny(model=f"{file}:GRU").key

    same = [key("a"), key("b", "# [B, T, width]", "# other"), key("c", "loops: int = 3", "loops=4")]
    others = [key("d", "layers: int = 2", "layers=3"), key("e", "(states)", "(states.tanh())")]
    assert len(set(same)) == 1 and len({*same, *others}) == 3


@pytest.mark.parametrize("optimiser", ["muon", "adamw"])
def test_its_randomness_follows_the_seed_across_pauses(tmp_path, optimiser):
    run, store = tiny(model=Noisy, changes={"steps": 6, "optimiser": optimiser}), Store(tmp_path)
    whole = finished(run)[0].state_dict()
    while state := one_step(run, saved=store.state(run)):
        store.write(store.state_path(run), state)
        torch.manual_seed(len(state) + random.getrandbits(20))
    resumed = finished(run, saved=store.state(run))[0].state_dict()
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    assert not finished(tiny(model=Noisy, seed=1))[0].mask.equal(whole["mask"])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (
            {"model": partial(Odd, fault="turned")},
            r"Odd.* shape \(4, 24, 37\), but it gave \(4, 37",
        ),
        ({"model": partial(Odd, fault="pair")}, "but it gave tuple"),
        ({"model": partial(Odd, fault="peeks")}, "sees later tokens"),
        ({"model": partial(Odd, fault="frozen")}, "frozen"),
        ({"model": Odd}, "making Odd.*fault"),
        ({"model": lambda *sizes: sizes}, "not an nn.Module"),
        ({"model": Noisy(3, 3)}, "a network already"),
        ({"model": "GRU"}, "FILE.py:Name"),
        ({"model": f"{EXAMPLES}:Loop"}, "Did you mean Looped"),
        ({"model": Noisy, "positions": "rotary"}, "positions is a setting of our transformer"),
        ({"model": Noisy, "changes": {"layers": 3}}, "layers .* means nothing for Noisy"),
    ],
)
def test_a_wrong_one_is_refused_before_training(tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        taskcg.sweep([tiny(**settings)], tmp_path)
    assert not list(tmp_path.iterdir())


def test_one_that_learns_to_read_ahead_gets_no_score():
    with pytest.raises(InputError, match="sees later tokens"):
        taskcg.fit(tiny(model=partial(Odd, fault="gate")))


def test_a_network_from_elsewhere_gets_the_scores_of_a_run():
    run = tiny(benchmark="diverse", split=WithinK(k=3), style="direct", profile="fast")
    network, columns = taskcg.load_model(run, ROOT / "outputs"), ["seen", "full", "final", "novel"]
    stored, ours = taskcg.sweep([run], ROOT / "outputs"), taskcg.score(run, network.train())
    assert ours[columns].to_numpy() == pytest.approx(stored[columns].to_numpy(), abs=0.003)
    assert network.training and 0 < ours.novel[0] < ours.full[0] < 1
    lines = plots.accuracy(pd.concat([stored, ours]), "k").axes[0].get_legend_handles_labels()[1]
    assert lines == ["direct, relative", "direct, Transformer"]
    with pytest.raises(InputError, match="sees later tokens"):
        taskcg.score(run, Odd(37, 0, "peeks"))


def test_a_data_loader_takes_the_examples_that_a_run_trains_on():
    met = []

    class Listener(Noisy):
        def forward(self, tokens):
            met.extend([tokens] * self.training)
            return super().forward(tokens)

    run = tiny(model=Listener)
    taskcg.fit(run)
    batches = [batch[:, :-1] for batch in DataLoader(run.examples(), run.recipe.batch)]
    assert len(met) == 20 and all(map(torch.equal, met, batches))


def test_the_released_code_counts_as_unedited():
    """If you changed the core and no result, put the new digest in taskcg/usercode/edits.py."""
    assert edits.FINGERPRINT == edits.RELEASED


FIT = """
import json, taskcg
run = taskcg.Run(benchmark="uniform", split="within_k:k=2", style="steps", positions="relative",
                 profile="tiny")
model, record = taskcg.fit(run, "cpu")
gates = [float(w.detach().abs().sum()) for name, w in model.named_parameters() if "gate" in name]
print(json.dumps([run.key, record.rows()[0]["model"], record.engine, gates]))
"""


def test_an_edit_to_the_model_trains_under_another_key_and_a_comment_is_no_edit(tmp_path):
    source = shutil.copytree(ROOT / "taskcg", tmp_path / "taskcg") / "model.py"

    def after(old, new):
        source.write_text(source.read_text().replace(old, new))
        printed = subprocess.check_output([sys.executable, "-c", FIT], cwd=tmp_path)
        return json.loads(printed.splitlines()[-1])

    up = "        self.up = "
    assert after(up, f"        # A note.\n{up}")[:2] == [tiny().key, "transformer"]
    source.write_text(source.read_text().replace("x + self.down(", "x + self.gate * self.down("))
    key, *rest, [gate] = after(up, f"        self.gate = nn.Parameter(torch.zeros(1))\n{up}")
    assert key != tiny().key and rest == ["edited", "torch.optim"] and gate > 0


def test_an_edit_that_workers_would_not_share_is_refused(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(InputError, match="in this process only"):
        patch.setattr("taskcg.model.Block.forward", lambda self, x, cache: x)
        taskcg.fit(tiny())
    monkeypatch.setattr(edits, "IMPORTED", ["what the files held before"])
    with pytest.raises(InputError, match="restart Python"):
        taskcg.fit(tiny())
