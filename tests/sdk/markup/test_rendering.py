import subprocess
import sys

import pytest

from hermit.sdk.markup import HtmlMarkup, Markup, Part, SourceMarkup, TextFormat, render
from hermit.sdk.markup.controls import without_controls
from tests.sdk.markup.dialects import Angles, FewTags, NoPings, Subset

TABLE = "| Name | N |\n|---|---|\n| **日本** | 1 |\n| a<b | 22 |"


def text(markdown, markup):
    (part,) = render(markdown, TextFormat(markup=markup))
    assert part.source == without_controls(markdown).strip()
    return part.text


@pytest.mark.parametrize(
    "markdown",
    [
        "2*3*4 and 2 * 3 * 4",
        "x**2 + y**2",
        "(a+b)*(c+d)*(e+f)",
        "snake_case_name",
        "Edit __init__.py or call obj.__len__",
        "https://example.com/_a_/b_c_?q=*x*&copy;=1",
        "one\ntwo\n\nthree",
        "7. seven\n8. eight",
        "3. three\n2. two\n1. one",
        "42.",
        "<div>raw</div> <xsl:template>",
        r"C:\Users\me",
        "[1]: https://example.com/source",
        "> quoted",
        "---",
        "-",
        "#",
        "```",
        "[]()",
        "&nbsp;",
    ],
)
def test_reads_as_it_was_typed(markdown):
    assert text(markdown, Markup()) == markdown


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("# Title\n**b** *i* ~~s~~ `__init__.py`", "Title\n\nb i ~s~ __init__.py"),
        (
            "[docs](https://a.example) ![](https://b.example)",
            "docs (https://a.example) https://b.example",
        ),
        ("[a@b.example](mailto:a@b.example)", "a@b.example"),
        ("1. a\n1. b\n   - c", "1. a\n2. b\n  • c"),
        ("  - a\n  - b", "• a\n• b"),
        ("a\r\nb\r\n\r\nc", "a\nb\n\nc"),
        (TABLE, "Name | N\n-----+---\n日本 | 1\na<b  | 22"),
        ("| a |\n|---|\n| `x|y` |", "a\n---\nx|y"),
        ("|a|\n|-|\n\x1d|b|", "a\n---\n␝|b"),
        ("[![a](x)](x)", "a (x) (x)"),
        ("```print(1)\n```", "print(1)"),
    ],
)
def test_plain_text(markdown, expected):
    assert text(markdown, Markup()) == expected


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("a\nb", "a<br>b"),
        ("a\n\nb > c", "<p>a</p><p>b &gt; c</p>"),
        ("## T\n<i>&", "<h2>T</h2><p>&lt;i&gt;&amp;</p>"),
        ("中**文**字", "中<strong>文</strong>字"),
        ("**https://a.example/b_c**", "<strong>https://a.example/b_c</strong>"),
        (
            "3. a\n4. b\n9. c",
            '<ol start="3"><li>a</li><li>b</li></ol><ol start="9"><li>c</li></ol>',
        ),
        ("```py\na < b", '<pre><code class="language-py">a &lt; b</code></pre>'),
        ('```"><x>\na\n```', '<pre><code>"&gt;&lt;x&gt;\na</code></pre>'),
        ('[a](<https://x.example/"b c&d>)', '<a href="https://x.example/%22b%20c&amp;d">a</a>'),
        ("[a](javascript:x) [b](/c) [d](data:e)", "a (javascript:x) b (/c) d (data:e)"),
        (
            "|a|\n|-|\n|*b*|",
            "<table><thead><tr><th>a</th></tr></thead>"
            "<tbody><tr><td><em>b</em></td></tr></tbody></table>",
        ),
    ],
)
def test_html(markdown, expected):
    assert text(markdown, HtmlMarkup()) == expected


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("# A **b**\n- c\nd", "<b>A b</b>\n\n• c\nd"),
        ("> a\n> > b", "<blockquote>a\n\nb</blockquote>"),
        ("- a\n  ```\n  b\n    c\n  ```", "• a\n<pre>b\n  c</pre>"),
        (TABLE, "<pre>Name | N\n-----+---\n日本 | 1\na&lt;b  | 22</pre>"),
    ],
)
def test_html_without_block_tags(markdown, expected):
    assert text(markdown, FewTags()) == expected


@pytest.mark.parametrize(
    ("markup", "markdown", "expected"),
    [
        (Angles(), "**a\nb** *c* ~~d~~", "*a*\n*b* _c_ ~d~"),
        (Angles(), "<!channel> `<@U1>`", "&lt;!channel&gt; `&lt;@U1&gt;`"),
        (Angles(), "[a>b](https://x.example/?c|d&e)", "<https://x.example/?c%7Cd&amp;e|a&gt;b>"),
        (Angles(), "[a](!channel)", "a (!channel)"),
        (Angles(), "````md\n```\n````", "```\n`\u200b``\n```"),
        (Subset(), "### a\n#### b", "### a\n\n**b**"),
        (Subset(), "a_b https://x.example/a_b `a_b`", r"a\_b https://x.example/a_b `a_b`"),
        (Subset(), "[a](https://x.example/(b))", "[a](https://x.example/%28b%29)"),
        (Subset(), "[https://x.example/a_b](https://x.example/a_b)", "https://x.example/a_b"),
        (Subset(), "- ```py\n  a\n  ```", "• \n```py\na\n```"),
        (Subset(), "``a`b``", "`` a`b ``"),
    ],
)
def test_delimiters(markup, markdown, expected):
    assert text(markdown, markup) == expected


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("@a `@b` @c", "(at)a `@b` (at)c"),
        (r"\`@a\` `@b`", r"\`(at)a\` `@b`"),
        ("`@a\n\n@b`", "`(at)a\n\n(at)b`"),
        ("> - `x\n>   @a` @b", "> - `x\n>   @a` (at)b"),
        ("@a\r\n```\r\n@b\r\n```\r\n@c", "(at)a\n```\n@b\n```\n(at)c"),
        ("|`@a|@b`|`@c`|\n|-|-|-|", "|`(at)a|(at)b`|`@c`|\n|-|-|-|"),
    ],
)
def test_source_hook_is_told_what_is_code(markdown, expected):
    assert text(markdown, NoPings()) == expected


def test_source_is_passed_on_untouched():
    markdown = f"Title\n=====\n\n*  a\n*  b\n\n{TABLE}"
    assert render(f"\n{markdown} \n", TextFormat(markup=SourceMarkup())) == [
        Part(markdown, markdown)
    ]


@pytest.mark.parametrize(
    "markdown",
    [
        ">" * 2000 + " needle",
        "- " * 1000 + "needle",
        "".join(f"{'  ' * depth}- a\n" for depth in range(40)) + " " * 80 + "- needle",
        "*a " * 600 + "needle" + " a*" * 600,
        "[" * 500 + "needle" + "](x)" * 500,
        "![" * 500 + "needle" + "](x)" * 500,
    ],
    ids=["quotes", "lists", "indented lists", "styles", "links", "images"],
)
def test_deep_nesting_keeps_its_text(markdown):
    assert "needle" in text(markdown, FewTags())


def test_plain_answers_do_not_load_the_parser():
    program = (
        "import sys; from hermit.sdk.markup import *\n"
        "render('Hello, well-known world!\\n\\nBye.', TextFormat(markup=HtmlMarkup()))\n"
        "print('markdown_it' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
