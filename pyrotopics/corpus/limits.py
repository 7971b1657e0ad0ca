"""Sizes past which input is refused. Each is far above real use."""

MAX_WORDS = 1_000_000
"""Words in a vocabulary."""

MAX_WORD_TYPES = 20_000_000
"""Distinct words met in the texts, before rare ones are removed."""

MAX_PERIODS = 10_000
"""Periods on a timeline."""

MAX_CHARACTERS = 50_000_000
"""Characters in one document: some fifteen times "War and Peace"."""

MAX_TOKENS = 1_000_000_000
"""Tokens in one row of a count matrix, so that every count fits in 32 bits."""

MAX_DOCUMENTS = 100_000_000
"""Documents that the header of a count file may announce."""

MAX_KEPT_CHARACTERS = 60_000_000
"""Text that a corpus keeps in memory, so that a fit of other texts can count it by its rules."""
