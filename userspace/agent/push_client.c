#include "agent/push_client.h"

#include "otlp.pb-c.h"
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

struct transfer {
	uint64_t id;
	uint64_t started_ns;
	CURL *easy;
	char error[CURL_ERROR_SIZE];
	char body[KEPT_BODY_BYTES + 1];
	size_t body_sz;
};

struct push_client {
	const struct push_endpoint *endpoint;
	CURLM *multi; /* it keeps the connections */
	struct curl_slist *headers;
	const char *certificates_path;
	VEC(struct transfer *) open;
};

/* A longer answer ends the transfer. Its status still counts. */
static size_t keep_body(char *bytes, size_t one, size_t size, void *context)
{
	struct transfer *transfer = context;

	size = min_u64(size, KEPT_BODY_BYTES - transfer->body_sz);
	memcpy(transfer->body + transfer->body_sz, bytes, size);
	transfer->body_sz += size;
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

struct push_client *push_client_new(const struct push_endpoint *endpoint)
{
	const struct push_protocol *protocol = &push_formats[endpoint->format];
	struct push_client *client = alloc_zeroed(1, sizeof(*client));

	client->endpoint = endpoint;
	client->certificates_path = find_host_certificates();
	/* Only a lack of memory fails these. */
	if (curl_global_init(CURL_GLOBAL_DEFAULT) || !(client->multi = curl_multi_init()))
		abort();
	/* By default it closes connections as the open requests get fewer, so each interval would
	 * need its own handshakes. */
	curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)PUSH_MAX_OPEN_REQUESTS);
	for (size_t i = 0; i < ARRAY_LEN(protocol->headers); i++)
		client->headers = curl_slist_append(client->headers, protocol->headers[i]);
	add_header(client, "Authorization", endpoint->authorization);
	add_header(client, "X-Scope-OrgID", endpoint->tenant);
	return client;
}

void push_client_free(struct push_client *client)
{
	curl_multi_cleanup(client->multi);
	curl_slist_free_all(client->headers);
	curl_global_cleanup();
	free(client->open.items);
	free(client);
}

static void set_destination(const struct push_client *client, CURL *easy)
{
	const struct push_endpoint *endpoint = client->endpoint;
	struct curl_blob certificates = { endpoint->certificates, endpoint->certificates_sz };

	/* By default libcurl verifies TLS and follows no redirect. */
	curl_easy_setopt(easy, CURLOPT_URL, endpoint->url);
	curl_easy_setopt(easy, CURLOPT_HTTPHEADER, client->headers);
	curl_easy_setopt(easy, CURLOPT_USERNAME, endpoint->user);
	curl_easy_setopt(easy, CURLOPT_PASSWORD, endpoint->password);
	if (endpoint->certificates)
		curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &certificates);
	else
		curl_easy_setopt(easy, CURLOPT_CAINFO, client->certificates_path);
}

void push_client_start(struct push_client *client, uint64_t id, const uint8_t *bytes, size_t size)
{
	struct transfer *transfer = alloc_zeroed(1, sizeof(*transfer));
	CURL *easy = curl_easy_init();

	if (!easy)
		abort();
	*transfer = (struct transfer){ id, monotonic_ns(), easy };
	set_destination(client, easy);
	curl_easy_setopt(easy, CURLOPT_USERAGENT, "pitviper/" PITVIPER_VERSION);
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	curl_easy_setopt(easy, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_S);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Or giving up would wait for a name server that doesn't answer. */
	curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
	curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_body);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)size);
	curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, bytes);
	curl_multi_add_handle(client->multi, easy);
	vec_push(&client->open, transfer);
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

/* Takes the message. */
static char *quote(const struct push_client *client, char *message)
{
	size_t size = strlen(message);

	while (size && strchr(" \r\n", message[size - 1]))
		size--;

	char *start = text_from_bytes(message, min_u64(size, QUOTED_BYTES));
	char *quoted = push_endpoint_finds_secret(client->endpoint, message)
			       ? alloc_string(", with a message that may hold the secret")
		       : size ? alloc_format(", \"%s%s\"", start, size > QUOTED_BYTES ? "..." : "")
			      : alloc_string("");

	free(start);
	free(message);
	return quoted;
}

/* Pyroscope's errors are JSON with a message, and a collector's are protobuf. A proxy's vary. */
static char *read_error_message(const struct transfer *transfer, const char *type)
{
	Otlp__Status *status =
		type && strcasestr(type, "protobuf")
			? otlp__status__unpack(NULL, transfer->body_sz, (void *)transfer->body)
			: NULL;
	char *text = status ? text_from_bytes(status->message, strlen(status->message))
			    : text_from_bytes(transfer->body, transfer->body_sz);
	json_object *error = json_tokener_parse(text);
	char *message = alloc_string(
		json_object_get_string(json_object_object_get(error, "message")) ?: text);

	otlp__status__free_unpacked(status, NULL);
	json_object_put(error);
	free(text);
	return message;
}

