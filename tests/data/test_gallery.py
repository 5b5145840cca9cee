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
