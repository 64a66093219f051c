"""`heatscale nodes`."""

import random

from sweeping import heatscale, script, toml

from heatscale.sweep.nodes import Host, print_hosts


def hosts(seed, **factors):
    """Four hosts whose rounds vary by 3%, and of which one round in ten takes half as long again."""
    draw = random.Random(seed)

    def rounds(factor):
        return [factor * draw.lognormvariate(0, 0.03) * (1.5 if draw.random() < 0.1 else 1) for _ in range(7)]

    return {name: Host(rounds(factors.get(name, 1)), [1e11 / each for each in rounds(1)]) for name in "abcd"}


def named(capsys, found):
    print_hosts(found, 0.1)
    return [line.partition(":")[0] for line in capsys.readouterr().out.splitlines() if ": its" in line]


def test_a_host_slowed_by_a_fifth_is_named_and_healthy_ones_are_not(capsys):
    assert sum(named(capsys, hosts(seed, c=1.2)) == ["c"] for seed in range(200)) >= 196
    assert sum(named(capsys, hosts(seed)) == [] for seed in range(200)) >= 196
    assert named(capsys, hosts(0, a=1.3, d=1.3)) == ["a", "d"]


def test_every_node_runs_on_its_own(tmp_path):
    """The launcher runs one host, with the variables of one of four copies, and makes three more from its files.
    It sets their figures: n3 is slower by a fifth, and n4 cannot solve."""
    body = """shift
NODE_RANK=0 PMI_RANK=0 PMI_SIZE=4 "$@" || exit
first=$(echo node.*)
for n in 2 3 4; do cp -r $first node.$n; echo n$n >node.$n/host; done
for folder in node.*; do
    case $(cat $folder/host) in n3) time=1.2;; n4) time=1; rm $folder/solve/record.json;; *) time=1;; esac
    sed -i "/\\"steady\\"/,/\\"time\\"/s/\\"time\\": [^,]*/\\"time\\": $time/" $folder/solve/record.json
    sed -i 's/"bandwidth": [^,]*/"bandwidth": 1e10/' $folder/probe/record.json
done; true"""
    launcher = [str(script(tmp_path / "launch", body)), "{ranks}"]
    machine = (
        f'hosts = ["n1", "n2", "n3", "n4"]\ncores = 1\nlocal_rank = "NODE_RANK"\nlauncher_command = {toml(launcher)}'
    )
    (tmp_path / "four.toml").write_text(machine)
    lines = heatscale(tmp_path, "nodes", "-m", "four", "--rounds", "1", exit=1).splitlines()
    assert lines[-2:] == [
        "n3: its solve is 20% slower than the middle host's",
        "n4: its solve failed: it wrote no record",
    ]
    assert not list(tmp_path.glob("heatscale-nodes-*"))


def test_nodes_needs_an_allocation(tmp_path):
    assert "inside an allocation" in heatscale(tmp_path, "nodes", "-m", "slurm", exit=2)
