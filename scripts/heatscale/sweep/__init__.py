"""From a sweep file to a result folder.

spec and machine read the two files; plan turns them into checked tasks, with the help of layouts, launchers and
outside; runner launches the tasks in the order that schedule gives, through process, and judge accepts or rejects
each run; jobs hands all that to a batch system instead.
"""
