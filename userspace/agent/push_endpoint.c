#include "agent/push_endpoint.h"

#include "portable.h"
#include "util/file.h"
#include "util/text.h"
#include "util/text_file.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>

#define AUTH_VARIABLE "PITVIPER_PUSH_AUTH"
#define SECRET_FORMS "Give one line: Bearer TOKEN, Basic BASE64, USER:PASSWORD or a token."
#define MAX_SECRET_BYTES 16384
#define MAX_CERTIFICATES_BYTES (4 << 20)
#define MAX_TENANT_BYTES 150
#define TENANT_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!-_.*'()"
/* A server's message with this much of a secret in it is not logged. */
#define TELLING_BYTES 8

/* Returns NULL if the URL has none. */
static char *part_of(CURLU *url, CURLUPart which, unsigned int flags)
{
	char *part = NULL,
	     *copy = curl_url_get(url, which, &part, flags) ? NULL : alloc_string(part);

	curl_free(part);
	return copy;
}

static void add_api_path(CURLU *url, const char *api_path)
{
	char *base = part_of(url, CURLUPART_PATH, 0);

	for (size_t size = strlen(base); size && base[size - 1] == '/';)
		base[--size] = '\0';

	char *path = alloc_format("%s%s", base, text_ends_with(base, api_path) ? "" : api_path);

	curl_url_set(url, CURLUPART_PATH, path, 0);
	free(path);
	free(base);
}

