"""The commands that unfold, and that list, fetch and cancel jobs.

Heavy libraries are imported inside the functions that use them, so that help comes at once.
"""

import click

from unsmear_client.commands.server_jobs import cancel, fetch, jobs, laboratory
from unsmear_client.commands.surveying import survey
from unsmear_client.commands.unfolding import unfold

COMMANDS: list[click.Command] = [unfold, survey, jobs, fetch, cancel, laboratory]
