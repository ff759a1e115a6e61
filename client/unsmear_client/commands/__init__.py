"""The commands that unfold and calibrate, and that list, fetch and cancel jobs.

Heavy libraries are imported inside the functions that use them, so that help comes at once.
"""

import click

from unsmear_client.commands.calibrating import calibrate
from unsmear_client.commands.server_jobs import cancel, fetch, jobs, laboratory
from unsmear_client.commands.surveying import survey
from unsmear_client.commands.unfolding import unfold

COMMANDS: list[click.Command] = [unfold, survey, calibrate, jobs, fetch, cancel, laboratory]
