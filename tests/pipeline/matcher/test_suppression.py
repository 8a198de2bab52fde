from pipeline.matcher.suppression import suppress

ROW = [(0, 0, 10, 10), (4, 0, 14, 10), (8, 0, 18, 10)]


def test_a_suppressed_box_suppresses_nothing():
    assert suppress(ROW, [3, 2, 1], 0.5).tolist() == [0, 2]
    assert suppress(ROW, [2, 3, 1], 0.5).tolist() == [1]


def test_ties_go_to_the_earlier_and_the_limit_itself_passes():
    assert suppress(ROW, [1, 1, 1], 0.6).tolist() == [0, 1, 2]
    assert suppress(ROW, [1, 1, 1], 0.6, top=2).tolist() == [0, 1]


def test_a_small_box_inside_a_large_one_is_the_same_object():
    assert suppress([(0, 0, 100, 100), (10, 10, 20, 20)], [2, 1], 0.5).tolist() == [0]


def test_runner_up_labels_survive_below_the_threshold():
    kept = suppress([ROW[0]] * 4, [9, 8, 2, 1], 0.5, labels=list("abca"), threshold=5)
    assert kept.tolist() == [0, 2]


def test_no_boxes():
    assert suppress([], [], 0.5).tolist() == []
