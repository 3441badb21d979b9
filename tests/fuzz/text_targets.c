/* Short texts and records: from the command line, from the kernel and from other processes. */
#include "targets.h"

#include "agent/capture_name.h"
#include "agent/control_protocol.h"
#include "agent/listener.h"
#include "agent/push_endpoint.h"
#include "cli/options.h"
#include "cpython/code.h"
#include "profile/command_line.h"
#include "symbols/kernel_symbols.h"
#include "target/labels.h"
#include "target/pod_name.h"
#include "triggers/rules.h"
#include "util/duration.h"
#include "util/text.h"

#define HISTORY_NS (60 * NS_PER_S)

static bool try_moment(const char *text)
{
	struct moment moment, again;

	if (!moment_parse(text, &moment))
		return false;
	check(moment.offset_ns <= INT64_MAX);
	/* A zone can put the last day of the last year into the next. */
	if (moment.base == MOMENT_AFTER_EPOCH &&
	    !text_starts_with(moment_format(moment.offset_ns).text, "2262")) {
		check(moment_parse(moment_format(moment.offset_ns).text, &again));
		check(again.offset_ns == moment.offset_ns / NS_PER_MS * NS_PER_MS);
	}
	return true;
}

static bool try_triggers(const char *text)
{
	struct trigger_list list = { 0 };
	struct failure failure;
	char *copy = alloc_string(text);

	for (char *rest = copy; rest;)
		trigger_list_add(&list, strsep(&rest, ","), &failure);
	free(copy);

	size_t count = list.count;

	/* A rule's own spelling, which incidents show, is the same rule. */
	for (size_t i = 0; i < count; i++) {
		check(trigger_list_add(&list, list.items[i].text, &failure) && list.count == count);
		check(list.items[i].kind == INCIDENT_CRASH ||
		      trigger_list_limit_ns(&list, list.items[i].kind) >= 10 * NS_PER_MS);
	}
	return count;
}

static bool reads(option_reader *read, void *out, const char *text)
{
	struct failure failure;

	return read(&(struct option_spec){ .out = out, .min = 1, .max = 1000 }, text, &failure);
}

bool fuzz_option_values(const uint8_t *data, size_t size)
{
	char *text = fuzz_text_of(data, size);
	struct pid_list pids = { 0 };
	uint64_t time_ns, bytes;
	uint32_t number;
	const char *id;
	bool is_time = reads(read_duration, &time_ns, text);
	bool is_size = reads(read_size, &bytes, text);
	bool is_number = reads(read_number, &number, text);
	bool is_accepted = is_time || is_size || is_number;

	check(!is_time || (time_ns && time_ns <= INT64_MAX && *duration_format(time_ns).text));
	check(!is_size || (bytes >= 1024 && bytes <= INT64_MAX));
	check(!is_number || (number >= 1 && number <= 1000));
	is_accepted |= reads(read_pids, &pids, text);
	vec_for_each(pid, &pids.pids)
		check(*pid > 0);
	is_accepted |= reads(read_container, &id, text);
	is_accepted |= listener_check_address(text);
	is_accepted |= try_moment(text);
	is_accepted |= try_triggers(text);
	free(pids.pids.items);
	free(text);
	return is_accepted;
}

static bool try_cgroups(const char *text)
{
	struct cgroups cgroups = cgroups_parse(alloc_string(text));
	char *id = cgroups_container_id(&cgroups);
	bool is_accepted = cgroups_main_path(&cgroups);

	check(!id || (strlen(id) == CONTAINER_ID_DIGITS && cgroups_are_in_container(&cgroups, id)));
	cgroup_tree_has(&(struct cgroup_tree){ "/system.slice", "rw,cpu" }, &cgroups);
	free(id);
	free(cgroups_pod_uid(&cgroups));
	free(cgroups_systemd_service(&cgroups));
	cgroups_free(&cgroups);
	return is_accepted;
}

static bool try_kernel_symbols(const char *path)
{
	struct symbol_table table = { 0 };
	bool is_accepted = kernel_symbols_read(&table, path);

	vec_for_each(symbol, &table.symbols)
		check(symbol_table_find(&table, symbol->addr, symbol->addr) == symbol);
	symbol_table_free(&table);
	return is_accepted;
}

static void try_masking(const uint8_t *data, size_t size)
{
	char *once = command_line_mask(data, size), *twice = command_line_mask(once, strlen(once));

	check_utf8(once);
	check(!strcmp(once, twice));
	free(once);
	free(twice);
}

/* As /proc/PID/cgroup, as /proc/kallsyms, as a command line and as a pod's name. */
bool fuzz_process_text(const uint8_t *data, size_t size)
{
	char *text = fuzz_text_of(data, size);
	char *of_command = labels_service_of_command(text), *of_pod = pod_name_of_owner(text);
	bool is_accepted = of_command;

	check(text_starts_with(text, of_pod) && (*of_pod || !*text));
	try_masking(data, size);
	is_accepted |= try_cgroups(text);
	is_accepted |= try_kernel_symbols(fuzz_file_of(data, size)->path);
	free(of_command);
	free(of_pod);
	free(text);
	return is_accepted;
}

static bool try_control_request(const uint8_t *data, size_t size)
{
	struct control_request message;
	struct granted_request granted;
	struct failure failure;

	if (size != sizeof(message))
		return false;
	memcpy(&message, data, size);
	if (!request_grant(message.request, HISTORY_NS, &granted, &failure))
		return false;
	check(granted.next_ns <= HISTORY_NS && granted.last_ns <= HISTORY_NS - granted.next_ns);
	return true;
}

/* This only reads the options: nothing is sent. */
static bool try_endpoint(const char *url, const char *auth_path)
{
	struct push_endpoint endpoint = { 0 };
	struct failure failure;
	bool is_accepted =
		push_endpoint_read(&endpoint, &(struct push_options){ url, auth_path }, &failure);

	if (is_accepted) {
		check(!strchr(endpoint.url, '@') && text_starts_with(endpoint.url, endpoint.name));
		check(!endpoint.authorization || !strpbrk(endpoint.authorization, "\r\n"));
		check(!endpoint.authorization ||
		      push_endpoint_finds_secret(&endpoint, endpoint.authorization));
	}
	push_endpoint_free(&endpoint);
	return is_accepted;
}

/* As a request on the control socket, a name in the folder, the URL of --push, and its secret. */
bool fuzz_agent_input(const uint8_t *data, size_t size)
{
	char *text = fuzz_text_of(data, size);
	struct capture_id id;
	bool is_accepted = try_control_request(data, size);

	is_accepted |= capture_name_parse(text, &id);
	is_accepted |= try_endpoint(text, NULL);
	is_accepted |= try_endpoint("http://127.0.0.1:1", fuzz_file_of(data, size)->path);
	free(text);
	return is_accepted;
}

/* A function's names and line table, as BPF sends them, or as a traced process writes them. */
bool fuzz_code_record(const uint8_t *data, size_t size)
{
	static const int64_t far_offsets[] = { 1000, INT32_MAX, INT64_MAX };
	struct py_code code = { 0 };

	if (size < offsetof(struct code_record, data) ||
	    !py_code_decode(&code, (const struct code_record *)data, size))
		return false;
	check_utf8(code.name);
	check_utf8(code.file);
	for (int64_t offset = -2; offset < 64; offset += 2)
		check(line_table_lookup(&code.lines, offset) >= NO_LINE);
	for (size_t i = 0; i < ARRAY_LEN(far_offsets); i++)
		check(line_table_lookup(&code.lines, far_offsets[i]) >= NO_LINE);
	py_code_free(&code);
	return true;
}
