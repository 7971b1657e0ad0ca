"""Markup and publishers' boilerplate, taken out of a text before its words are counted."""

import html
import re
import unicodedata
from functools import partial
from itertools import dropwhile

EXCERPT_CHARACTERS = 300

RULES = 4
"""The version of the rules that turn text into words. A saved corpus keeps to its own version.

Version 2 joins words that are broken at a line's end, and takes "[removed]" for no text.
Version 3 leaves out repeated paragraphs, and cuts French, Italian and Catalan at every apostrophe.
Version 4 leaves out mentions and a heading "Abstract" in JATS, and joins lists of sentences.
"""

_PLACEHOLDER = re.compile(
    r"\W*(?:no abstract(?: is)?(?: available| provided)?|abstract (?:not |un)available"
    r"|(?-i:NA)|n/a|#n/a|nan|null)\W*",
    re.IGNORECASE,
)
_REMOVED = re.compile(r"\s*\\?\[ ?(?:removed|deleted)(?: by \w+)? ?\\?\]\s*", re.IGNORECASE)

_ENTITY = re.compile(r"&(?:amp;)*(#?\w{1,30};)")
_HIDDEN = re.compile(r"<(script|style)\b[^<>]*>[^<]*</\1>|<!--[^<>]*-->|<!DOCTYPE[^<>]*>", re.I)
_TAG = re.compile(r"""</?([A-Za-z][\w:-]*)(?:\s+[\w:-]+=(?:"[^"<]*"|'[^'<]*'|[^\s<>"']+))*\s*/?>""")
_ABSTRACT_HEADING = re.compile(r"^\s*<((?:jats:)?title)>\s*(?:abstract|summary)\W*</\1>", re.I)
_TAGS_INSIDE_WORDS = {"b", "em", "i", "inf", "italic", "scp", "strong", "sub", "sup", "u"}
_BLOCK_TAG = re.compile(r"p|br|hr|div|li|tr|h[1-6]|blockquote|footer|header|section")

# Pandoc's rule tells a formula from "$5 to $10": no space inside the signs, and no digit after.
_FORMULA = re.compile(r"\$(?=\S)([^$]{1,500})(?<=\S)\$(?!\d)")
_ACCENT = re.compile(r"""\\(["'`^~]|[cvuH](?=\{))\{?\\?([A-Za-z])\}?""")
_ACCENTS = dict(
    zip("\"'`^~cvuH", "\u0308\u0301\u0300\u0302\u0303\u0327\u030c\u0306\u030b", strict=True)
)
_REFERENCE_COMMAND = re.compile(
    r"\\(?:[a-z]{0,20}(?:cite[a-z]{0,20}|ref)|label|url|begin|end|usepackage|documentclass"
    r"|setlength|[hv]space)\*?(?:\[[^\]]{0,80}\])?\{[^{}]*\}"
)
_COMMAND = re.compile(r"\\(?:n(?=[A-Z])|([A-Za-z]+)|[^%&#$])?")
_GREEK = {
    unicodedata.name(chr(code)).split()[-1].lower().replace("lamda", "lambda"): chr(code)
    for code in range(ord("α"), ord("ω") + 1)
}

_NOTICE_HINTS = (
    "©",
    "Ⓒ",
    "opyright",
    "(C) ",
    "(c) ",
    "ights reserved",
    "ights Reserved",
    "Elsevier",
)
_NOTICE = (
    r"(?:(?:Crown )?Copyright:? ?)?(?:[©Ⓒ]"
    r"|\([Cc]\) (?=(?:19|20)\d\d\b[,.]? (?:[A-Z]|by )|The Author))"
    r"|(?:Crown )?Copyright:? (?:\([Cc]\)|(?:19|20)\d\d\b|The Author)"
    r"|All [Rr]ights [Rr]eserved|Published by Elsevier|This article is protected by copyright"
    r"|\(Psyc(?:INFO|Info) Database Record"
)
_CLOSING_NOTICE = re.compile(rf"""(?<=[.!?)\]"”'’\n])\s*(?:{_NOTICE})|\s©\s?(?:19|20)\d\d\b""")
_OPENING_NOTICE = re.compile(
    rf"\s*(?:{_NOTICE})(?:.{{0,200}}?[Rr]ights [Rr]eserved\.?|.{{0,200}}?(?:\w\w|B\.V)\.(?!,))"
)
_MAX_NOTICE_LENGTH = 700
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_PLAIN_WORD = re.compile(r"\b[a-z]{4,}")
_LEGAL_WORD = re.compile(
    r"©|copyright|rights? reserved|licen[cs]|publish|open.access|permi(?:ssion|t)|reproduc"
    r"|creative ?commons|public domain|government work|original (?:work|author)|courtesy",
    re.IGNORECASE,
)


