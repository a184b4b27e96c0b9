"""Work that is shared among tasks, continued after a kill, and sets unusable items aside."""

from functools import partial

import pytest
from small import console

from components.errors import InputError
from datamodules.shards import Shards, Unusable, outcomes
from omnishuttle.stages.arrays import Array, run_array


def squares(done, bad, device=None):
    def work(item):
        done.append(item)
        if item in bad:
            raise Unusable(f"clip {item} is broken")
        return item * item

    return work


def test_tasks_share_the_items_and_a_kill_loses_only_the_one_in_hand(tmp_path):
    shards, done = Shards(tmp_path / "journals", 3000), []

    def killed(item):
        if len(done) == 1500:
            raise KeyboardInterrupt
        return squares(done, ())(item)

    shards.run(killed, 0, 3, lambda: None)
    with pytest.raises(KeyboardInterrupt):
        shards.run(killed, 1, 3, lambda: None)
    with shards.journal(shards.ranges[1]).open("a") as journal:
        journal.write("[3, 1")
    assert not shards.finished
    for task in range(2):
        shards.run(squares(done, ()), task, 2, lambda: None)
    assert sorted(done) == list(range(3000)) and shards.finished
    shards.gather(tmp_path / "result")
    assert [outcome.value for outcome in outcomes(tmp_path / "result")] == [n * n for n in range(3000)]


def test_an_unusable_item_is_set_aside_and_shown_and_finished_work_is_not_repeated(tmp_path):
    done, shown = [], console()
    for _ in range(2):
        result = run_array("work", {}, Array(5, partial(squares, done, {3})), tmp_path, shown)
    assert done == list(range(5))
    assert [outcome.error for outcome in outcomes(result)] == [None, None, None, "clip 3 is broken", None]
    assert "1 set aside" in shown.file.getvalue() and (result / "set_aside.txt").read_text() == "clip 3 is broken\n"


@pytest.mark.parametrize(("items", "tried"), [(5, 5), (2000, 100)])
def test_work_stops_when_most_items_fail_and_tries_them_again_later(tmp_path, items, tried):
    done = []
    with pytest.raises(InputError, match=f"most of the data is unusable .* of {tried} tried.*clip .* is broken"):
        run_array("work", {}, Array(items, partial(squares, done, range(items * 3 // 5))), tmp_path, console())
    assert len(done) == tried
    result = run_array("work", {}, Array(items, partial(squares, [], ())), tmp_path, console())
    assert not any(outcome.error for outcome in outcomes(result))


def test_a_long_run_of_bad_items_at_the_start_does_not_stop_the_rest(tmp_path):
    result = run_array("work", {}, Array(1000, partial(squares, [], range(300))), tmp_path, console())
    assert sum(outcome.error is None for outcome in outcomes(result)) == 700
