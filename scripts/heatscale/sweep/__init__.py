"""From a sweep file to a result folder.

command          `heatscale sweep`, which calls the rest in this order
spec, machine    read the two files, through settings; series and runtime read a series' keys
drivers          asks the binaries what they are
candidates       lists the points, on the layouts that fit the machine
plan             sizes the meshes and steps; tasks has the drivers check each point, and gives it a launch
estimate         what a point should cost, which forecast adds up
growth           fits the plan into the result folder
runner           launches through process, in the order that schedule gives, with the choices that rivals share;
                 judge accepts or rejects each run
jobs             hands all that to a batch system instead
"""
