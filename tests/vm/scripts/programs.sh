#!/bin/sh
# What test_programs.py checks: each set of BPF programs, on a target that only naps.
printf 'import time\ndef nap(): time.sleep(0.3)\nnap()\n' > /nap.py
# The guest has no framework, so this has the name of one of pytest's modules.
mkdir -p /site/_pytest
printf 'import time\nkept = []\ndef runtestprotocol(item): kept.append(bytes(1 << 23)); time.sleep(0.3)\n' > /site/_pytest/runner.py
printf 'from _pytest import runner\nnodeid = "nap"\nrunner.runtestprotocol(__import__(__name__))\n' > /site/serve.py
nap="python3.11 -S /nap.py"

# shellcheck disable=SC2086 # its words are meant to be split
{
    pitviper record --native --kernel --tasks -o native.pvp -- $nap
    pitviper record --requests --memory -o requests.pvp -- python3.11 /site/serve.py
    pitviper trace --via usdt -o usdt.pvp -- $nap
    pitviper trace -o hook.pvp -- python3.11 /nap.py

    mkfifo /log /in /out
    python3.11 /workloads/simple.py < /in > /out &
    exec 3> /in
    read -r _ < /out
    pitviper agent --all --dir agent --trigger crash --trigger 'stall>10s' --trigger 'gc>10s' 2> /log &
    agent=$!
    {
        while read -r line; do case $line in *ready*) break; esac; done
        kill -STOP $agent
        OTEL_SERVICE_NAME=brief $nap
        kill -CONT $agent; kill $agent; cat
    } < /log
}
