"""From an event log to a model, and from a saved run to lists in the user's own IDs."""
