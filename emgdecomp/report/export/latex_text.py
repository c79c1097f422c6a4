"""Any text as LaTeX that compiles, and stays text."""

import string
import unicodedata

from emgdecomp.progress import printable

FALLBACK = (
    r"\providecommand{\emgchar}[2]{\ifdefined\Umathchar#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else{[U+#2]}\fi\fi}"
)
"""Defines `\\emgchar`: a character where the document can set it, and else its code point."""

_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_SYMBOLS = {
    **{"−": "-", "×": r"\times", "÷": r"\div", "±": r"\pm", "·": r"\cdot", "µ": r"\mu"},
    **{"≥": r"\geq", "≤": r"\leq", "≠": r"\neq", "≈": r"\approx", "∼": r"\sim", "∞": r"\infty"},
    **{"→": r"\rightarrow", "←": r"\leftarrow", "↑": r"\uparrow", "↓": r"\downarrow"},
    **{"°": r"^\circ", "²": "^2", "³": "^3", "′": "'", "√": r"\surd", "∆": r"\Delta"},
}
# pdfLaTeX knows these, but its default font has none of them.
_NOT_IN_DEFAULT_FONT = "ÐðÞþĐđŊŋĄąĘęĮįŲųǪǫ˛«»‹›„‚"


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return "\\" + (name.capitalize() if letter.isupper() else name.lower())


_WRITTEN = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--", "—": "---"}
    | {letter: f"${_greek(letter)}$" for letter in _GREEK}
    | {symbol: f"${command}$" for symbol, command in _SYMBOLS.items()}
    | {
        letter: rf"{{\ifdefined\Umathchar\else\fontencoding{{T1}}\selectfont\fi {letter}}}"
        for letter in _NOT_IN_DEFAULT_FONT
    }
)


def as_latex(text: object) -> str:
    """It may need `FALLBACK`."""
    composed = unicodedata.normalize("NFC", " ".join(printable(text).split()))
    return "".join(
        _WRITTEN.get(x) or (x if x.isascii() else rf"\emgchar{{{x}}}{{{ord(x):04X}}}")
        for x in composed
    )


def as_label(name: str) -> str:
    """Different names give different labels, of characters that any package accepts."""
    plain = string.ascii_letters + string.digits + "-"
    return "".join(x if x in plain else f".{ord(x):x}." for x in name)
