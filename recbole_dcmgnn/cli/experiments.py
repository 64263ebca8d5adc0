"""Commands."""

from recbole_dcmgnn.cli.options import Commands


def add_commands(commands: Commands) -> None:
    """None yet."""
