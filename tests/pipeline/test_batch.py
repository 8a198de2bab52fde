import threading
from types import SimpleNamespace

from PIL import Image

from pipeline.batch import find_in_photos


def numbered_photos(folder, count):
    for index in range(count):
        Image.new("L", (4, 4), index).save(folder / f"{index:03}.png")
    return folder


def test_results_keep_their_order_when_a_later_photo_finishes_first(tmp_path):
    second_done = threading.Event()

    def find(image):
        number = int(image[0, 0, 0])
        if number == 0:
            assert second_done.wait(30)
        second_done.set()
        return [number]

    results = find_in_photos(SimpleNamespace(find=find), numbered_photos(tmp_path, 20), threads=2)
    assert [result.matches for result in results] == [[number] for number in range(20)]


def test_a_batch_does_not_run_far_ahead_of_its_reader(tmp_path):
    searched = []
    finder = SimpleNamespace(find=lambda image: searched.append(image) or [])
    for read, _ in enumerate(find_in_photos(finder, numbered_photos(tmp_path, 100), threads=2)):
        assert len(searched) <= read + 10
    assert len(searched) == 100
