"""RecBole's settings that have no place here: the harmless ones, and those that are refused."""

from typing import Any

# Logs, caches, and the names of columns that no model here reads. None can change a result.
_HARMLESS = {
    *("worker", "state", "log_wandb", "wandb_project", "loss_decimal_place", "config_files"),
    *("save_dataset", "dataset_save_path", "save_dataloaders", "dataloaders_save_path"),
    *("valid_metric_bigger", "seq_separator", "seq_len", "threshold", "numerical_features"),
    *("RATING_FIELD", "LABEL_FIELD", "NEG_PREFIX", "unload_col", "unused_col"),
    *("normalize_field", "normalize_all", "discretization"),
    *("ITEM_LIST_LENGTH_FIELD", "LIST_SUFFIX", "POSITION_FIELD"),
    *("HEAD_ENTITY_ID_FIELD", "TAIL_ENTITY_ID_FIELD", "RELATION_ID_FIELD", "ENTITY_ID_FIELD"),
    *("kg_reverse_r", "entity_kg_num_interval", "relation_kg_num_interval"),
    *("alias_of_entity_id", "alias_of_relation_id"),
}
_DISTRIBUTED = ("nproc", "ip", "port", "world_size", "group_offset", "local_rank")
_FEATURES = ("additional_feat_suffix", "preload_weight", "alias_of_user_id", "alias_of_item_id")
REFUSED = {
    **dict.fromkeys(_DISTRIBUTED, "asks for distributed training, which is not supported"),
    **dict.fromkeys(_FEATURES, "asks for further features, which no model is given here"),
    **dict.fromkeys(["enable_amp", "enable_scaler"], "asks for half precision. Leave it out"),
    **dict.fromkeys(
        ["neg_sampling", "training_neg_sample_num"], "is now written train_neg_sample_args"
    ),
    "eval_setting": "is now written eval_args",
}
"""Why each is refused, unless it is switched off."""


def is_harmless(key: str, value: Any) -> bool:
    switched_off = not value or (key, value) in (("nproc", 1), ("world_size", -1))
    return key in _HARMLESS or (key in REFUSED and switched_off)
