import pytest

from partgraph.core.errors import InputError, UnreadableFile
from partgraph.data.files import text
from partgraph.data.files.names import NameIndex, printable


def table(content):
    rows = text.read_table(content.encode(), "t.csv", ["file", "angle"])
    return [(row.text("file"), row.number("angle")) for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        "file,angle\né.jpg,1.5\nb.jpg,\n",
        "\ufeffFile ; Angle\r\né.jpg ; 1,5\r\n;\r\nb.jpg;\r\n",
        "sep=;\nMy labels;\n\nangle;file;\n1.5°;é.jpg;\n;b.jpg;",
        'file\tangle\r"é.jpg"\t1.5\rfile\tangle\rb.jpg\r',
    ],
)
def test_tables_as_spreadsheets_save_them(content):
    assert table(content) == [("é.jpg", 1.5), ("b.jpg", None)]


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "empty"),
        ("title\nfile,size\n", "line 2: there is no column 'angle'"),
        ("file,angle,angle\n", "two columns"),
        ("file,angle\n\na,ten\n", "line 3: angle 'ten' is not a number"),
        ("file,angle\na,nan\n", "not a number"),
        ("file;angle\na;1,234\n", "line 2: angle '1,234' is ambiguous"),
        ("file,angle\na,1,5\n", "line 2: there are more cells"),
    ],
)
def test_faulty_tables_are_refused_with_their_line(content, message):
    with pytest.raises(UnreadableFile, match=f"t.csv: .*{message}"):
        table(content)


def test_thousands_before_a_fraction():
    rows = table("file;angle\na;1,234.5\na;1.234,5\na;1\xa0234,5")
    assert rows == [("a", 1234.5)] * 3


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_refused_by_name(encoding):
    with pytest.raises(UnreadableFile, match="save the file as UTF-8"):
        text.read_text("a\né".encode(encoding), "t")


def test_structured_files_from_windows():
    for encoding in ("utf-8-sig", "utf-16"):
        assert text.read_json('{"a":\r\n"é"}'.encode(encoding), "j") == {"a": "é"}
        assert text.read_xml("<a>é</a>".encode(encoding), "x").text == "é"
    assert text.read_toml('a = "é"\r\n'.encode("utf-8-sig"), "t") == {"a": "é"}
    with pytest.raises(UnreadableFile, match="single quotes"):
        text.read_toml(rb'a = "C:\Users\me"', "t")
    with pytest.raises(UnreadableFile, match=r"j: .*line 2"):
        text.read_json(b"{\n,}", "j")


def test_written_text_is_never_a_formula_and_reads_back():
    names = ["=1+1", "+a", "-a", "@a", "'=a", "'a", 'a,"b"', "a;=1"]
    content = text.write_table(["file", "=n"], [(name, -1.5) for name in names])
    assert not any(line.lstrip('"')[0] in "=+-@" for line in content.decode().splitlines())
    rows = text.read_table(content, "t", ["file"])
    assert [(row.text("file"), row.number("=n")) for row in rows] == [(n, -1.5) for n in names]


def test_unusable_paths(tmp_path):
    (tmp_path / "big").write_bytes(bytes(11))
    for name, message in [("none", "no such file"), ("", "folder"), ("big", "over the limit")]:
        with pytest.raises(UnreadableFile, match=message):
            text.read_file(tmp_path / name, limit=10)


def test_typed_names():
    index = NameIndex(["a/1.jpg", "b/1.jpg", "é.JPG", "2.jpg", "2.png", "x\udce9.jpg", "v1.2.png"])
    for typed, name in {
        r"C:\photos\b\1.jpg": "b/1.jpg",
        "../a/1.jpg": "a/1.jpg",
        "e\u0301.jpg": "é.JPG",
        "./2.PNG": "2.png",
        "v1.2": "v1.2.png",
        printable("x\udce9.jpg"): "x\udce9.jpg",
        "c/1.jpg": None,
        "3.jpg": None,
    }.items():
        assert index.find(typed) == name
    for typed in ("1.jpg", "2"):
        with pytest.raises(InputError, match="could be"):
            index.find(typed)


def test_only_an_images_suffix_may_change():
    index = NameIndex(["a.jpg", "a.1.jpg", "b.png"])
    found = [index.find(typed) for typed in ("a.1", "a.2", "a.1.png", "b.left", "b.TIF")]
    assert found == ["a.1.jpg", None, "a.1.jpg", None, "b.png"]


@pytest.mark.parametrize("depth", [101, 900, 20_000])
@pytest.mark.parametrize(
    "read, start, opening, closing",
    [
        (text.read_json, "", "[", "]"),
        (text.read_yaml, "", "[", "]"),
        (text.read_yaml, "", "- ", ""),
        (text.read_toml, "a = ", "[", "]"),
        (text.read_xml, "", "<a>", "</a>"),
    ],
)
def test_deep_nesting_is_refused(read, start, opening, closing, depth):
    assert read(f"{start}{opening * 20}{closing * 20}".encode(), "f") is not None
    with pytest.raises(UnreadableFile, match=r"^f: it is nested over 100 levels"):
        read(f"{start}{opening * depth}{closing * depth}".encode(), "f")


def test_yaml_aliases_are_allowed_but_cannot_multiply():
    def aliases(levels, copies):
        lines = [f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * copies)}]" for n in range(levels)]
        return "\n".join(["k0: &k0 no", *lines]).encode()

    assert text.read_yaml(aliases(2, 2), "y")["k2"] == [["no", "no"]] * 2
    for content, message in [
        (aliases(9, 9), "aliases repeat over"),
        (aliases(200, 1), "nested over"),
        (b"a: &a [*a]", "not valid YAML"),
    ]:
        with pytest.raises(UnreadableFile, match=message):
            text.read_yaml(content, "y")
