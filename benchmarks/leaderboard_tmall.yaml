# The rows of the Tmall leaderboard. A try is one run on validation, of half a minute to ten minutes.
# The chosen settings are in dataset_configs/tmall.yaml.
PatternRank: {tuning: defaults chosen on Tmall and Retail}
CascadingRank: {tuning: no search}
DCMGNN: {tuning: about 15 tries}
DCMGNN, width 64: {model: DCMGNN, embedding_size: 64, published: DCMGNN, tuning: DCMGNN's}
DCMGNN, paper preset: {model: DCMGNN, preset: paper, published: DCMGNN, tuning: no search}
DCMGNN, untrained: &untrained  # its random table, sent along the edges
  model: DCMGNN
  tuning: no search
  epochs: 1
  refit_epochs: 1
  learning_rate: 1e-12
  popularity_weight: 0
DCMGNN, untrained, width 512: {<<: *untrained, embedding_size: 512}
LightGCN-Softmax: {tuning: DCMGNN's}
LightGCN-Softmax, width 64: {model: LightGCN-Softmax, embedding_size: 64, tuning: DCMGNN's}
LightGCN-Softmax, width 16: {model: LightGCN-Softmax, embedding_size: 16, tuning: DCMGNN's}
BPR: {tuning: no search}
LightGCN: {tuning: no search}
HCCF: {tuning: 4 tries}
DCCF: {tuning: 4 tries}
AutoCF: {tuning: 2 tries}
LightGCL: {tuning: 1 try}
RGCN: {tuning: 6 tries}
NMTR: {tuning: 2 tries}
MBGCN: {tuning: 6 tries}
MB-HGCN: {tuning: no search}
MB-CGCN: {tuning: 5 tries}
CRGCN: {tuning: no search}
MBGMN: {tuning: 4 tries}
HMG-CR: {tuning: 6 tries}
S-MBRec: {tuning: 9 tries}
CML: {tuning: 4 tries}
KMCLR: {tuning: CML's}
BPHGNN: {tuning: 7 tries}
MuLe: {tuning: no search}
HGIB: {tuning: 2 tries}
MEMBER: {tuning: 3 tries}
Pop: {tuning: no search}
History: {tuning: no search}
