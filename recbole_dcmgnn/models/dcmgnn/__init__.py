"""DCMGNN, a file per stage of the paper."""
