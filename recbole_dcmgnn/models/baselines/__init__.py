"""The models that DCMGNN and PatternRank are compared with, a file each."""
