from recalld_harnesses.shared.harness import Harness


class Droid(Harness):
    name = program = "droid"
    title = "Factory Droid"
    tested_version = "0.215.0"

    usual_home = "~/.factory"
    home_variable = "FACTORY_HOME_OVERRIDE"
    home_below_variable = ".factory"
    transcript_folder_names = ("sessions",)
    shell_may_be_unmarked = True
    reports_compacted = False

    shell_tools = ("execute",)
    edit_tools = ("edit", "multiedit", "create")
    patch_tools = ("applypatch",)
    read_tools = ("read",)
    still_running = ("Background process started",)
    declined = ("(?:Error: )?Tool execution cancelled by user",)
    cancelled = ("(?:Error: )?Tool (?:cancelled:|execution cancelled:|execution was interrupted)",)


HARNESS = Droid()
