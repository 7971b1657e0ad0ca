"""`python -m pyrotopics` is the `pyrotopics` command."""

from pyrotopics.cli import program

if __name__ == "__main__":
    program()
