import random

from hermit.gateway.budget import Budget


def granted(*shares):
    return [share.granted.is_set() for share in shares]


def test_a_small_share_passes_large_ones_that_wait():
    budget = Budget(total=100, reserve=20, largest_small=10)
    first, second, small = budget.ask(60), budget.ask(60), budget.ask(10)
    assert granted(first, second, small) == [True, False, True]
    budget.give_back(first)
    assert granted(second) == [True]


def test_small_shares_give_way_to_a_large_one_that_waits():
    budget = Budget(total=100, reserve=20, largest_small=10)
    held = [budget.ask(10) for _ in range(10)]
    assert all(granted(*held))
    large = budget.ask(5000)
    for share in held[:8]:
        budget.give_back(share)
        budget.ask(10)
    assert granted(large) == [True]


def test_it_never_grants_too_much_and_everyone_gets_a_turn():
    budget, chance, asked = Budget(total=100, reserve=20, largest_small=10), random.Random(1), []
    for _ in range(2000):
        if asked and chance.random() < 0.48:
            budget.give_back(asked.pop(chance.randrange(len(asked))))
        else:
            asked.append(budget.ask(chance.choice([0, 1, 10, 11, 50, 500])))
        assert sum(share.size for share in asked if share.granted.is_set()) <= 100
    while asked:
        budget.give_back(share := next(share for share in asked if share.granted.is_set()))
        asked.remove(share)
