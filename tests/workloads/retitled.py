"""Takes a title as Celery does, which wipes what /proc shows of its arguments and environment."""

from setproctitle import setproctitle

from protocol import await_go, tell

setproctitle("[celeryd: celery@host:MainProcess] -active- (worker)")
tell()
await_go()
