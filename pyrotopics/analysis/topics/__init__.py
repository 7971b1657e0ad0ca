"""What each topic is about."""
