# All rows for the tuned Retail leaderboard. They take many hours of one CPU core, and the stored
# board has 12 of them.
#
#   recbole-dcmgnn leaderboard --dataset=retail --models=benchmarks/leaderboard_retail.yaml \
#     --trials=8 --seeds=3 --output=saved/retail
#   python benchmarks/store_report.py saved/retail/leaderboard.json leaderboard_retail
#
# Every row gets the same 8 trials, and no clock cuts a run. Add --ray_address=auto on a cluster.
# DCMGNN and LightGCN-Softmax start from the settings in dataset_configs/retail.yaml, which were
# chosen beforehand, and the report's Tuning column says so.
AutoCF:
BPHGNN:
CascadingRank:
CML:
CRGCN:
DCCF:
HCCF:
History:
HGIB:
HMG-CR:
KMCLR:
LightGCL:
LightGCN-Softmax:
MB-CGCN:
MBGCN:
MBGMN:
MB-HGCN:
MEMBER:
MuLe:
NMTR:
RGCN:
S-MBRec:
DCMGNN:
PatternRank:
LightGCN:
BPR:
