"""Where topics came from."""
