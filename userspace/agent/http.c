#include "agent/http.h"

#include "agent/pages.h"
#include "agent/scrape.h"
#include "util/duration.h"

#include <microhttpd.h>
#include <strings.h>

#define MAX_CONNECTIONS 32
/* So that one client can't keep the probes out. */
#define MAX_CONNECTIONS_PER_ADDRESS 16
#define IDLE_TIMEOUT_S 10
#define PROFILE_DEFAULT_NS (30 * NS_PER_S)
#define CAPTURE_PATH "/capture"
#define BODY_MAX_BYTES (1U << 20)
#define TEXT_TYPE "text/plain; charset=utf-8"

struct http_server {
	struct http_options options;
	struct MHD_Daemon *daemon;
};

struct exchange {
	const struct http_options *options;
	struct MHD_Connection *connection;
	FILE *body;
	const char *content_type;
};

/* Writes the body, and returns the HTTP status. */
typedef unsigned int route_handler(struct exchange *exchange);

static unsigned int refuse(struct exchange *exchange, unsigned int code, const char *reason)
{
	fprintf(exchange->body, "%s\n", reason);
	return code;
}

static unsigned int serve_liveness(struct exchange *exchange)
{
	struct failure failure;
	struct status *status = inbox_await_status(exchange->options->inbox, &failure);

	if (!status)
		return refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, failure.text);
	fputs("ok\n", exchange->body);
	free(status);
	return MHD_HTTP_OK;
}

static unsigned int serve_health(struct exchange *exchange)
{
	struct failure failure;
	struct status *status = inbox_await_status(exchange->options->inbox, &failure);

	if (!status)
		return refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, failure.text);

	bool is_healthy = pages_write_health(exchange->body, status, exchange->options->pusher);

	free(status);
	return is_healthy ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
}

static unsigned int serve_metrics(struct exchange *exchange)
{
	struct failure failure;
	struct status *status = inbox_await_status(exchange->options->inbox, &failure);

	if (!status)
		return refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, failure.text);
	exchange->content_type = "text/plain; version=0.0.4; charset=utf-8";
	pages_write_metrics(exchange->body, status, exchange->options->pusher);
	free(status);
	return MHD_HTTP_OK;
}

static bool shows_token(struct MHD_Connection *connection, const struct token *token)
{
	static const char bearer[] = "Bearer ";
	const char *header = MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
							 MHD_HTTP_HEADER_AUTHORIZATION);

	if (header && !strncasecmp(header, bearer, strlen(bearer)))
		return token_matches(token, header + strlen(bearer));

	char *password = NULL;
	char *user = MHD_basic_auth_get_username_password(connection, &password);
	bool matches = password && token_matches(token, password);

	MHD_free(user);
	MHD_free(password);
	return matches;
}

static bool is_authorised(const struct http_options *options, struct MHD_Connection *connection)
{
	const struct network_settings *settings = options->settings;

	return !settings->needs_token ||
	       (*settings->token.text && shows_token(connection, &settings->token));
}

static unsigned int refuse_stranger(struct exchange *exchange, const char *things)
{
	bool has_token = *exchange->options->settings->token.text;

	fprintf(exchange->body, "%s %s\n", things,
		has_token ? "need the agent's token. Send it as a Bearer token, or as the password "
			    "of any user."
			  : "are private. Start the agent with --token-file F, or with --no-auth.");
	return has_token ? MHD_HTTP_UNAUTHORIZED : MHD_HTTP_FORBIDDEN;
}

static unsigned int serve_profile(struct exchange *exchange)
{
	struct MHD_Connection *connection = exchange->connection;
	const char *seconds =
		MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds");
	uint64_t duration_ns = PROFILE_DEFAULT_NS;
	struct failure failure;

	if (!is_authorised(exchange->options, connection))
		return refuse_stranger(exchange, "profiles");
	if (seconds && (!duration_parse(seconds, &duration_ns) || duration_ns > PROFILE_MAX_NS)) {
		failure_set(&failure, "seconds takes a number above 0, up to %llu.",
			    PROFILE_MAX_NS / NS_PER_S);
		return refuse(exchange, MHD_HTTP_BAD_REQUEST, failure.text);
	}

	int client_fd =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	struct profile *profile =
		inbox_await_profile(exchange->options->inbox, duration_ns, client_fd, &failure);

	if (!profile)
		return refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, failure.text);
	exchange->content_type = "application/octet-stream";
	scrape_write(exchange->body, profile);
	profile_free(profile);
	return MHD_HTTP_OK;
}

static bool read_time(struct MHD_Connection *connection, const char *name, uint64_t *out_ns)
{
	const char *text = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);

	return !text || duration_parse_or_zero(text, out_ns);
}

static bool announces_large_body(struct MHD_Connection *connection)
{
	const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
							 MHD_HTTP_HEADER_CONTENT_LENGTH);

	return length && strtoull(length, NULL, 10) > BODY_MAX_BYTES;
}

