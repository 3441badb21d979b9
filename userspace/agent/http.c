#include "agent/http.h"

#include "agent/pages.h"
#include "formats/pprof.h"
#include "util/duration.h"

#include <microhttpd.h>
#include <strings.h>

#define MAX_CONNECTIONS 32
/* So that one client can't keep the probes out. */
#define MAX_CONNECTIONS_PER_ADDRESS 16
#define IDLE_TIMEOUT_S 10
#define PROFILE_DEFAULT_NS (30 * NS_PER_S)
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

static unsigned int serve_profile(struct exchange *exchange)
{
	struct MHD_Connection *connection = exchange->connection;
	const struct network_settings *settings = exchange->options->settings;
	const char *seconds =
		MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds");
	uint64_t duration_ns = PROFILE_DEFAULT_NS;
	struct failure failure;

	if (settings->needs_token && !*settings->token.text)
		return refuse(exchange, MHD_HTTP_FORBIDDEN,
			      "profiles are private. Start the agent with --token-file F, or with "
			      "--no-auth.");
	if (settings->needs_token && !shows_token(connection, &settings->token))
		return refuse(
			exchange, MHD_HTTP_UNAUTHORIZED,
			"profiles need the agent's token. Send it as a Bearer token, or as the "
			"password of any user.");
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
	pprof_write(exchange->body, profile, &(struct view){ .clock = VIEW_CLOCK_CPU });
	profile_free(profile);
	return MHD_HTTP_OK;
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

	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED,
			      "only GET and HEAD are served.");
	for (size_t i = 0; i < ARRAY_LEN(routes); i++) {
		if (!strcmp(path, routes[i].path))
			return routes[i].serve(exchange);
	}
	fputs("there is no such page. These are served:\n", exchange->body);
	for (size_t i = 0; i < ARRAY_LEN(routes); i++)
		fprintf(exchange->body, "%s\n", routes[i].path);
	return MHD_HTTP_NOT_FOUND;
}

static void add_headers(struct MHD_Response *response, unsigned int code, const char *content_type)
{
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
	/* Names from targets must not be taken for a web page. */
	MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
	/* With this, go tool pprof shows the body of an error. */
	if (code != MHD_HTTP_OK)
		MHD_add_response_header(response, "X-Go-Pprof", "1");
	if (code == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
					"Basic realm=\"pitviper\"");
	if (code == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
}

/* It answers on the headers alone, so no body is read and the connection is then closed. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *upload,
			      size_t *upload_sz, void **request_context)
{
	char *bytes = NULL;
	size_t size = 0;
	struct exchange exchange = { context, connection, open_memstream(&bytes, &size),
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
	add_headers(response, code, exchange.content_type);

	enum MHD_Result result = MHD_queue_response(connection, code, response);

	MHD_destroy_response(response);
	return result;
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
		MHD_OPTION_END);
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
