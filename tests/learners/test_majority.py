from dataclasses import replace

import pytest
from support.tasks import task_of

from morphstore.learners.majority import majority_result


@pytest.mark.parametrize(("train", "accuracy"), [("aabc", 0.5), ("abbc", 0.3), ("aabbc", 0.4)])
def test_a_tie_scores_the_mean_of_the_tied_labels(train, accuracy):
    test = task_of(*(("w", 0, label) for label in "aaaaabbbcc")).train
    task = replace(task_of(*(("w", 0, label) for label in train)), dev=test, test=test)
    result = majority_result(task, len(train))
    assert (
        result.metrics["test_accuracy"] == result.metrics["dev_accuracy"] == pytest.approx(accuracy)
    )
