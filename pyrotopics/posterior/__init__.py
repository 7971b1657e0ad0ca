"""What an engine hands back, and how it is aligned and combined."""
