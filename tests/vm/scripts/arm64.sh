#!/bin/sh
# What tests/ports/test_arm64.py checks: the wheel, and each place where arm64 differs.
python3.11 -m venv --without-pip /venv
PYTHONPATH=$(echo /usr/share/python-wheels/pip-*.whl) /venv/bin/python -m pip install -q --no-index --no-compile /pitviper-*.whl
rm /bin/pitviper
export PATH="/venv/bin:$PATH"
conda=/opt/conda/bin/python3.14

echo go | python -m pitviper record -o simple.pvp -- $conda /workloads/simple.py
pitviper report simple.pvp > simple.txt
echo go | pitviper record -o waits.pvp -- $conda /workloads/waits.py
echo go | pitviper record --native -o native.pvp -- $conda /workloads/native_caller.py / 0.5

mkfifo /in /out /log
$conda /workloads/heap_shapes.py < /in > /out &
exec 3> /in 4< /out
head -n 1 <&4 > heap_truth.json
pitviper heap -p $! --json > heap.json
exec 3>&- 4<&-
wait

$conda /workloads/parked.py < /in > /out &
exec 3> /in 4< /out
read -r _ <&4
pitviper dump -p $! --json > dump.json
exec 3>&- 4<&-
wait

$conda /workloads/tiny_calls.py 2000 < /in > /out &
exec 3> /in 4< /out
read -r _ <&4
pitviper trace -p $! -o attached.pvp 2> /log &
tracer=$!
{ read -r _; echo go >&3; read -r _ <&4; kill $tracer; cat; } < /log

# Each poll is a ppoll here, and together they are one wait.
pitviper record --trigger 'wait>700ms' --after 100ms -o polls.pvp -- python3.11 -S -c '
import os, select
poller = select.poll()
poller.register(os.pipe()[0])
def poll_often():
    for _ in range(30): poller.poll(100)
poll_often()'
python -c 'import mmap; print(mmap.PAGESIZE)' > page_size
