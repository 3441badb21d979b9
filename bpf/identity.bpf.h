/* What the recorder has learnt of programs and cgroups, and the ids that it is kept under. */
#pragma once

#include "task.bpf.h"

/* Only the recorder writes to these two. A program that is missing has not been settled yet. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, KNOWN_EXECUTABLES_MAX);
	__type(key, __u64);
	__type(value, struct known_executable);
} executables __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, KNOWN_CGROUPS_MAX);
	__type(key, __u64);
	__type(value, __u32); /* an enum membership */
} memberships __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 * 1024);
} exec_pieces __weak SEC(".maps");

/* These two are described in identity.bpf.c. */
__u64 read_cgroups_id(__u64 set_addr);
int describe_exec(__u64 image_id);

static __always_inline const struct known_executable *known_executable(__u64 id)
{
	return bpf_map_lookup_elem(&executables, &id);
}

static __always_inline bool is_known_python(const struct known_executable *known)
{
	return known && known->place.header_digest;
}

static __always_inline enum membership membership_of(__u64 cgroups_id)
{
	const __u32 *known = bpf_map_lookup_elem(&memberships, &cgroups_id);

	return known ? *known : MEMBERSHIP_UNKNOWN;
}

/* A file that is written over, or that takes a deleted one's number, nearly always gets a new id.
 */
static __always_inline __u64 executable_id_of(const struct task_struct *task)
{
	const struct inode *inode = BPF_CORE_READ(task, mm, exe_file, f_inode);
	__u64 id = hash_pair(BPF_CORE_READ(inode, i_sb, s_dev), BPF_CORE_READ(inode, i_ino));

	return hash_step(hash_step(id, BPF_CORE_READ(inode, i_generation)),
			 BPF_CORE_READ(inode, i_size));
}

static __always_inline __u64 cgroups_id_of(const struct task_struct *task)
{
	return bpf_core_field_exists(task->cgroups)
		       ? read_cgroups_id((__u64)BPF_CORE_READ(task, group_leader, cgroups))
		       : 0;
}

/* It changes when a process moves, and is much quicker to read than the id. */
static __always_inline __u64 cgroups_stamp_of(const struct task_struct *task)
{
	if (!bpf_core_field_exists(task->cgroups))
		return 0;

	const struct css_set *cgroups = task->group_leader->cgroups;

	return hash_pair(cgroups->dfl_cgrp->kn->id,
			 (__u64)BPF_CORE_READ(task, group_leader, cgroups));
}

static __always_inline void note_cgroups(const struct task_struct *task,
					 struct process_slot *process)
{
	process->cgroups_stamp = cgroups_stamp_of(task);
	process->cgroups_id = cgroups_id_of(task);
}

static __always_inline bool is_watched(const struct task_struct *task)
{
	if (!control.pid_namespace_addr || !task->tgid || !task->thread_pid ||
	    task->thread_pid->level < control.pid_level)
		return false;

	const struct upid *number = visible_number(task);

	return (__u64)BPF_CORE_READ(number, ns) == control.pid_namespace_addr;
}

/*
 * A new program or cgroup can be learnt only while a process has it, so the recorder has to come at
 * once. It allows that for only so many programs a second, since a build may run thousands.
 */
static __always_inline bool needs_learning(const struct known_executable *known,
					   enum membership membership)
{
	if (known)
		return is_known_python(known) && membership == MEMBERSHIP_UNKNOWN;
	if (membership == MEMBERSHIP_OUTSIDE || read_once(control.learning_allowance) <= 0)
		return false;
	__sync_fetch_and_add(&control.learning_allowance, -1);
	return true;
}
