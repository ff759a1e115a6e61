"""The commands that unfold, and that list, fetch and cancel jobs."""

import click

COMMANDS: list[click.Command] = []
