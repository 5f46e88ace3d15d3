"""Awkward Markdown. Each shape is a function from a length to a text of about that length."""

ADDRESS = "https://a.example/"
WIDE = "|a" * 60 + "|\n" + "|-" * 60 + "|\n"
LONG_HEADINGS = f"|{'h' * 40}" * 8 + "|\n" + "|-" * 8 + "|\n"


def repeat(middle, before="", after=""):
    return lambda length: before + middle * (length // len(middle)) + after


def nest(opening, closing, middle="a"):
    def text(length):
        times = length // len(opening + closing)
        return opening * times + middle + closing * times

    return text


SHAPES = {
    "one cell a row": repeat("|a|\n", WIDE),
    "rows without bars": repeat("a\n", WIDE),
    "many short tables": repeat(WIDE + "a\n" * 200 + "\n"),
    "cells that pad": repeat("||||||||a|\n", LONG_HEADINGS),
    "a long cell in a wide table": repeat("a ", WIDE + "|"),
    "surplus cells": repeat("|a", "|a|\n|-|\n"),
    "references to one address": lambda n: f"[r]: {ADDRESS}{'x' * (n // 2)}\n\n" + "[r]" * (n // 6),
    "references that fill a part": repeat("[r]", f"[r]: {ADDRESS}{'x' * 300}\n\n"),
    "an address that grows when escaped": repeat("a ", "[", f"]({ADDRESS}{'&' * 85})"),
    "a label of many lines": repeat("a\n", "[", f"]({ADDRESS}{'x' * 250})"),
    "a title that never ends": repeat("a\n", '[r]: x "'),
    "definitions": repeat("[r]: x\n"),
    "lazy lines in deep lists": repeat("a\n", "123456789. " * 11),
    "deep lists": repeat("- " * 12 + "a\n"),
    "deep quotes": repeat(">" * 30 + "a\n"),
    "quotes and lazy lines": repeat("> a\nb\n"),
    "items": repeat("- a\n"),
    "nested styles": nest("*a ", " a*"),
    "nested brackets": nest("[", "]"),
    "nested links": nest("[", "](x)"),
    "nested images": nest("![", "](x)"),
    "brackets that stay open": repeat("[" * 20 + "a-" * 200 + "]"),
    "addresses that stay open": repeat("[a]("),
    "a run of stars": repeat("*", "a ", "a"),
    "styles that stay open": repeat("*a _a ~~a "),
    "many styles": repeat("*a* "),
    "ever longer backticks": lambda n: "a".join("`" * i for i in range(int((2 * n) ** 0.5))),
    "code spans": repeat("`@a` "),
    "bare addresses": repeat("http://"),
    "formulas": repeat(r"$\frac{a}{b}$ "),
    "formulas that stay open": repeat(r"\(a \[b $c "),
    "displayed formulas that stay open": repeat("\\[\na\n"),
    "a deep formula": nest(r"\sqrt{", "}", "x"),
    "paths": repeat(r"C:\a\.b*_ "),
    "line breaks in a cell": repeat("a<br>", WIDE + "|"),
    "styles beside punctuation": repeat("字**「a」**"),
    "angles": repeat("<a"),
    "entities": repeat("&amp;"),
    "accents": repeat("\u0301", "*a*"),
    "blank space": repeat(" \n", "*a*", "a"),
}
