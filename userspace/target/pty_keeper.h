/* Keeps sudo's pty open for a launched command, whatever happens to pitviper. */
#pragma once

/*
 * Does nothing unless sudo runs this process on a pty of its own. Then it forks, and returns in the
 * child, which goes on as pitviper. Call it before pitviper has a thread or a child.
 */
void pty_keeper_start(void);
