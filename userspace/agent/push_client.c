#include "agent/push_client.h"

#include "util/duration.h"
#include "util/text.h"

#include <curl/curl.h>
#include <json-c/json.h>
#include <string.h>
#include <unistd.h>

#define CONNECT_TIMEOUT_S 10L
#define REQUEST_TIMEOUT_S 30L
#define MAX_RETRY_AFTER_S 300
#define MAX_SLEEP_NS (3600 * NS_PER_S)
#define KEPT_BODY_BYTES 4096
#define QUOTED_BYTES 400

struct push_client {
	const struct push_endpoint *endpoint;
	CURLM *multi;
	CURL *easy;
	struct curl_slist *headers;
	char error[CURL_ERROR_SIZE];
	char body[KEPT_BODY_BYTES + 1];
	size_t body_sz;
};

/* A longer answer ends the transfer. Its status still counts. */
static size_t keep_body(char *bytes, size_t one, size_t size, void *context)
{
	struct push_client *client = context;

	size = min_u64(size, KEPT_BODY_BYTES - client->body_sz);
	memcpy(client->body + client->body_sz, bytes, size);
	client->body_sz += size;
	return size;
}

static void add_header(struct push_client *client, const char *name, const char *value)
{
	if (!value)
		return;

	char *line = alloc_format("%s: %s", name, value);

	client->headers = curl_slist_append(client->headers, line);
	free(line);
}

/* The static build can't know where the host that it runs on keeps its CAs. */
static const char *find_host_certificates(void)
{
	static const char *const paths[] = {
		"/etc/ssl/certs/ca-certificates.crt", /* Debian, Alpine, Arch */
		"/etc/pki/tls/certs/ca-bundle.crt",   /* Fedora, Red Hat, Amazon */
		"/etc/ssl/ca-bundle.pem",	      /* SUSE */
	};

	for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
		if (!access(paths[i], R_OK))
			return paths[i];
	}
	return NULL;
}

static void set_destination(struct push_client *client)
{
	const struct push_endpoint *endpoint = client->endpoint;
	struct curl_blob certificates = { endpoint->certificates, endpoint->certificates_sz };

	add_header(client, "Content-Type", "application/proto");
	add_header(client, "Connect-Protocol-Version", "1");
	add_header(client, "Authorization", endpoint->authorization);
	add_header(client, "X-Scope-OrgID", endpoint->tenant);
	/* By default libcurl verifies TLS and follows no redirect. */
	curl_easy_setopt(client->easy, CURLOPT_URL, endpoint->url);
	curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, client->headers);
	curl_easy_setopt(client->easy, CURLOPT_USERNAME, endpoint->user);
	curl_easy_setopt(client->easy, CURLOPT_PASSWORD, endpoint->password);
	if (endpoint->certificates)
		curl_easy_setopt(client->easy, CURLOPT_CAINFO_BLOB, &certificates);
	else
		curl_easy_setopt(client->easy, CURLOPT_CAINFO, find_host_certificates());
}

struct push_client *push_client_new(const struct push_endpoint *endpoint)
{
	struct push_client *client = alloc_zeroed(1, sizeof(*client));

