import sys

from ..random_functions.__main__ import main
from .check import check, generate

if __name__ == "__main__":
    sys.exit(main(__package__, generate, check))
