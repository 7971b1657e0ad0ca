"""From texts to words and their counts."""
