"""The headings of `recall --help`, in their order."""

from cyclopts import Group

START = Group("Getting started", sort_key=0)
MEMORY = Group("Remember and recall", sort_key=1)
SESSIONS = Group("Sessions", sort_key=2)
AGENTS = Group("Agents", sort_key=3)
RETENTION = Group("What is stored", sort_key=4)
PROJECTS = Group("Projects and leases", sort_key=5)
DATA = Group("Keeping data", sort_key=6)
DAEMON = Group("The daemon", sort_key=7)
HELP = Group("Help", sort_key=8)
