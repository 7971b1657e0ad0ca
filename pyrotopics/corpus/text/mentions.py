"""Mentions of users, marks of retweets and web addresses, which tell who and not what."""

from collections import Counter

import regex

_NAME = r"[\p{Latin}\p{M}0-9_]"
# Not after a letter, a digit or a bracket, as in "tod@s", "P@10" or "MIL-101(Cr)@graphene".
_MENTION = regex.compile(
    rf"""
    (?<! {_NAME} | \) ) [@＠]
    (?: (?= [0-9_]*+ \p{{Latin}} ) {_NAME}++ (?: [-@] {_NAME}++ | \. [a-z0-9]++ )*+  # @a.b.social
      | [\w-]{{2,30}}+ (?<! [0-9] ) (?= [\s:：] | $ )       # a name in another script, as on Weibo
    ) (?: ['’]s\b )?
    | (?<! \S ) /?u/ [A-Za-z0-9_\\-]{{3,}}+ (?! / )           # Reddit's u/name
    """,
    regex.VERBOSE,
)
# Elsewhere, RT is a word: a reaction time, radiotherapy or a broadcaster.
_RETWEET = regex.compile(rf"(?<!{_NAME})(?:[Rr][Tt]|MT|QT)(?=:? ?[@＠]{_NAME})")
# It ends at a space, or where text in a script without spaces goes on.
_WEB_ADDRESS = regex.compile(
    r"(?:https?://|(?<![A-Za-z0-9])www\.)[^\s\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}、。，]+"
)
_BREAK = " . "  # which no phrase spans


def without_mentions(text: str, counts: Counter[str]) -> str:
    """The text without those three. How many it had of each is added to `counts`."""
    has_slash = "/" in text  # one character is found many times faster than two
    if (has_slash and "://" in text) or "www." in text:
        text, number = _WEB_ADDRESS.subn(_BREAK, text)
        counts["web addresses"] += number
    if "@" in text or "＠" in text or (has_slash and "u/" in text):
        text, number = _RETWEET.subn(_BREAK, text)
        counts["marks of retweets"] += number
        text, number = _MENTION.subn(_BREAK, text)
        counts["mentions"] += number
    return text
