/*
 * Host names come from /etc/hosts and DNS, whose code is in the static glibc. Any other source in
 * the host's nsswitch.conf would load its module, and a second libc with it: see users.c.
 */
#include <netdb.h>
#include <nss.h>
#include <pthread.h>

/* The linker puts these two in place of getaddrinfo(), so that only its users pay. */
__typeof__(getaddrinfo) __real_getaddrinfo, __wrap_getaddrinfo;

static void choose_sources(void)
{
	__nss_configure_lookup("hosts", "files dns");
}

int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
		       struct addrinfo **out)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, choose_sources);
	return __real_getaddrinfo(host, service, hints, out);
}
