import pytest
import torch
from support.tasks import task_of
from torch import nn

import morphstore
from morphstore.learners.endtoend.characters import MASK, UNKNOWN, CharacterReader
from morphstore.probes.reference import Network
from morphstore.probes.spec import ProbeSpec
from morphstore.views.keys import View
from morphstore.views.perturbations import parse

EXAMPLES = task_of(("ab cab b", 1), ("a", 0), ("b c abcabc", 2), ("ba xa", 1)).examples
SPACE, A, B, C = range(2, 6)


def reader(perturbation="none", pooling="last"):
    return CharacterReader(EXAMPLES, [0, 1, 2], View(parse(perturbation), pooling))


@pytest.mark.parametrize("pooling", ["first", "last", "mean"])
def test_it_is_one_bidirectional_lstm_over_the_whole_sentence(pooling):
    ours, whole = reader(pooling=pooling), nn.LSTM(30, 50, bidirectional=True)
    backward = {f"{name}_reverse": w for name, w in ours.leftward.state_dict().items()}
    whole.load_state_dict(ours.rightward.state_dict() | backward)
    targets = [(3, 6), (0, 1), (4, 10), (3, 5)]
    wanted = []
    for index, (start, end) in enumerate(targets):
        states = whole(ours.embedding(ours.spell(index, EXAMPLES[index].anchor)[0]))[0][start:end]
        wanted.append({"first": states[0], "last": states[-1], "mean": states.mean(0)}[pooling])
    batch = [0, 1, 2, 3] * 20  # more than one group
    torch.testing.assert_close(
        ours([(n, EXAMPLES[n].anchor) for n in batch])[:, 0], torch.stack(wanted)[batch]
    )


@pytest.mark.parametrize(
    ("perturbation", "index", "ids"),
    [
        ("none", 0, [A, B, SPACE, C, A, B, SPACE, B]),
        ("targ", 0, [A, B, SPACE, MASK, MASK, MASK, SPACE, B]),
        ("b1", 0, [MASK, MASK, SPACE, C, A, B, SPACE, MASK]),
        ("none", 3, [B, A, SPACE, UNKNOWN, A]),
    ],
)
def test_a_masked_word_keeps_its_length_and_a_new_character_is_unknown(perturbation, index, ids):
    assert reader(perturbation).spell(index, 0)[0].tolist() == ids


@pytest.mark.parametrize("order", ["permute", "shuffle"])
def test_reordering_follows_the_target(order):
    ids, start, end = reader(order, "mean").spell(2, parse(order).targets(EXAMPLES[2])[0][0])
    assert ids[start:end].tolist() == [A, B, C] * 2
    assert sorted(ids.tolist()) == sorted(reader().spell(2, 2)[0].tolist())


def test_it_has_about_as_many_weights_as_the_papers():
    modules = (reader(), Network(ProbeSpec((0,)), CharacterReader.dim, 4))
    assert 35_000 < sum(w.numel() for module in modules for w in module.parameters()) < 45_000


LEARNING = {"model": "chlstm", "seeds": 1, "lr": 0.02, "max_epochs": 25, "pooling": "first"}


def test_it_learns_the_cue_on_the_left(task):
    table = morphstore.sweep(task, layers="each", perturb="none,keep:011", **LEARNING)
    accuracy = table.set_index("perturbation")["test_accuracy"]
    assert accuracy["none"] == 1
    assert accuracy["keep:011"] < 0.7
    assert table["layers"].isna().all()


@pytest.mark.full
def test_a_game_finds_the_cue_on_the_left(task):
    morphstore.sweep(task, shapley="sides", **LEARNING)
    points = morphstore.shapley(task, shapley="sides", **LEARNING).set_index("player")["points"]
    assert points.idxmax() == "left"


def test_a_seed_gives_the_same_result_and_leaves_torchs_generator_alone(task):
    def run(store):
        return morphstore.sweep(task, model="chlstm", seeds=3, max_epochs=2, store=store)

    first = run("a")
    state = torch.manual_seed(9).get_state()
    assert run("b").equals(first)
    assert torch.equal(state, torch.get_rng_state())
