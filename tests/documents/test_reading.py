"""The samples were written by LibreOffice 7.4."""

import io
import sys
import zipfile
from pathlib import Path

import pytest

from hermit.documents import layout, reader, reading
from tests.support.files import pdf

SAMPLES = Path(__file__).with_name("samples")
GERMAN = (
    "Name;Straße;Betrag\r\nJürgen Müller;Königsallee 3;12,50 €\r\nRené Weiß;Große Bäckerstraße;7 €"
)


def read(data, most=reading.MAX_CHARACTERS, pages=reading.MAX_PAGES):
    return reader.read(data, most, pages)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((GERMAN, each) for each in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        ("Artikel;Preis\r\nKäse;3,50 €\r\nBrötchen;0,40 €\r\nMüsli;2,99 €", "cp1252"),
        ("nom;prix\r\ncafé;2,50 €\r\ncrème brûlée;6 €", "cp1252"),
        ("id,price\r\n1,5 €\r\n2,7 €", "cp1252"),
        ("towar;cena\r\nmasło;7,50 zł\r\njabłko;2 zł\r\nśledź;9 zł", "cp1250"),
        ("Имя;Город\nИван Петров;Москва\nОльга Смирнова;Новосибирск", "cp1251"),
        ("姓名,城市,金额\n张伟,北京,三百元\n王芳,上海,五百元", "gbk"),
        ("名前,住所\n山田太郎,東京都渋谷区\n佐藤はなこ,大阪府", "cp932"),
        ("plain " * 5000 + "café", "utf-8"),
    ],
    ids=lambda value: value[:10],
)
def test_text_as_people_save_it(text, encoding):
    assert read(text.encode(encoding)) == (text, "")


@pytest.mark.parametrize("kind", ["docx", "doc", "odt", "rtf", "pdf"])
def test_a_letter(kind):
    text, missing = read((SAMPLES / f"letter.{kind}").read_bytes())
    assert "Grüße aus Köln" in text and not missing
    assert any("Tea" in line and "3.50" in line for line in text.splitlines())


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_a_spreadsheet_as_it_shows(kind):
    text, missing = read((SAMPLES / f"sales.{kind}").read_bytes())
    assert "| Köln | 2024-03-01 | 25% | 42 |" in text and not missing
    assert "Second" in text and "zebrafish" in text


@pytest.mark.parametrize("kind", ["pdf", "docx", "odt"])
def test_a_password(kind):
    assert read((SAMPLES / f"locked.{kind}").read_bytes()) == ("", reader.ENCRYPTED)


@pytest.mark.parametrize("name", ["letter.pdf", "letter.docx", "letter.doc", "sales.xlsx"])
def test_half_a_file(name):
    data = (SAMPLES / name).read_bytes()
    assert read(data[: len(data) // 2]) == ("", reader.BROKEN)


def test_a_log_loses_its_colours():
    assert read(b"\x1b[32mok\x1b[0m a\n\x1b[1;31mFAILED\x1b[0m b") == ("ok a\nFAILED b", "")


def test_what_has_no_text():
    assert read(b"") == read(b" \n") == ("", "It has no text.")
    assert read(bytes(range(256)) * 4) == ("", reader.BROKEN)
    assert read(pdf("", "")) == ("", "It has no text, and may be a scan.")


def test_the_pages_that_are_missing_are_named():
    text, missing = read(pdf("One", "", "Three", "Four"), pages=3)
    assert text == "(Page 1)\nOne\n\n(Page 3)\nThree"
    assert missing == (
        "Of its 4 pages, those after 3 are left out. Pages with no text, which may be scans: 2."
    )


async def test_the_program_reads_and_cuts():
    assert await reading.read(lambda: GERMAN.encode("cp1252"), 11) == (
        "Name;Straße",
        "It is cut after 11 characters.",
    )


def swollen(paragraphs):
    """A small Word file that unpacks to many paragraphs."""
    packed = io.BytesIO()
    with zipfile.ZipFile(SAMPLES / "letter.docx") as sample, zipfile.ZipFile(packed, "w") as copy:
        for name in sample.namelist():
            more = b"<w:body>" + b"<w:p><w:r><w:t>word</w:t></w:r></w:p>" * paragraphs
            copy.writestr(name, sample.read(name).replace(b"<w:body>", more), zipfile.ZIP_DEFLATED)
    return packed.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits a process's memory")
async def test_its_memory_is_limited(monkeypatch):
    monkeypatch.setattr(reading, "MAX_MEMORY", 64 << 20)
    assert (await reading.read(lambda: swollen(100))).text.startswith("word")
    assert await reading.read(lambda: swollen(200_000)) == ("", reader.TOO_LARGE)


async def test_its_time_is_limited(monkeypatch):
    monkeypatch.setattr(reading, "MAX_SECONDS", 0)
    assert await reading.read(lambda: b"Hello") == ("", "Reading it took over 0 s.")


def test_a_document_is_cut_between_characters_and_stays_marked():
    document = layout.shown("a.txt", reading.Reading("äöü 斑马鱼\n\n" * 20))
    for room in range(len(document.encode())):
        cut = layout.shortened(document, room)
        head, *lines, last = cut.splitlines(keepends=True)
        assert document.startswith(head + "".join(lines).rstrip("\n")) and last == layout.CUT
        assert all(line.startswith(">") for line in lines)
        assert not lines or len(cut.encode()) <= room
