/* Tells what a descriptor leads to: a socket's other end, or a file. */
#include "task.bpf.h"

#include <bpf/bpf_endian.h>

#define FAMILY_UNIX 1
#define FAMILY_IPV4 2
#define FAMILY_IPV6 10
#define FILE_TYPE_MASK 0170000
#define FILE_TYPE_SOCKET 0140000
#define UNIX_PATH_MAX_BYTES 108
#define PATH_MAX_STEPS 64

struct path_walk {
	struct peer *peer;
	const struct dentry *entry;
	const struct mount *mount;
	const struct dentry *root_entry;
	const struct vfsmount *root_mount;
};

/* bpf_d_path() is not allowed in the scheduler. */
static long take_name_step(__u32 index, void *context)
{
	struct path_walk *path = context;
	struct peer *peer = path->peer;
	const struct dentry *entry = path->entry;
	const struct mount *mount = path->mount;
	const void *mounted = (const void *)mount + bpf_core_field_offset(struct mount, mnt);

	if (entry == path->root_entry && mounted == path->root_mount) {
		peer->is_cut = false;
		return REPEAT_STOP;
	}
	if (entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		path->entry = BPF_CORE_READ(mount, mnt_mountpoint);
		path->mount = BPF_CORE_READ(mount, mnt_parent);
		return path->mount == mount ? REPEAT_STOP : REPEAT_CONTINUE;
	}
	path->entry = BPF_CORE_READ(entry, d_parent);
	/* A pipe, or something else that is in no folder. */
	if (path->entry == entry)
		peer->kind = PEER_NONE;
	if (path->entry == entry || peer->size >= PEER_MAX_BYTES)
		return REPEAT_STOP;

	long size =
		bpf_probe_read_kernel_str(peer->bytes + bounded(peer->size, PEER_MAX_BYTES),
					  PEER_NAME_MAX_BYTES, BPF_CORE_READ(entry, d_name.name));

	if (size <= 0)
		return REPEAT_STOP;
	peer->size += size;
	return REPEAT_CONTINUE;
}

static __always_inline void describe_file(const struct task_struct *task, const struct file *file,
					  struct peer *out)
{
	struct path_walk path = {
		out,
		BPF_CORE_READ(file, f_path.dentry),
		(const void *)BPF_CORE_READ(file, f_path.mnt) -
			bpf_core_field_offset(struct mount, mnt),
		BPF_CORE_READ(task, fs, root.dentry),
		BPF_CORE_READ(task, fs, root.mnt),
	};

	out->kind = PEER_FILE;
	out->is_cut = true;
	repeat(PATH_MAX_STEPS, take_name_step, &path);
}

/* A connection that was accepted has the address that was listened on. */
static __always_inline void describe_unix_socket(const struct unix_sock *socket, struct peer *out)
{
	if (!bpf_core_type_exists(struct unix_sock))
		return;

	const struct unix_sock *other = (const void *)BPF_CORE_READ(socket, peer);
	const struct unix_address *address = BPF_CORE_READ(other, addr);

	out->is_inbound = !address;
	if (!address)
		address = BPF_CORE_READ(socket, addr);

	__u64 size = bounded(excess_u64((__u32)BPF_CORE_READ(address, len), sizeof(__u16)),
			     UNIX_PATH_MAX_BYTES);

	if (size &&
	    !bpf_probe_read_kernel(out->bytes, size,
				   (const void *)address + sizeof(__u16) +
					   bpf_core_field_offset(struct unix_address, name))) {
		out->kind = PEER_UNIX;
		out->size = size;
	}
}

static __always_inline void describe_socket(const struct sock *socket, struct peer *out)
{
	__u16 family = BPF_CORE_READ(socket, __sk_common.skc_family);

	if (family == FAMILY_UNIX)
		describe_unix_socket((const void *)socket, out);
	if (family != FAMILY_IPV4 && family != FAMILY_IPV6)
		return;
	/* It inherits that from the listener. Each client's own address would make a row. */
	out->is_inbound = BPF_CORE_READ(socket, sk_max_ack_backlog) != 0;
	out->port = out->is_inbound ? BPF_CORE_READ(socket, __sk_common.skc_num)
				    : bpf_ntohs(BPF_CORE_READ(socket, __sk_common.skc_dport));
	if (!out->port)
		return;
	out->kind = family == FAMILY_IPV4 ? PEER_IPV4 : PEER_IPV6;
	if (out->is_inbound)
		return;
	if (family == FAMILY_IPV4) {
		out->size = sizeof(__u32);
		bpf_core_read(out->bytes, sizeof(__u32), &socket->__sk_common.skc_daddr);
	} else if (bpf_core_field_exists(socket->__sk_common.skc_v6_daddr)) {
		out->size = sizeof(struct in6_addr);
		bpf_core_read(out->bytes, sizeof(struct in6_addr),
			      &socket->__sk_common.skc_v6_daddr);
	}
}

__noinline int describe_descriptor(__u64 task_addr, __u32 fd, struct peer *out)
{
	const struct task_struct *task = (const void *)task_addr;
	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	const struct file *file = NULL;

	if (!out)
		return 0;
	__builtin_memset(out, 0, __builtin_offsetof(struct peer, bytes));
	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	if (!file)
		return 0;
	if ((BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK) == FILE_TYPE_SOCKET) {
		const struct socket *socket = BPF_CORE_READ(file, private_data);

		describe_socket(BPF_CORE_READ(socket, sk), out);
	} else {
		describe_file(task, file, out);
	}
	__builtin_memset(out->bytes + bounded(out->size, PEER_MAX_BYTES + PEER_NAME_MAX_BYTES), 0,
			 sizeof(__u64));
	return 0;
}

/* Of the system call that the current thread is in. */
__noinline int find_current_peer(struct peer *out)
{
	struct blocking_call call;

	arch_blocking_call(bpf_get_current_task_btf(), &call);

	__s32 fd = waited_descriptor(NULL, &call);

	return fd < 0 ? 0 : describe_descriptor(bpf_get_current_task(), fd, out);
}

/* The recorder runs this on one blocked thread. */
SEC("iter/task")
int describe_peer(struct bpf_iter__task *context)
{
	__u64 task_addr = 0;
	const struct task_struct *task = context->task;

	/* A global function takes a number, and no pointer to the kernel's memory. */
	if (task && !bpf_probe_read_kernel(&task_addr, sizeof(task_addr), &task))
		describe_descriptor(task_addr, control.described_fd, &control.described_peer);
	return 0;
}