def clean(text: str, rules: int = RULES) -> str:
    """The text without HTML, LaTeX, a copyright line or a note that there is no abstract."""
    text = text.replace("\u00a0", " ")
    if len(text) < 40 and (
        _PLACEHOLDER.fullmatch(text) or (rules > 1 and _REMOVED.fullmatch(text))
    ):
        return ""
    if "&" in text:
        text = _ENTITY.sub(lambda match: html.unescape(f"&{match[1]}"), text)
    if "<" in text:
        text = _ABSTRACT_HEADING.sub("", text) if rules > 3 else text
        text = _TAG.sub(partial(_replace_tag, rules=rules), _HIDDEN.sub(" ", text))
    if "\\" in text or "$" in text:
        text = _without_latex(text)
    if any(map(text.__contains__, _NOTICE_HINTS)):
        text = _without_notice(text)
    return text


def excerpt(text: str) -> str:
    """The opening of a text on one line, cut between words."""
    opening = text[: EXCERPT_CHARACTERS + 50].strip()
    if "  " in opening or not opening.isprintable():
        opening = " ".join(opening.split())
    if not opening.isascii():  # lone surrogates from JSON cannot be saved as UTF-8
        opening = unicodedata.normalize("NFC", opening.encode(errors="replace").decode())
    if len(text) <= EXCERPT_CHARACTERS + 50 and len(opening) <= EXCERPT_CHARACTERS:
        return opening
    cut = opening.rfind(" ", EXCERPT_CHARACTERS // 2, EXCERPT_CHARACTERS)
    return opening[: cut if cut > 0 else EXCERPT_CHARACTERS - 1] + "…"


def _replace_tag(match: re.Match[str], rules: int) -> str:
    name = match[1].lower().removeprefix("jats:")
    if rules > 2 and _BLOCK_TAG.fullmatch(name):
        return " \n"
    return "" if name in _TAGS_INSIDE_WORDS else " "


def _without_latex(text: str) -> str:
    """Remove LaTeX commands, but keep their arguments and the names in formulas, such as AdS."""
    text = _FORMULA.sub(lambda match: match[1].replace("_", " "), text)
    if "\\" in text:
        text = _ACCENT.sub(lambda match: match[2] + _ACCENTS[match[1]], text)
        text = _COMMAND.sub(_replace_command, _REFERENCE_COMMAND.sub(" ", text))
    return text.replace("{", "").replace("}", "")


def _replace_command(match: re.Match[str]) -> str:
    name = (match[1] or "").removeprefix("var")
    if letter := _GREEK.get(name.lower()):
        return " " + (letter if name.islower() else letter.upper())
    return "" if match[0] == "\\-" else " "


def _without_notice(text: str) -> str:
    if opening := _OPENING_NOTICE.match(text):
        text = text[opening.end() :]
    while closing := _CLOSING_NOTICE.search(text, max(0, len(text) - _MAX_NOTICE_LENGTH)):
        _, *sentences = _SENTENCE_END.split(text[closing.start() :].lstrip())
        if not (rest := list(dropwhile(_continues_notice, sentences))):
            return text[: closing.start()]
        text = " ".join([text[: closing.start()], *rest])
    return text


def _continues_notice(sentence: str) -> bool:
    """Whether a sentence after a copyright line is still part of it: names or terms of use."""
    return len(_PLAIN_WORD.findall(sentence)) < 2 or bool(_LEGAL_WORD.search(sentence))
