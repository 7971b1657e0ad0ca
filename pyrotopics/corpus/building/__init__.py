"""From texts and tables to a corpus, and from new documents to a fitted one."""
