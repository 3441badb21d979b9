# Hands the guest to the systemd in /debian. Its sandboxes need a root that is a mount of its own.
mkdir /new
mount -t tmpfs -o size=90%,mode=755 none /new
cp -a /debian/. /results /new/
rm -r /debian
cd /
exec switch_root /new /lib/systemd/systemd --unit=checks.service
