"""Makes answers from text whose look is known, and writes them as a model would."""

from dataclasses import dataclass, field
from random import Random

AS_TYPED = [
    *["plain", "Größe", "слово", "😀", "中文", "#hashtag", "AT&T", "a@b.example", "@bob", "(so)"],
    *[r"C:\work\.env", r"\\server\share\_old", r"C:\Program Files\.config", r"..\..\src\*.py"],
    *[
        r"D:\app\__pycache__\x",
        r"%APPDATA%\.npmrc",
        r"C:\$Recycle.Bin",
        r"C:\用户\.ssh",
        "E:\\out\\",
    ],
    *[r"^\d+\.\d*$", r"\[\w+\]", r"\(\d{3}\)", r"example\.com", r"^.*\.txt$", r"s/\(a\)/\1/"],
    *[r"¯\_(ツ)_/¯", "[a-z]([0-9]+)", "handlers[name](event)", "a[0][1]", "^.*$", "[1]", "[^1]"],
    *["$5 and $10", "$5-$10", "US$3 or 4$", "$HOME/$USER", "$PATH:$HOME", "${A}_${B}", "$A$1"],
    *["2*3*4", "2 * 3", "x**2", "2**n", "(a+b)*(c+d)", "*.py", "src/**/*.ts", "COUNT(*)"],
    *["138****1234", "snake_case_name", "__init__.py", "__main__", "_private", "MAX_SIZE"],
    *["List<T>", "<div>", "Map<K,V>", "a<b", "x->y", "<!--note-->", "<xsl:if>", "aa:ab:cd:10"],
    *["~5", "~/bin", "3~5", "(~10%)", "a||b", "https://a.example/a_b_/_c_?q=1&r=2"],
    *["https://a.example/wiki/A_(b)", "https://a.example/?f[a]=1", "https://a.example/~ada/"],
]
WRITTEN_OTHERWISE = [
    (r"\*stars\*", "*stars*"),
    (r"\_low\_", "_low_"),
    (r"\`tick\`", "`tick`"),
    (r"\[1\]", "[1]"),
    (r"\$x\$", "$x$"),
    (r"\<b\>", "<b>"),
    (r"C:\\Users\\me", r"C:\Users\me"),
    ("&amp;lt;", "&lt;"),
    ("&lt;i&gt;", "<i>"),
    ("&copy;", "©"),
    (r"A $\rightarrow$ B", "A → B"),
    (r"$\alpha + \beta \leq \pi r^2$", "α + β ≤ πr²"),
    ("$E = mc^2$", "E = mc²"),
    (r"\(x_1 \times 10^{-3}\)", "x₁ × 10⁻³"),
    (r"$$\frac{a+b}{2c}$$", "(a+b)/(2c)"),
    (r"\[ \sqrt{x+1} \]", "√(x+1)"),
    ("$a*b*c$", "a*b*c"),
    (r"$\binom{n}{k}_{q*} \{a\}$", r"\binom{n}{k}_{q*} \{a\}"),
    (r"`a*b* \. <T> $x$ _y_`", r"a*b* \. <T> $x$ _y_"),
    ("`ls|wc`", "ls|wc"),
]
PHRASES = [(text, text) for text in AS_TYPED] + WRITTEN_OTHERWISE
IN_TABLES = [phrase for phrase in PHRASES if "||" not in phrase[0]]
BOLD = [
    "**{}**",
    "__{}__",
    "***{}***",
    "**{}：**请保存",
    "这是**“{}”**的意思",
    "这是**{}**的意思",
    "**{}(한)**을",
    "**{}:**now",
]
CODE = ["if a < b && *p:\n    x_ = r'\\d\\*'", "echo $HOME$ `date` ~/x", "# no\n- list\n1. here"]
LINK = "https://link.example/"


@dataclass
class Answer:
    markdown: str = ""
    visible: str = ""
    """Without bullets, the lines of tables and quotes, and the addresses of links."""
    bold: list[str] = field(default_factory=list)
    links: set[str] = field(default_factory=set)


