"""What models write that CommonMark would misread."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermit.sdk.markup import (
    HtmlMarkup,
    Markup,
    SourceMarkup,
    TextFormat,
    as_text,
    render,
    render_first,
)


def text(markdown, markup=None):
    (part,) = render(markdown, TextFormat(markup=markup or Markup()))
    return part.text


@pytest.mark.parametrize(
    "markdown",
    [
        r"C:\work\.env, \\server\share, \\nas01, .\.venv and C:\_old\*",
        r"C:\Program Files (x86)\_a_",
        "C:\\work\\\nnext",
        "docker run \\\n  --rm",
        r"Match \.txt or ^\+?[0-9]+$ or \w*\.\w*",
        r'{"a":"\"b\""}',
        r"¯\_(ツ)_/¯",
        "$5 and $10, or 5$ and 10$, or 5 $ and 6 $",
        "It is $$ or $$$, $5/$6, 价格$5，优惠$",
        "echo $a$b $1 $$ $? ${X}/${Y} $HOME/bin:$PATH $MY_VAR$ $A$1:$B$2",
        r"$HOME\bin and \\host\c$\dir\d$",
        "^(a)$|^(b)$",
        "*.py,*.js and src/*.py, lib/*.js, **/*.ts, a/**/b",
        'COUNT(*) or SUM(*), "*" or "*"',
        "/* one */ and /* two */",
        "*/5 * * * * and */10 * * * *",
        "138****1234 or 139****5678, sk-****-****",
        "x**y + a**b",
        '__init__ and __name__ == "__main__"',
        '"____", "____"',
        "Use the <br> tag, or 使用<br>标签",
        "See[1][2].\n\n[1]: https://a.example\n\n[2]: https://b.example",
        "So[^1].\n\n[^1]: Ibid.",
        "[Note]: important\n\nSee [Note].",
        "1. a\n2. b\n2. c\n4. d",
        ">= 3",
        "^_^ -_- (*^_^*) src/_old_/a",
        "\\begin{align}\na \\\\\n- b\n\\end{align}",
        ">>> 1 + 1",
        "2024. 1. 5. 회의",
        "def f():\n    return 1",
    ],
)
def test_stays_as_it_was_typed(markdown):
    assert text(markdown) == markdown


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        (r"\*a\* snake\_case \# \[1\] \$5 C:\\Users\\me", r"*a* snake_case # [1] $5 C:\Users\me"),
        (r"C:\work and \*this\*", r"C:\work and *this*"),
        (r"Hello\, see example\.com \(soon\)\.", "Hello, see example.com (soon)."),
        (r"¯\\\_(ツ)\_/¯ ¯\\_(ツ)_/¯", r"¯\_(ツ)_/¯ ¯\_(ツ)_/¯"),
        ("a\\\nb<br>c<br/>\nd", "a\nb\nc\nd"),
        ("- [ ] a\n- [x] b", "• ☐ a\n• ☑ b"),
        ("+ fast\n- costly", "• + fast\n\n• - costly"),
        ("|a|b|\n|-|-|\n|1 <br> 2|3|", "a | b\n--+--\n1 | 3\n2 |"),
        ("| a | b |\n|-|-|\n| `x | y` | z |", "a     | b\n------+--\nx | y | z"),
        ("| a | b |\n|-|-|\n| $|x|$ | z |", "a   | b\n----+--\n|x| | z"),
        (r"$5 for A $\to$ B, $10 for 5$\mu$m", "$5 for A → B, $10 for 5μm"),
        ("CO$_2$ $<$ 5 m$^2$ in $ABC$, **2**x", "CO₂ < 5 m² in ABC, 2x"),
        ("当$x$为$2^n$时", "当x为2ⁿ时"),
        ("So:\n\\[\na\n- b\n= 1\n\\]\nDone", "So:\n\na - b = 1\n\nDone"),
    ],
)
def test_is_read_as_it_was_meant(markdown, shown):
    assert text(markdown) == shown


@pytest.mark.parametrize(
    ("formula", "shown"),
    [
        (r"\Delta x \approx 2\times 10^{-3}", "Δx ≈ 2×10⁻³"),
        (r"90^\circ", "90°"),
        (r"x \in \mathbb{R}", "x ∈ ℝ"),
        (r"\text{H}_2\text{O}", "H₂O"),
        (r"\frac{1}{2}", "1/2"),
        (r"\frac{1}{2}mv^2", "½mv²"),
        (r"\frac{a}{b}c", "(a/b)c"),
        (r"1 \div \frac{a}{b}", "1 ÷ (a/b)"),
        (r"\frac{a}{b}^2", "(a/b)²"),
        (r"\frac{\frac{a}{b}}{c}", "(a/b)/c"),
        (r"\frac{1}{abcd}", "1/(abcd)"),
        (r"\frac{\text{distance}}{\text{time}}", "distance/time"),
        (r"\frac{dy}{dx}", "dy/dx"),
        (r"x = \frac{-b \pm \sqrt{b^2-4ac}}{2a}", "x = (-b ± √(b²-4ac))/(2a)"),
        (r"\sqrt{2}x + \sqrt[3]{8}", "√(2)x + ∛8"),
        (r"O(n\log n)", "O(n log n)"),
        (r"\sin\theta", "sin θ"),
        (r"\left( a \right)", "( a )"),
        (r"\sum_{i=1}^{n} i", "∑ᵢ₌₁ⁿ i"),
        (r"\boxed{1{,}000 \text{ kg}}", "1,000 kg"),
        (r"50\%", "50%"),
    ],
)
def test_a_formula_is_written_in_unicode(formula, shown):
    for opening, closing in (("$", "$"), ("$$", "$$"), (r"\(", r"\)"), (r"\[ ", r" \]")):
        assert text(f"So {opening}{formula}{closing}.") == f"So {shown}."


@pytest.mark.parametrize(
    "formula",
    [
        r"e^{i\pi}",
        r"x^{y^z}",
        r"\int_0^\infty f",
        r"3\frac{2}{7}",
        r"\overline{AB}",
        r"a \not= \alpha",
        r"\unknown{a}",
        r"\frac{a}",
        r"\alpha {",
        r"\begin{matrix} a & b \end{matrix}",
        "{" * 20 + r"\alpha" + "}" * 20,
    ],
)
def test_any_other_formula_is_code(formula):
    expected = formula.replace("&", "&amp;")
    assert text(f"${formula}$", HtmlMarkup()) == f"<code>{expected}</code>"


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("**注意：**请保存", "<strong>注意：</strong>请保存"),
        ("**复现：**10 次", "<strong>复现：</strong>10 次"),
        ("含*「重点」*和~~旧。~~的", "含<em>「重点」</em>和<del>旧。</del>的"),
        ("用**`ls`**查看", "用<strong><code>ls</code></strong>查看"),
        ("**甲**，**乙**/**丙**", "<strong>甲</strong>，<strong>乙</strong>/<strong>丙</strong>"),
        (r"**C:\work\** *D:\a\.b*", r"<strong>C:\work\</strong> <em>D:\a\.b</em>"),
        (
            "**$x$** *$y$* un**believ**able",
            "<strong>x</strong> <em>y</em> un<strong>believ</strong>able",
        ),
        ("**.env** and **/etc/**", "<strong>.env</strong> and <strong>/etc/</strong>"),
        ("a\n  b", "a<br>\u00a0\u00a0b"),
    ],
)
def test_styles(markdown, html):
    assert text(markdown, HtmlMarkup()) == html


@pytest.mark.parametrize(
    ("markdown", "sent"),
    [
        ("**注意：**请保存", "**注意**：请保存"),
        ("用**`ls`**查看", "用**\u200b`ls`\u200b**查看"),
        (r"C:\work\.env 2*3*4 List<T>", r"C:\work\\.env 2\*3\*4 List&lt;T>"),
        (r"*a\**字", "*a\\*\u200b*字"),
        ("![](https://a.example)", "![https://a.example](https://a.example)"),
        ("~5 to ~10", "~5 to ~10"),
        ("3~5 or 7~9", r"3\~5 or 7\~9"),
        ("1. a\n5. b\n6. c", "1. a\n5) b\n6) c"),
        (
            "[a][r]\n\n[r]: https://a.example",
            "[a](<https://a.example>)\n\n[r\\]: <https://a.example>",
        ),
        ("Title\n===\n*  a\n\n$x^2$", "Title\n===\n*  a\n\nx²"),
    ],
)
def test_source_is_changed_only_where_a_standard_parser_would_misread_it(markdown, sent):
    assert text(markdown, SourceMarkup()) == sent


@pytest.mark.parametrize(
    ("so_far", "shown"),
    [
        (r"A $\righ", "A"),
        (r"A $\to$ B \(x", "A → B"),
        ("A **bold** and **bo", "A bold and"),
        ("It costs $5 or so", "It costs $5 or so"),
        ("**Only", "**Only"),
        ("A $x " + "word " * 50 + "end", "A $x " + "word " * 50 + "end"),
    ],
)
def test_a_preview_waits_for_the_end_of_what_has_just_begun(so_far, shown):
    assert render_first(so_far, TextFormat()).text == shown


PIECES = [
    *"\\\\*_`~[]()<>&$#-+.|:^!=/1 \n",
    "a",
    "C:",
    "br",
    "amp;",
    "**",
    "字",
    "¯\\_(ツ)_/¯",
    "host",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_can_be_shown_as_it_is(written):
    written = f"{written}z"
    assert text(as_text(written)).split() == written.split()
