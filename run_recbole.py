"""RecBole's usual command line: `python run_recbole.py --model=DCMGNN --dataset=tmall`."""

import sys

from recbole_dcmgnn.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
