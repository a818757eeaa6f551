import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envopt.core.errors import BadInput
from envopt.core.text import decode, decode_naming, read_text

WESTERN = "name,city\nZoë Müller,São Paulo\nRené,Genève\n"
RUSSIAN = "имя,город\nИван Петров,Москва\nОльга Смирнова,Новосибирск\nПавел Кузнецов,Екатеринбург\n"
CZECH = "jméno,město\nJiří Dvořák,Plzeň\n"
JAPANESE = "名前,都市\n山田太郎,東京都の新宿区\n鈴木はなこ,大阪府のなんば\nさとうけん,北海道の札幌市\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "mac_roman"]
)
def test_any_encoding_and_line_end_reads_the_same(encoding, line_end):
    assert decode(WESTERN.replace("\n", line_end).encode(encoding)) == WESTERN


@pytest.mark.parametrize(("text", "encoding"), [(CZECH, "cp1250"), (RUSSIAN, "cp1251"), (JAPANESE, "cp932")])
def test_other_alphabets_are_recognised_and_named(text, encoding):
    assert decode_naming(text.encode(encoding)) == (text, encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_first_accent_far_into_a_file_is_read(encoding):
    text = "Smith,London\n" * 100_000 + WESTERN
    assert decode_naming(text.encode(encoding)) == (text, encoding)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "plain",
        "BMI,café\n",
        "x ~{<:Ky2;S{#~} y",
        "\x1b[31mred\x1b(B",
        "# coding: cp037",
        '<meta charset="latin1">é',
    ],
)
def test_utf8_that_looks_like_something_else_is_not_a_guess(text):
    assert decode_naming(text.encode()) == (text, "utf-8")


@settings(derandomize=True, deadline=None, database=None)
@given(st.binary(max_size=200))
def test_any_bytes_give_text_that_can_be_stored(data):
    assert b"\r" not in decode(data).encode()


def test_a_missing_or_binary_file_is_bad_input(tmp_path):
    with pytest.raises(BadInput, match="No such file"):
        read_text(tmp_path / "absent.txt")
    (tmp_path / "image.png").write_bytes(b"\x89PNG" + bytes(range(256)))
    with pytest.raises(BadInput, match="not a text file"):
        read_text(tmp_path / "image.png")
