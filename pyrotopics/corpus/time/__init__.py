"""Dates, and the periods that time is cut into."""