static bool split_url(struct push_endpoint *endpoint, CURLU *url, struct failure *failure)
{
	endpoint->user = part_of(url, CURLUPART_USER, CURLU_URLDECODE);
	endpoint->password = part_of(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
	curl_url_set(url, CURLUPART_USER, NULL, 0);
	curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
	add_api_path(url, push_formats[endpoint->format].api_path);
	endpoint->url = part_of(url, CURLUPART_URL, 0);
	/* What was taken for the host and port is then a user and the start of a password. */
	if (!endpoint->url || strchr(endpoint->url, '@'))
		return fail(failure,
			    "--push has an @ after its host. If a password has /, ? or # in "
			    "it, give that with --push-auth-file.");

	const char *host = strstr(endpoint->url, "://") + strlen("://");

	endpoint->name = alloc_format("%.*s", (int)(host + strcspn(host, "/") - endpoint->url),
				      endpoint->url);
	return true;
}

static bool read_url(struct push_endpoint *endpoint, const char *text, struct failure *failure)
{
	if (strncasecmp(text, "http://", strlen("http://")) != 0 &&
	    strncasecmp(text, "https://", strlen("https://")) != 0)
		return fail(failure, "--push must start with http:// or https://, "
				     "as in http://pyroscope:4040.");

	CURLU *url = curl_url();
	CURLUcode code = curl_url_set(url, CURLUPART_URL, text, 0);
	bool is_read = code ? fail(failure,
				   "can't read the URL of --push: %s. "
				   "Give one such as http://pyroscope:4040.",
				   curl_url_strerror(code))
			    : split_url(endpoint, url, failure);

	curl_url_cleanup(url);
	return is_read;
}

static bool is_token(const char *text)
{
	for (const char *at = text; *at; at++) {
		if ((unsigned char)*at <= ' ' || (unsigned char)*at > '~')
			return false;
	}
	return *text;
}

static bool skip_scheme(char **line, const char *scheme)
{
	size_t size = strlen(scheme);

	if (strncasecmp(*line, scheme, size) != 0 ||
	    ((*line)[size] && !strchr(" \t", (*line)[size])))
		return false;
	*line = text_file_trim(*line + size);
	return true;
}

static bool parse_secret(struct push_endpoint *endpoint, char *line)
{
	bool is_bearer = skip_scheme(&line, "Bearer");
	bool is_basic = !is_bearer && skip_scheme(&line, "Basic");
	char *colon = is_bearer ? NULL : strchr(line, ':');

	if (colon) {
		*colon = '\0';
		endpoint->user = alloc_string(line);
		endpoint->password = alloc_string(colon + 1);
		/* With a space, it is more likely a whole header, or a line of YAML. */
		return colon[1] != ' ';
	}
	endpoint->authorization = alloc_format("%s %s", is_basic ? "Basic" : "Bearer", line);
	return is_token(line);
}

static bool read_secret_text(struct push_endpoint *endpoint, const char *bytes, size_t size,
			     const char *source, struct failure *failure)
{
	char *text = size <= MAX_SECRET_BYTES ? text_file_decode(bytes, size) : NULL;
	char *rest = text, *secret = NULL;
	size_t line_cnt = 0;

	for (char *line; text && (line = text_file_next_line(&rest));) {
		line = text_file_trim(line);
		if (*line && !line_cnt++)
			secret = line;
	}

	const char *fault = !text			     ? "is too long, or is not text"
			    : !secret			     ? "is empty"
			    : line_cnt > 1		     ? "has more than one line"
			    : parse_secret(endpoint, secret) ? NULL
							     : "has no form that is known";

	free(text);
	return !fault || fail(failure, "the secret in %s %s. " SECRET_FORMS, source, fault);
}

static bool read_secret(struct push_endpoint *endpoint, const char *path, struct failure *failure)
{
	const char *variable = getenv(AUTH_VARIABLE);
	size_t size;

	if (!path && (!variable || !*variable))
		return true;
	if (endpoint->user || endpoint->password)
		return fail(failure,
			    "there is a secret both in the URL of --push and in %s. "
			    "Take it out of the URL.",
			    path ?: AUTH_VARIABLE);
	if (!path)
		return read_secret_text(endpoint, variable, strlen(variable), AUTH_VARIABLE,
					failure);

	char *bytes = file_read_start(path, MAX_SECRET_BYTES + 1, &size);
	/* Without the path, which by a slip may be the secret itself. */
	bool is_read = bytes ? read_secret_text(endpoint, bytes, size, path, failure)
			     : fail(failure,
				    "can't read the file of --push-auth-file: %s. "
				    "Give the path of a file that holds the secret.",
				    strerror(errno));

	free(bytes);
	return is_read;
}

static bool read_tenant(struct push_endpoint *endpoint, const char *tenant, struct failure *failure)
{
	if (!tenant)
		return true;
	if (!*tenant || strlen(tenant) > MAX_TENANT_BYTES ||
	    tenant[strspn(tenant, TENANT_CHARACTERS)])
		return fail(failure,
			    "Pyroscope would refuse --tenant '%.200s'. "
			    "Give 1 to %d letters, digits or characters of !-_.*'().",
			    tenant, MAX_TENANT_BYTES);
	endpoint->tenant = alloc_string(tenant);
	return true;
}

static bool read_certificates(struct push_endpoint *endpoint, struct failure *failure)
{
	const char *path = getenv("SSL_CERT_FILE");

	if (!path || !*path || !text_starts_with(endpoint->url, "https:"))
		return true;
	endpoint->certificates =
		file_read_start(path, MAX_CERTIFICATES_BYTES, &endpoint->certificates_sz);
	if (endpoint->certificates && strstr(endpoint->certificates, "CERTIFICATE-----"))
		return true;
	return fail(failure,
		    "can't read SSL_CERT_FILE, %s: %s. Set it to a CA's PEM file, or unset it.",
		    path, endpoint->certificates ? "it has no certificate" : strerror(errno));
}

static bool is_plain_and_remote(const char *url)
{
	return text_starts_with(url, "http:") && !text_starts_with(url, "http://127.") &&
	       !text_starts_with(url, "http://[::1]") &&
	       !text_starts_with(url, "http://localhost:") &&
	       !text_starts_with(url, "http://localhost/");
}

bool push_endpoint_read(struct push_endpoint *endpoint, const struct push_options *options,
			struct failure *failure)
{
	endpoint->format = options->format;

	bool is_read = read_url(endpoint, options->url, failure) &&
		       read_secret(endpoint, options->auth_path, failure) &&
		       read_tenant(endpoint, options->tenant, failure) &&
		       read_certificates(endpoint, failure);

	/* The programs that the agent starts are not to have it. */
	unsetenv(AUTH_VARIABLE);
	endpoint->exposes_secret = is_read && (endpoint->authorization || endpoint->password) &&
				   is_plain_and_remote(endpoint->url);
	return is_read;
}

static bool has_part_of(const char *text, const char *secret)
{
	size_t secret_sz = secret ? strlen(secret) : 0, part_sz = min_u64(secret_sz, TELLING_BYTES);

	for (size_t at = 0; part_sz && at + part_sz <= secret_sz; at++) {
		if (memmem(text, strlen(text), secret + at, part_sz))
			return true;
	}
	return false;
}

bool push_endpoint_finds_secret(const struct push_endpoint *endpoint, const char *text)
{
	const char *query = strchr(endpoint->url, '?');

	if (query && has_part_of(text, query + 1))
		return true;
	if (endpoint->authorization)
		return has_part_of(text, strchr(endpoint->authorization, ' ') + 1);
	/* Only libcurl has the encoded form, so that is known by its scheme. */
	return (endpoint->user || endpoint->password) &&
	       (has_part_of(text, endpoint->password) || strcasestr(text, "Basic "));
}

void push_endpoint_free(struct push_endpoint *endpoint)
{
	free(endpoint->url);
	free(endpoint->name);
	free(endpoint->tenant);
	free(endpoint->authorization);
	free(endpoint->user);
	free(endpoint->password);
	free(endpoint->certificates);
}
