"""The headings of `recall --help`, in their order."""

from cyclopts import Group

MOST_USED = Group("Most used", sort_key=0)
MEMORY = Group("More on memory", sort_key=1)
SESSIONS = Group("Sessions", sort_key=2)
AGENTS = Group("Agents", sort_key=3)
RETENTION = Group("What is stored", sort_key=4)
PROJECTS = Group("Projects and leases", sort_key=5)
DATA = Group("Keeping data", sort_key=6)
DAEMON = Group("The daemon", sort_key=7)
HELP = Group("Help", sort_key=8)
