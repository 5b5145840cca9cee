from partgraph.data.annotations.changes import LabelBoxes, count_changes
from partgraph.data.annotations.labels import Category, LabelledImage, Labels, labelled_object


def labels(classes=("cat", "dog"), **images):
    def objects(pairs):
        return tuple(labelled_object((x, 0, 50, 50), category=name) for x, name in pairs)

    each = [LabelledImage(name, (500, 50), objects(pairs)) for name, pairs in images.items()]
    return LabelBoxes.of(Labels(each, tuple(map(Category, classes))))


def test_labels_are_paired_one_to_one_within_an_image():
    before = labels(a=[(0, "cat"), (100, "cat"), (200, "dog")], gone=[(0, "cat")])
    after = labels(a=[(5, "cat"), (8, "cat"), (100, "dog"), (240, "dog")], new=[(0, "cat")])
    assert count_changes(before, after) == {"added": 3, "removed": 2, "reclassified": 1, "kept": 1}


def test_two_classes_on_one_object_stay_themselves():
    before, after = labels(a=[(0, "cat"), (6, "dog")]), labels(a=[(0, "dog"), (6, "cat")])
    assert count_changes(before, after)["kept"] == 2


def test_classes_and_images_go_by_name_and_not_by_place():
    images = {"a": [(0, "cat"), (100, "dog")], "empty": [], "b": [(0, "dog")]}
    before = labels(("owl", "cat", "dog"), c=[(0, "owl")], **images)
    after = labels(("dog", "cat"), **dict(reversed(images.items())), c=[(0, "dog")])
    assert count_changes(before, after) == {"added": 0, "removed": 0, "reclassified": 1, "kept": 3}
    assert count_changes(labels(), after)["added"] == count_changes(after, labels())["removed"] == 4
