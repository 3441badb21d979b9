/* Where profiles go and with which secret: the options of --push, checked. */
#pragma once

#include "agent/push.h"

struct push_endpoint {
	enum push_format format;
	char *url;  /* without the user and password */
	char *name; /* for the log: the scheme, host and port */
	char *tenant;
	char *authorization; /* the header's value, or NULL if there is a user or no secret */
	char *user;
	char *password;
	char *certificates; /* SSL_CERT_FILE's, which the user who pushes may be unable to open */
	size_t certificates_sz;
	bool exposes_secret; /* without TLS, and to another machine */
};

/* It must be freed even if this fails. No message has any part of a secret. */
bool push_endpoint_read(struct push_endpoint *endpoint, const struct push_options *options,
			struct failure *failure);
bool push_endpoint_finds_secret(const struct push_endpoint *endpoint, const char *text);
void push_endpoint_free(struct push_endpoint *endpoint);
