#include "agent/listener_error.h"

#include <errno.h>
#include <string.h>

bool listener_explain(const struct listener *listener, const char *address, struct failure *failure)
{
	return fail(failure, "can't listen on %s: %s. %s %s another address.", address,
		    strerror(errno), errno == EADDRINUSE ? "Stop what has it, or give" : "Give",
		    listener->option);
}
