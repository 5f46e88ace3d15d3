#!/usr/bin/env python
"""Django's management commands. `runserver` runs the whole gateway."""

import os
import sys

from django.core.management import execute_from_command_line

from hermit import environment

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hermit.settings")
    if sys.argv[1:2] == ["migrate"]:
        environment.make_home()
    execute_from_command_line()