static unsigned int serve_capture(struct exchange *exchange)
{
	static const unsigned int codes[] = {
		[CAPTURE_GRANTED] = MHD_HTTP_ACCEPTED,
		[CAPTURE_INVALID] = MHD_HTTP_BAD_REQUEST,
		[CAPTURE_UNAVAILABLE] = MHD_HTTP_CONFLICT,
		[CAPTURE_TOO_OFTEN] = MHD_HTTP_TOO_MANY_REQUESTS,
	};
	struct MHD_Connection *connection = exchange->connection;
	struct capture_request request = { REQUEST_ALL_HISTORY };
	struct capture_answer answer;
	struct failure failure;

	if (!is_authorised(exchange->options, connection))
		return refuse_stranger(exchange, "captures");
	if (announces_large_body(connection))
		return refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE,
			      "the body is over 1 MiB. It is ignored, so send less or none.");
	if (!read_time(connection, "last", &request.last_ns) ||
	    !read_time(connection, "next", &request.next_ns))
		return refuse(exchange, MHD_HTTP_BAD_REQUEST,
			      "last and next take a time, as in /capture?last=30s&next=10s.");
	if (!inbox_await_capture_answer(exchange->options->inbox, request, &answer, &failure))
		return refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, failure.text);
	fprintf(exchange->body, "%s\n", answer.words.text);
	return codes[answer.outcome];
}

static bool is_capture_post(const char *method, const char *path)
{
	return !strcmp(method, MHD_HTTP_METHOD_POST) && !strcmp(path, CAPTURE_PATH);
}

static unsigned int route(struct exchange *exchange, const char *method, const char *path)
{
	static const struct {
		const char *path;
		route_handler *serve;
	} routes[] = {
		{ "/livez", serve_liveness },
		{ "/healthz", serve_health },
		{ "/metrics", serve_metrics },
		{ "/debug/pprof/profile", serve_profile },
	};

	if (is_capture_post(method, path))
		return serve_capture(exchange);
	if (!strcmp(path, CAPTURE_PATH))
		return refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED,
			      "a capture is asked for with POST.");
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED,
			      "only GET and HEAD are served here.");
	for (size_t i = 0; i < ARRAY_LEN(routes); i++) {
		if (!strcmp(path, routes[i].path))
			return routes[i].serve(exchange);
	}
	fputs("there is no such page. These are served:\n", exchange->body);
	for (size_t i = 0; i < ARRAY_LEN(routes); i++)
		fprintf(exchange->body, "%s\n", routes[i].path);
	fputs("POST " CAPTURE_PATH "\n", exchange->body);
	return MHD_HTTP_NOT_FOUND;
}

static void add_headers(struct MHD_Response *response, unsigned int code, const char *content_type,
			const char *path)
{
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
	/* Names from targets must not be taken for a web page. */
	MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
	/* With this, go tool pprof shows the body of an error. */
	if (code >= MHD_HTTP_BAD_REQUEST)
		MHD_add_response_header(response, "X-Go-Pprof", "1");
	if (code == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
					"Basic realm=\"pitviper\"");
	if (code == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW,
					strcmp(path, CAPTURE_PATH) ? "GET, HEAD" : "POST");
}

static enum MHD_Result respond(const struct http_options *options,
			       struct MHD_Connection *connection, const char *path,
			       const char *method)
{
	char *bytes = NULL;
	size_t size = 0;
	struct exchange exchange = { options, connection, open_memstream(&bytes, &size),
				     TEXT_TYPE };

	if (!exchange.body)
		return MHD_NO;

	unsigned int code = route(&exchange, method, path);
	struct MHD_Response *response =
		fclose(exchange.body)
			? NULL
			: MHD_create_response_from_buffer(size, bytes, MHD_RESPMEM_MUST_FREE);

	if (!response) {
		free(bytes);
		return MHD_NO;
	}
	add_headers(response, code, exchange.content_type, path);

	enum MHD_Result result = MHD_queue_response(connection, code, response);

	MHD_destroy_response(response);
	return result;
}

/*
 * It answers on the headers alone, and the connection is then closed. Only a webhook's body is
 * read, and thrown away: to close on it would reset the connection before the answer is read.
 */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_sz, void **request_context)
{
	size_t *body_sz = *request_context;

	if (!body_sz && is_capture_post(method, path) && is_authorised(context, connection) &&
	    !announces_large_body(connection)) {
		*request_context = alloc_zeroed(1, sizeof(*body_sz));
		return MHD_YES;
	}
	if (!body_sz || !*upload_sz)
		return respond(context, connection, path, method);
	*body_sz += *upload_sz;
	*upload_sz = 0;
	return *body_sz <= BODY_MAX_BYTES ? MHD_YES : MHD_NO;
}

static void end_request(void *context, struct MHD_Connection *connection, void **request_context,
			enum MHD_RequestTerminationCode reason)
{
	free(*request_context);
	*request_context = NULL;
}

struct http_server *http_start(const struct http_options *options, struct failure *failure)
{
	struct http_server *server = alloc_zeroed(1, sizeof(*server));

	server->options = *options;
	server->daemon = MHD_start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL,
		NULL, answer, &server->options, MHD_OPTION_LISTEN_SOCKET, NETWORK_LISTENER_FD,
		MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_PER_IP_CONNECTION_LIMIT,
		MAX_CONNECTIONS_PER_ADDRESS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S,
		MHD_OPTION_NOTIFY_COMPLETED, end_request, NULL, MHD_OPTION_END);
	if (server->daemon)
		return server;
	free(server);
	failure_set(failure,
		    "can't start the HTTP server. Check the limits on processes and files.");
	return NULL;
}

void http_stop(struct http_server *server)
{
	MHD_stop_daemon(server->daemon);
	free(server);
}
