#!/bin/sh
# Runs in the guest of test_systemd.py, under systemd, and ends it.
cd /results || exit
cat > /crunch.py <<'END'
import gc, os
def crunch():
    for _ in range(200):
        os.urandom(20000)
    gc.collect()
while True:
    crunch()
END

# await COMMAND...
await() {
	for _ in $(seq 300); do
		"$@" && return
		sleep 1
	done
}

unit_log() { journalctl --unit pitviper --output cat; }
has_said() { [ "$(unit_log | grep -c "$2")" -ge "$1" ]; }
held_capabilities() { grep CapPrm "/proc/$(systemctl show --value -p MainPID pitviper)/status"; }
has_counted_pauses() { pitviper report /var/lib/pitviper/ --json | grep -q '"pauses": *[1-9]'; }

cat /proc/sys/kernel/perf_event_paranoid > paranoid
dpkg --install /pitviper.deb
systemctl is-active pitviper > after_install
printf 'PITVIPER_INTERVAL=2s\nPITVIPER_LISTEN=:7464\nPITVIPER_TRIGGER=crash\n' > /etc/default/pitviper
systemctl enable --now pitviper
await has_said 1 'the agent is ready'
held_capabilities > capabilities
systemd-run --unit shop --uid nobody python3 /crunch.py
await has_counted_pauses
python3 -c 'import urllib.request as r; print(r.urlopen("http://[::1]:7464/healthz").read().decode())' > health
pitviper capture -o /history.pvp
pitviper report /history.pvp --json > history.json
systemctl stop pitviper
systemctl show -p Result pitviper > result
pitviper report /var/lib/pitviper/ --json > folder.json
unit_log > log

echo PITVIPER_KERNEL=1 >> /etc/default/pitviper
systemctl start pitviper
await has_said 2 'the agent is ready'
pitviper capture --last 0 --next 3s -o /kernel.pvp
pitviper report /kernel.pvp --json > kernel.json
systemctl stop pitviper shop

# As docs/deploy.md has it.
rm /etc/default/pitviper
mkdir /etc/systemd/system/pitviper.service.d
cat > /etc/systemd/system/pitviper.service.d/override.conf <<'END'
[Service]
AmbientCapabilities=~CAP_SYS_ADMIN CAP_SYSLOG
CapabilityBoundingSet=~CAP_SYS_ADMIN CAP_SYSLOG
END
systemctl daemon-reload
systemctl start pitviper
await has_said 1 perf_event_paranoid
unit_log | grep perf_event_paranoid > refusal
echo 2 > /proc/sys/kernel/perf_event_paranoid
systemctl restart pitviper
await has_said 3 'the agent is ready'
held_capabilities > tighter_capabilities

dpkg --remove pitviper
systemctl is-active pitviper > after_removal
unit_log

stty -F /dev/ttyS1 raw
tar cf /dev/ttyS1 .
systemctl poweroff --force --force
