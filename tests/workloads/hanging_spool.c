/* Preloaded, it makes each write to the spool hang at its last step. Captures don't take it. */
#include <stdio.h>
#include <unistd.h>

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
	dprintf(STDERR_FILENO, "the spool hangs\n");
	for (;;)
		pause();
}
