#include "target/peer.h"

#include "util/alloc.h"
#include "util/text.h"

#include <arpa/inet.h>
#include <string.h>

#define INBOUND_PREFIX "clients of "

static char *spell_address(const struct peer *peer)
{
	char host[INET6_ADDRSTRLEN] = "";
	struct in6_addr wide;

	if (peer->is_inbound)
		return alloc_format(INBOUND_PREFIX ":%u", peer->port);
	memcpy(&wide, peer->bytes, sizeof(wide));
	if (peer->kind == PEER_IPV6 && !IN6_IS_ADDR_V4MAPPED(&wide))
		return alloc_format("[%s]:%u", inet_ntop(AF_INET6, &wide, host, sizeof(host)),
				    peer->port);

	size_t start = peer->kind == PEER_IPV6 ? sizeof(wide) - sizeof(struct in_addr) : 0;

	return alloc_format("%s:%u", inet_ntop(AF_INET, peer->bytes + start, host, sizeof(host)),
			    peer->port);
}

static char *spell_unix_socket(const struct peer *peer)
{
	const char *bytes = (const char *)peer->bytes;
	bool is_abstract = !*bytes;
	char *name = is_abstract ? text_from_bytes(bytes + 1, peer->size - 1)
				 : text_from_bytes(bytes, strnlen(bytes, peer->size));
	char *text = alloc_format("%s%s%s", peer->is_inbound ? INBOUND_PREFIX : "",
				  is_abstract ? "@" : "", name);

	free(name);
	return text;
}

static char *spell_file(const struct peer *peer)
{
	const char *names = (const char *)peer->bytes;
	char *path = alloc_string("");

	for (const char *name = names; name < names + peer->size; name += strlen(name) + 1) {
		char *longer = alloc_format("/%s%s", name, path);

		free(path);
		path = longer;
	}

	char *valid = text_from_bytes(path, strlen(path));
	char *text = alloc_format("%s%s", peer->is_cut ? "…" : "", *valid ? valid : "/");

	free(valid);
	free(path);
	return text;
}

char *peer_spell(const struct peer *peer)
{
	if (peer->kind == PEER_NONE)
		return NULL;
	if (peer->kind == PEER_FILE)
		return spell_file(peer);
	return peer->kind == PEER_UNIX ? spell_unix_socket(peer) : spell_address(peer);
}
