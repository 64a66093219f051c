"""From a sweep file to a result folder.

command          `heatscale sweep`, which calls the rest in this order
spec, machine    read the two files, through settings
candidates       lists the points, on the layouts that fit the machine
plan             has the drivers check each point, and gives it a launch from launchers or outside
runner           launches them through process, in the order that schedule gives; judge accepts or rejects each
jobs             hands all that to a batch system instead
"""
