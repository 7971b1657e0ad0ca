"""The protocol, and the engines that fit any model through it."""
