"""A fit as files for people: one HTML page, and tables for spreadsheets."""