static const char *advice_for(const struct push_client *client, long status)
{
	if (status < 300)
		return "That is a web page, so check the URL of --push";
	if (status < 400)
		return "Redirects are not followed, so give --push the final URL";
	if (status == 401 || status == 403)
		return "Check the secret and --tenant";
	if (status == 404 || status == 405 || status == 415)
		return push_formats[client->endpoint->format].advice_for_no_route;
	return status < 500 ? "Check the server's limits" : "Check the server's log";
}

/* Only a fault in the request itself is final, or one bad secret would empty the spool. */
static enum push_outcome outcome_of_error(long status)
{
	if (status == 400 || status == 409 || status == 413 || status == 422)
		return PUSH_REJECTED;
	return status == 408 || status == 429 || status >= 500 ? PUSH_FAILED : PUSH_TURNED_AWAY;
}

/* OTLP answers 200 even where it has refused the profile for good. */
static void judge_success(const struct push_client *client, const struct transfer *transfer,
			  struct push_answer *answer)
{
	Otlp__Response *response =
		client->endpoint->format == PUSH_OTLP
			? otlp__response__unpack(NULL, transfer->body_sz, (void *)transfer->body)
			: NULL;
	const Otlp__PartialSuccess *refusal = response ? response->partial_success : NULL;

	answer->outcome = refusal && refusal->rejected_profiles ? PUSH_REJECTED : PUSH_ACCEPTED;
	if (answer->outcome == PUSH_REJECTED) {
		char *quoted = quote(client, alloc_string(refusal->error_message));

		failure_set(&answer->failure,
			    "it refused the profile%s. Check the server's limits.", quoted);
		free(quoted);
	}
	otlp__response__free_unpacked(response, NULL);
}

static void judge_status(const struct push_client *client, const struct transfer *transfer,
			 long status, struct push_answer *answer)
{
	const char *type = NULL;
	curl_off_t retry_after_s = 0;

	curl_easy_getinfo(transfer->easy, CURLINFO_CONTENT_TYPE, &type);
	curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
	/* A proxy's sign-in page comes with 200 too. */
	if (status < 300 && !(type && strcasestr(type, "text/html"))) {
		judge_success(client, transfer, answer);
		return;
	}

	char *quoted = quote(client, read_error_message(transfer, type));

	answer->outcome = outcome_of_error(status);
	if (retry_after_s > 0)
		answer->retry_after_ns = min_u64(retry_after_s, MAX_RETRY_AFTER_S) * NS_PER_S;
	failure_set(&answer->failure, "it answered %ld%s. %s.", status, quoted,
		    advice_for(client, status));
	free(quoted);
}

static struct push_answer end_transfer(struct push_client *client, size_t index, CURLcode code)
{
	struct transfer *transfer = client->open.items[index];
	struct push_answer answer = { transfer->id, transfer->started_ns, PUSH_FAILED };
	long status = 0;

	curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
	if (status >= 200)
		judge_status(client, transfer, status, &answer);
	else
		failure_set(&answer.failure, "%s. %s.",
			    *transfer->error ? transfer->error : curl_easy_strerror(code),
			    code == CURLE_PEER_FAILED_VERIFICATION
				    ? "For a private CA, set SSL_CERT_FILE"
				    : "Check the server, and the URL of --push");
	curl_multi_remove_handle(client->multi, transfer->easy);
	curl_easy_cleanup(transfer->easy);
	free(transfer);
	client->open.items[index] = client->open.items[--client->open.count];
	return answer;
}

bool push_client_take_answer(struct push_client *client, struct push_answer *out)
{
	int count;
	const CURLMsg *done = curl_multi_info_read(client->multi, &count);

	if (!done) {
		curl_multi_perform(client->multi, &count);
		done = curl_multi_info_read(client->multi, &count);
	}
	for (size_t i = 0; done && i < client->open.count; i++) {
		if (client->open.items[i]->easy == done->easy_handle) {
			*out = end_transfer(client, i, done->data.result);
			return true;
		}
	}
	return false;
}

bool push_client_give_up(struct push_client *client, struct push_answer *out)
{
	if (!client->open.count)
		return false;
	strcpy(client->open.items[0]->error, "it gave no answer before the agent stopped");
	*out = end_transfer(client, 0, CURLE_OPERATION_TIMEDOUT);
	return true;
}