class _Author:
    """Each method gives Markdown, and the text that it shows."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.answer = Answer()
        self.words = 0

    def word(self):
        self.words += 1
        return f"w{self.words}z"

    def phrase(self, in_table):
        random, word = self.random, self.word()
        written, shown = random.choice(IN_TABLES if in_table else PHRASES)
        match random.randrange(12):
            case 0 | 1:
                shape = random.choice(BOLD)
                self.answer.bold += [] if in_table else [word]
                return shape.format(word), shape.replace("*", "").replace("_", "").format(word)
            case 2:
                self.answer.bold += [] if in_table else [word]
                return f"**{word} {written} end**", f"{word} {shown} end"
            case 3:
                return random.choice([(f"*{word}*", word), ("~~gone~~", "gone")])
            case 4:
                address = f"{LINK}{word}{random.choice(['', '_a_', '?a=1&b=2'])}"
                self.answer.links.add(address)
                return f"[{word}]({address})", word
        return written, shown

    def line(self, most=5, in_table=False):
        count = self.random.randint(1, most)
        return _joined(" ", [self.phrase(in_table) for _ in range(count)])

    def paragraph(self):
        gap = self.random.choice(["\n", "  \n", "<br>", "\n    "])
        lines = [self.line() for _ in range(self.random.randint(1, 3))]
        ended = [
            (f"{written} {word}", f"{shown} {word}")
            for written, shown in lines
            for word in [self.word()]
        ]
        return _joined(gap if "</" not in str(lines) else "\n", ended)

    def heading(self):
        written, shown = self.line(2)
        return f"{'#' * self.random.randint(1, 6)} {written}", shown

    def quote(self):
        (first, second), gap = (self.line(), self.line()), self.random.choice(["\n> ", "\n"])
        return f"> {first[0]}{gap}{second[0]}", f"{first[1]} {second[1]}"

    def bullets(self):
        marker, box = self.random.choice(
            [("- ", ""), ("* ", ""), ("- [ ] ", "☐ "), ("- [x] ", "☑ ")]
        )
        items = [self.line(3) for _ in range(3)]
        indents = ["", self.random.choice(["", "  "]), ""]
        return _joined(
            "\n", [(at + marker + w, box + s) for at, (w, s) in zip(indents, items, strict=True)]
        )

    def numbers(self):
        numbers = self.random.choice(
            [(1, 2, 3), (7, 8, 9), (1, 5, 9), (3, 2, 1), (1, 2, 2), (0, 1)]
        )
        items = [(number, *self.line(3)) for number in numbers]
        gap = self.random.choice(["\n", "\n\n"])
        return _joined(gap, [(f"{n}. {w}", f"{n}. {s}") for n, w, s in items])

    def table(self):
        rows = [[self.line(1, in_table=True) for _ in range(2)] for _ in range(3)]
        rows[0] = [(word, word) for word in (self.word(), self.word())]
        if self.random.random() < 0.3:
            rows[1] = [("a", "a"), (r"b\|c", "b|c"), ("surplus", "surplus")]
        if self.random.random() < 0.3:
            rows[2][1] = ("up<br>down", "up down")
        lines = [_joined(" | ", row) for row in rows]
        lines.insert(1, ("--- | ---", ""))
        return _joined("\n", [(f"| {written} |", shown) for written, shown in lines])

    def code(self):
        code = self.random.choice(CODE)
        return f"```\n{code}\n```", code

    def fixed(self):
        word = self.word()
        return self.random.choice(
            [
                (f"[^{word}]: Ibid.", f"[^{word}]: Ibid."),
                (f"[{word}]: https://a.example/x", f"[{word}]: https://a.example/x"),
                (f"[{word}]: soon", f"[{word}]: soon"),
                ("$$\nx\n- y\n=\n\\pi\n$$", "x - y = π"),
                (
                    "\\[\n\\begin{cases} a \\\\\n- b \\end{cases}\n\\]",
                    r"\begin{cases} a \\ - b \end{cases}",
                ),
                (">50% agree", ">50% agree"),
                ("\\# one\n2\\. two\n\\- three", "# one 2. two - three"),
                ("+ fast\n- costly", "+ fast - costly"),
                ("2024. 1. 5. 회의", "2024. 1. 5. 회의"),
            ]
        )


def _joined(gap, pairs):
    return gap.join(written for written, _ in pairs), " ".join(shown for _, shown in pairs)


def make_answer(seed):
    author = _Author(seed)
    kinds = [author.heading, author.quote, author.bullets, author.numbers, author.table]
    kinds += [author.code, author.fixed, author.paragraph, author.paragraph]
    blocks = []
    for kind in author.random.choices(kinds, k=author.random.randint(1, 4)):
        blocks += [kind(), (word := author.word(), word)]
    answer = author.answer
    answer.markdown, answer.visible = _joined("\n\n", blocks)
    answer.bold = [word for word in answer.bold if word in answer.markdown]
    answer.links = {link for link in answer.links if link in answer.markdown}
    return answer
