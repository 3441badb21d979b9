#!/bin/sh
# What test_core.py checks.
echo go | pitviper record -o garbage.pvp -- \
    python3.11 /workloads/garbage.py 3 emulated > garbage.json
echo go | pitviper record -o waits.pvp -- python3.11 /workloads/waits.py > waits.json
echo go | pitviper record -o moved.pvp -- python3.11 /workloads/moved_sleeper.py > moved.json
echo go | pitviper record --tasks -F 499 -o tasks.pvp -- \
    python3.11 /workloads/task_steps.py asyncio
echo go | pitviper record --native --kernel --tasks -o native.pvp -- \
    python3.11 /workloads/task_steps.py asyncio

echo go | pitviper trace -o hook.pvp --timeline -- python3.11 /workloads/timed_calls.py > hook.json
echo go | pitviper trace -o usdt.pvp --via usdt -- python3.11 /workloads/tiny_calls.py 2000
pitviper trace -o killed.pvp -- python3.11 /workloads/traced_family.py killed
pitviper trace -o unanswered.pvp -- python3.11 /workloads/traced_family.py unanswered

mkfifo /signals
pitviper record -o signals.pvp -- python3.11 /workloads/signal_log.py /signals &
{ read -r start; echo "$start"; kill $!; kill -64 $!; cat; } < /signals > signals.log
wait $!

mkfifo /orders /answers /firings
await_log() { while read -r line; do case $line in *$1*) break; esac; done; }
python3.11 /workloads/stalling_service.py timed 0.05 < /orders > /answers &
exec 4> /orders 5< /answers
read -r _ <&5
pitviper record -p $! --trigger 'stall>250ms' --after 100ms -o stall.pvp 2> /firings &
{ await_log armed; echo sleeping >&4; head -n 1 <&5 > stall.json; cat; } < /firings
exec 4>&-

mount -t cgroup2 none /sys/fs/cgroup
cd /sys/fs/cgroup || exit
echo +memory > cgroup.subtree_control; mkdir small; echo 40M > small/memory.max
cd /results || exit
echo go | pitviper record --trigger crash -o oom.pvp -- sh -c \
    'echo 0 > /sys/fs/cgroup/small/cgroup.procs; exec python3.11 /workloads/dying.py hoarding'

mkfifo /in /out
python3.11 /workloads/parked.py < /in > /out &
exec 3> /in
read -r _ < /out
parked=$!
pitviper record -p $parked -d 1s -o parked.pvp

cpu=/sys/devices/system/cpu/cpu1/online
mkfifo /log
pitviper agent --all -F 99 --dir agent 2> /log &
agent=$!
{
    await_log ready
    echo 0 > $cpu; await_log offline
    echo 1 > $cpu; await_log online
    echo go | taskset 2 python3.11 /workloads/simple.py
    taskset 2 timeout 1 sha256sum /dev/zero
    kill $agent; cat
} < /log

as_user="util-setpriv --reuid=1000 --regid=1000 --clear-groups"
caps=+bpf,+perfmon,+sys_ptrace,+dac_read_search
with_caps="$as_user --inh-caps=$caps --ambient-caps=$caps"
$with_caps pitviper record -p $parked -d 1s -o refused.pvp 2> paranoid.txt
echo 2 > /proc/sys/kernel/perf_event_paranoid
$with_caps pitviper record -p $parked -d 1s -o caps.pvp
