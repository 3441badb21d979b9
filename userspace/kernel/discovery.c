/* The recorder's side of discovery.bpf.c, identity.bpf.c and peers.bpf.c. */
#include "kernel/internal.h"

bool probe_scan(struct probe *probe, struct failure *failure)
{
	int error = probe_iterate_threads(probe->bpf->progs.scan, 0, 0);

	return !error || probe_explain_load_error(error, failure);
}

struct process_identity probe_identify(struct probe *probe, pid_t pid)
{
	probe->shared.control->identified = (struct process_identity){ 0 };
	probe_iterate_threads(probe->bpf->progs.identify, pid, 0);
	return probe->shared.control->identified;
}

void probe_describe_peer(struct probe *probe, pid_t tid, uint32_t fd, struct peer *out)
{
	struct control *control = probe->shared.control;

	control->described_fd = fd;
	control->described_peer.kind = PEER_NONE;
	probe_iterate_threads(probe->bpf->progs.describe_peer, 0, tid);
	*out = control->described_peer;
}

static void set_or_delete(const struct bpf_map *map, uint64_t key, const void *value)
{
	if (value)
		bpf_map_update_elem(bpf_map__fd(map), &key, value, BPF_ANY);
	else
		bpf_map_delete_elem(bpf_map__fd(map), &key);
}

void probe_tell_executable(struct probe *probe, uint64_t id, const struct known_executable *known)
{
	set_or_delete(probe->bpf->maps.executables, id, known);
}

void probe_tell_membership(struct probe *probe, uint64_t cgroups_id, enum membership membership)
{
	set_or_delete(probe->bpf->maps.memberships, cgroups_id,
		      membership == MEMBERSHIP_UNKNOWN ? NULL : &(__u32){ membership });
}

void probe_read_exec_pieces(struct probe *probe,
			    void (*take)(void *context, const struct exec_piece *piece),
			    void *context)
{
	probe->exec_taker = (struct exec_taker){ take, context };
	ring_buffer__consume(probe->exec_pieces);
}

void probe_drain_old_programs(struct probe *probe,
			      void (*take)(void *context, const struct program_key *key,
					   const struct program_samples *samples),
			      void *context)
{
	int fd = bpf_map__fd(probe->bpf->maps.programs);
	VEC(struct program_key) old_keys = { 0 };
	struct program_samples samples;
	struct program_key key;

	for (int error = bpf_map_get_next_key(fd, NULL, &key); !error;
	     error = bpf_map_get_next_key(fd, &key, &key)) {
		if (key.epoch_parity != probe->shared.control->epoch % 2)
			vec_push(&old_keys, key);
	}
	vec_for_each(old_key, &old_keys) {
		if (!bpf_map_lookup_and_delete_elem(fd, old_key, &samples))
			take(context, old_key, &samples);
	}
	free(old_keys.items);
}
