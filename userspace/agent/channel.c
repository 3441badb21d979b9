#include "agent/channel.h"

#include "profile/capture_message.h"
#include "util/file.h"

#include <string.h>
#include <sys/socket.h>

void *channel_receive(struct message_header *header)
{
	if (file_read_fully(NETWORK_CHANNEL_FD, header, sizeof(*header)) != sizeof(*header))
		return NULL;

	void *bytes = alloc_resize(NULL, header->size, 1);

	if (file_read_fully(NETWORK_CHANNEL_FD, bytes, header->size) == (ssize_t)header->size)
		return bytes;
	free(bytes);
	return NULL;
}

/* If the socket is full, the agent has stopped listening, and the asker's time runs out. */
void channel_ask(enum channel_request request)
{
	send(NETWORK_CHANNEL_FD, &(char){ (char)request }, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* In one call, which a Unix socket takes whole or not at all at this size. */
void channel_ask_capture(const struct capture_ask *ask)
{
	char bytes[1 + sizeof(*ask)] = { REQUEST_CAPTURE };

	memcpy(bytes + 1, ask, sizeof(*ask));
	send(NETWORK_CHANNEL_FD, bytes, sizeof(bytes), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void *channel_pack(const struct profile *profile, size_t *out_sz)
{
	return capture_message_pack(profile, out_sz);
}

struct profile *channel_unpack(const void *bytes, size_t size)
{
	const char *fault;

	return capture_message_unpack(bytes, size, &(struct capture_sums){ 0 }, &fault);
}