	client->endpoint = endpoint;
	/* Only a lack of memory fails these. */
	if (curl_global_init(CURL_GLOBAL_DEFAULT))
		abort();
	client->multi = curl_multi_init();
	client->easy = curl_easy_init();
	if (!client->multi || !client->easy)
		abort();
	set_destination(client);
	curl_easy_setopt(client->easy, CURLOPT_USERAGENT, "pitviper/" PITVIPER_VERSION);
	curl_easy_setopt(client->easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(client->easy, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	curl_easy_setopt(client->easy, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_S);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Or giving up would wait for a name server that doesn't answer. */
	curl_easy_setopt(client->easy, CURLOPT_QUICK_EXIT, 1L);
#endif
	curl_easy_setopt(client->easy, CURLOPT_ERRORBUFFER, client->error);
	curl_easy_setopt(client->easy, CURLOPT_WRITEFUNCTION, keep_body);
	curl_easy_setopt(client->easy, CURLOPT_WRITEDATA, client);
	return client;
}

void push_client_free(struct push_client *client)
{
	curl_easy_cleanup(client->easy);
	curl_multi_cleanup(client->multi);
	curl_slist_free_all(client->headers);
	curl_global_cleanup();
	free(client);
}

void push_client_sleep(struct push_client *client, uint64_t until_ns)
{
	uint64_t sleep_ns = min_u64(excess_u64(until_ns, monotonic_ns()), MAX_SLEEP_NS);

	curl_multi_poll(client->multi, NULL, 0, (int)((sleep_ns + NS_PER_MS - 1) / NS_PER_MS),
			NULL);
}

void push_client_wake(struct push_client *client)
{
	curl_multi_wakeup(client->multi);
}

static CURLcode transfer(struct push_client *client, const _Atomic uint64_t *deadline_ns)
{
	int running_cnt = 0, queued_cnt;

	curl_multi_add_handle(client->multi, client->easy);
	while (!curl_multi_perform(client->multi, &running_cnt) && running_cnt &&
	       monotonic_ns() < *deadline_ns)
		push_client_sleep(client, *deadline_ns);

	const CURLMsg *done = curl_multi_info_read(client->multi, &queued_cnt);
	CURLcode code = done ? done->data.result : CURLE_OPERATION_TIMEDOUT;

	curl_multi_remove_handle(client->multi, client->easy);
	if (running_cnt)
		strcpy(client->error, "it gave no answer before the agent stopped");
	return code;
}

/* Pyroscope's errors are JSON with a message. A proxy's may be anything. */
static char *quote_body(struct push_client *client)
{
	char *text = text_from_bytes(client->body, client->body_sz);
	json_object *error = json_tokener_parse(text);
	const char *message =
		json_object_get_string(json_object_object_get(error, "message")) ?: text;
	size_t size = strlen(message);

	while (size && strchr(" \r\n", message[size - 1]))
		size--;

	char *start = text_from_bytes(message, min_u64(size, QUOTED_BYTES));
	char *quote = push_endpoint_finds_secret(client->endpoint, message)
			      ? alloc_string(", with a message that may hold the secret")
		      : size ? alloc_format(", \"%s%s\"", start, size > QUOTED_BYTES ? "..." : "")
			     : alloc_string("");

	free(start);
	json_object_put(error);
	free(text);
	return quote;
}

static const char *advice_for(long status)
{
	if (status < 300)
		return "That is a web page, so check the URL of --push";
	if (status < 400)
		return "Redirects are not followed, so give --push the final URL";
	if (status == 401 || status == 403)
		return "Check the secret and --tenant";
	if (status == 404 || status == 405 || status == 415)
		return "Check that --push has the server's base URL";
	return status < 500 ? "Check the server's limits" : "Check the server's log";
}

/* Only a fault in the request itself is final, or one bad secret would empty the spool. */
static enum push_outcome outcome_of_error(long status)
{
	if (status == 400 || status == 409 || status == 413 || status == 422)
		return PUSH_REJECTED;
	return status == 408 || status == 429 || status >= 500 ? PUSH_FAILED : PUSH_TURNED_AWAY;
}

static void judge_status(struct push_client *client, long status, struct push_answer *answer)
{
	const char *type = NULL;
	curl_off_t retry_after_s = 0;

	curl_easy_getinfo(client->easy, CURLINFO_CONTENT_TYPE, &type);
	curl_easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
	/* A proxy's sign-in page comes with 200 too. */
	if (status < 300 && !(type && strcasestr(type, "text/html"))) {
		answer->outcome = PUSH_ACCEPTED;
		return;
	}

	char *quote = quote_body(client);

	answer->outcome = outcome_of_error(status);
	if (retry_after_s > 0)
		answer->retry_after_ns = min_u64(retry_after_s, MAX_RETRY_AFTER_S) * NS_PER_S;
	failure_set(&answer->failure, "it answered %ld%s. %s.", status, quote, advice_for(status));
	free(quote);
}

struct push_answer push_client_send(struct push_client *client, const uint8_t *bytes, size_t size,
				    const _Atomic uint64_t *deadline_ns)
{
	struct push_answer answer = { .outcome = PUSH_FAILED };
	long status = 0;

	client->body_sz = 0;
	client->error[0] = '\0';
	curl_easy_setopt(client->easy, CURLOPT_POSTFIELDSIZE, (long)size);
	curl_easy_setopt(client->easy, CURLOPT_POSTFIELDS, bytes);

	CURLcode code = transfer(client, deadline_ns);

	curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
	if (status >= 200)
		judge_status(client, status, &answer);
	else
		failure_set(&answer.failure, "%s. %s.",
			    *client->error ? client->error : curl_easy_strerror(code),
			    code == CURLE_PEER_FAILED_VERIFICATION
				    ? "For a private CA, set SSL_CERT_FILE"
				    : "Check the server, and the URL of --push");
	return answer;
}
