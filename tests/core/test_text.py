import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envopt.core.errors import BadInput
from envopt.core.text import decode, decode_naming, read_text

WESTERN = "name,city\nZoë Müller,São Paulo\nRené,Genève\n"
RUSSIAN = "имя,город\nИван Петров,Москва\nОльга Смирнова,Новосибирск\nПавел Кузнецов,Екатеринбург\n"
JAPANESE = "名前,都市\n山田太郎,東京都の新宿区\n鈴木はなこ,大阪府のなんば\nさとうけん,北海道の札幌市\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "mac_roman"]
)
def test_any_encoding_and_line_end_reads_the_same(encoding, line_end):
    assert decode(WESTERN.replace("\n", line_end).encode(encoding)) == WESTERN


@pytest.mark.parametrize(("text", "encoding"), [(RUSSIAN, "cp1251"), (JAPANESE, "cp932")])
def test_other_scripts_are_recognised(text, encoding):
    assert decode_naming(text.encode(encoding)) == (text, encoding)


def test_one_windows_byte_does_not_spoil_the_utf8_around_it():
    assert decode("Zoë, René, Müller, ".encode() + b"caf\xe9") == "Zoë, René, Müller, café"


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
