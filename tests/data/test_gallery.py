import pytest

from partgraph.core.errors import InputError
from partgraph.core.shape.views import View
from partgraph.data.inputs.gallery import named_views, read_views

IMAGES = ["mugs/é 1.png", "mugs/2.png", "other.png"]
EXPECTED = [View("mugs/2.png", "007", "007"), View("mugs/é 1.png", "mug", "cup", 22.5, -10)]


@pytest.mark.parametrize(
    "text",
    [
        "file,object,category,azimuth,elevation\n"
        "mugs/é 1.png,mug,cup,22.5,-10\nmugs/2.png,007,,,\n",
        "\ufeffViews;;\r\n File ;OBJECT;Category;Azimuth;Elevation\r\n;;;;\r\n"
        'C:\\mugs\\é 1.png;"mug";cup;22,5;-10\r\n2.png;007\r\n',
    ],
)
def test_tables_as_people_save_them(text):
    assert read_views(text.encode(), "labels.csv", IMAGES) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,category\nother.png,a", "line 1: there is no column 'object'"),
        ("file,object\nother.png,a\n\ngone.png,b", "line 4: there is no image 'gone.png'"),
        ("file,object\nother.png,", "line 2: the column 'object' is empty"),
        ("file,object\nother.png,a\nother.png,b", "line 3: other.png has other labels on line 2"),
        ("file,object,azimuth\nother.png,a,left", "line 2: azimuth 'left' is not a number"),
        ("file,object,elevation\nother.png,a,120", "line 2: elevation 120"),
        ("file,object\n", "there are no rows"),
    ],
)
def test_faults_are_refused_with_their_line(text, message):
    with pytest.raises(InputError, match=f"labels.csv: {message}"):
        read_views(text.encode(), "labels.csv", IMAGES)


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("obj3__71.png", ("obj3", "obj3", 355, 0)),
        ("obj3__355.png", ("obj3", "obj3", 355, 0)),
        ("apple1/apple1-066-153.png", ("apple1", "apple", 153, 24)),
        ("cups/blue/1.jpg", ("cups/blue", "cups")),
        ("cups/1.jpg", ("cups", "cups")),
        ("key.jpg", ("key", "key")),
    ],
)
def test_labels_from_names(name, labels):
    assert named_views([name]) == [View(name, *labels)]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("obj1__30 obj1__60", [("obj1", "obj1", None)] * 2),
        ("obj1__30 obj1__61", [("obj1", "obj1", 150), ("obj1", "obj1", 305)]),
        ("obj1__30 obj1__90", [("obj1", "obj1", 30), ("obj1", "obj1", 90)]),
        ("obj1__30 obj21__60", [("obj1", "obj1", 30), ("obj21", "obj21", 60)]),
        ("obj1__31 obj1__400", [("obj1", "obj1", None)] * 2),
        ("1/obj1__1 obj2/obj2__1", [("obj1", "obj1", 5), ("obj2", "obj2", 5)]),
        ("mug/obj1__1 pan/obj1__2", [("mug", "mug", None), ("pan", "pan", None)]),
        ("mug/img1-001-002", [("mug", "mug", None)]),
        ("mug/cup1-001-002", [("mug", "mug", None)]),
        ("red/cup1-090-000 blue/cup2-090-000", [("red", "red", None), ("blue", "blue", None)]),
        ("eth/car14/car14-090-022", [("car14", "car", 22)]),
    ],
)
def test_published_names_count_only_where_they_are_certain(names, labels):
    views = named_views([f"{name}.png" for name in names.split()])
    assert [(view.object, view.category, view.azimuth) for view in views] == labels
