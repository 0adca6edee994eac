import pytest

from morphstore.games import game


def test_the_games_have_their_players():
    assert game.parse("sides").players == ("left", "target", "right")
    assert game.parse("positions").players == tuple(str(offset) for offset in range(-4, 5))
    assert len(game.parse("positions").coalitions) == 512
    assert game.parse("window:2").members(0b00011) == [True, True, False, False, False]


def test_seeds_go_to_the_smallest_and_largest_coalitions():
    positions = game.parse("positions")
    seeds = [positions.seeds(coalition) for coalition in positions.coalitions]
    assert (seeds[0], seeds[1], seeds[3], seeds[510], seeds[511]) == (10, 3, 1, 3, 10)
    assert sum(seeds) == 2 * 10 + 18 * 3 + 492


@pytest.mark.parametrize("name", ["window:0", "window:8", "window", "Sides", ""])
def test_other_names_are_refused(name):
    with pytest.raises(ValueError, match="is no game"):
        game.parse(name)
