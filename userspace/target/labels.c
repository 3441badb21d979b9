#include "target/labels.h"

#include "target/pod_name.h"
#include "target/proc.h"
#include "util/text.h"
#include "util/text_file.h"

#include <curl/curl.h>
#include <dirent.h>

#define LABEL_MAX_BYTES 1024
/* The kubelet names each folder there NAMESPACE_POD_UID. */
#define POD_LOGS_PATH "/var/log/pods"
#define NAMESPACE_PATH "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
#define WORKER_CODE "from multiprocessing."
#define OWNER_MAX_DEPTH 4

static void set_part(struct labels *labels, enum found_label label, const char *text, size_t size)
{
	if (!labels->values[label] && size)
		labels->values[label] = text_from_bytes(text, min_u64(size, LABEL_MAX_BYTES));
}

/* The first value that a label is given stays. */
static void set(struct labels *labels, enum found_label label, const char *text)
{
	set_part(labels, label, text, text ? strlen(text) : 0);
}

static void set_and_free(struct labels *labels, enum found_label label, char *text)
{
	set(labels, label, text);
	free(text);
}

static void read_pod_from_kubelet(struct labels *labels)
{
	DIR *folder = opendir(POD_LOGS_PATH);

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		const char *pod = strchr(entry->d_name, '_'), *uid = strrchr(entry->d_name, '_');

		if (pod == uid || strcmp(uid + 1, labels->values[FOUND_POD_UID]) != 0)
			continue;
		set_part(labels, FOUND_NAMESPACE, entry->d_name, pod - entry->d_name);
		set_part(labels, FOUND_POD, pod + 1, uid - pod - 1);
		break;
	}
	if (folder)
		closedir(folder);
}

static void read_pod_from_process(struct labels *labels, pid_t pid, struct proc_words environment)
{
	set(labels, FOUND_POD, proc_find_variable(environment, "POD_NAME"));
	set(labels, FOUND_NAMESPACE, proc_find_variable(environment, "POD_NAMESPACE"));
	if (!labels->values[FOUND_POD_UID] &&
	    !proc_find_variable(environment, "KUBERNETES_SERVICE_HOST"))
		return;
	set(labels, FOUND_POD, proc_find_variable(environment, "HOSTNAME"));
	if (labels->values[FOUND_NAMESPACE])
		return;

	char *text = proc_read_in_root(pid, NAMESPACE_PATH, LABEL_MAX_BYTES);

	set_part(labels, FOUND_NAMESPACE, text, text ? strcspn(text, "\r\n") : 0);
	free(text);
}

/* A list such as a=1, service.name=my%20shop. */
static void read_service_from_attributes(struct labels *labels, const char *attributes)
{
	char *list = alloc_string(attributes ?: ""), *rest = list;

	for (char *value; (value = strsep(&rest, ","));) {
		if (strcmp(text_file_trim(strsep(&value, "=")), "service.name") != 0 || !value)
			continue;

		int size = 0;
		char *decoded = curl_easy_unescape(NULL, text_file_trim(value), 0, &size);

		set_part(labels, FOUND_SERVICE, decoded, size);
		curl_free(decoded);
	}
	free(list);
}

static char *service_of_word(const char *word)
{
	char *copy = alloc_format("%.*s", (int)strcspn(word, " "), word);
	/* A title may be in brackets, as Celery's is. */
	const char *name = text_base_name(copy + (*copy == '['));
	size_t size = strlen(name) -
		      (text_ends_with(name, ".py") ? strlen(".py") : text_ends_with(name, ":"));
	char *service = size ? alloc_format("%.*s", (int)size, name) : NULL;

	free(copy);
	return service;
}

static const char *next_word(const char *word)
{
	word += strcspn(word, " ");
	return word + strspn(word, " ");
}

/* Returns the script or the module among the interpreter's arguments, or NULL. */
static const char *find_main_word(const char *word)
{
	while (*word == '-') {
		/* These options take a value, and may follow plain ones in one word. */
		const char *option = word + strcspn(word, word[1] == '-' ? " " : " cmWX");
		bool has_value = *option && *option != ' ';

		if (*option == 'c' || strcspn(word, " ") == 1)
			return NULL;
		if (has_value)
			word = option[1] == ' ' ? next_word(option) : option + 1;
		if (*option == 'm')
			return word;
		word = next_word(word);
	}
	return word;
}

bool labels_command_runs_python(const char *command)
{
	char *program = command ? service_of_word(command) : NULL;
	bool is_python = program && text_starts_with(program, "python");

	free(program);
	return is_python;
}

char *labels_service_of_command(const char *command)
{
	char *program = command ? service_of_word(command) : NULL;
	const char *word =
		labels_command_runs_python(command) ? find_main_word(next_word(command)) : NULL;
	char *service = word ? service_of_word(word) : NULL;

	if (service)
		free(program);
	return service ?: program;
}

/* multiprocessing starts its workers with -c, some of them through a server. */
static char *service_of_owner(pid_t pid, const char *own_command)
{
	char *command = own_command ? alloc_string(own_command) : NULL;
	struct proc_status status;

	for (int depth = 0; depth < OWNER_MAX_DEPTH && command && strstr(command, WORKER_CODE) &&
			    proc_read_status(pid, &status) && status.parent_pid;
	     depth++) {
		free(command);
		pid = status.parent_pid;
		command = proc_command_line(pid);
	}

	char *service = labels_service_of_command(command ?: own_command);

	free(command);
	return service;
}

static void read_labels(struct labels *labels, pid_t pid, const struct cgroups *cgroups,
			const char *command, struct proc_words environment, bool is_one_process)
{
	labels_free(labels);
	set(labels, FOUND_CGROUP, cgroups_main_path(cgroups));
	set_and_free(labels, FOUND_CONTAINER, cgroups_container_id(cgroups));
	set_and_free(labels, FOUND_POD_UID, cgroups_pod_uid(cgroups));
	if (labels->values[FOUND_POD_UID])
		read_pod_from_kubelet(labels);
	read_pod_from_process(labels, pid, environment);
	if (is_one_process) {
		set(labels, FOUND_SERVICE, proc_find_variable(environment, "OTEL_SERVICE_NAME"));
		read_service_from_attributes(
			labels, proc_find_variable(environment, "OTEL_RESOURCE_ATTRIBUTES"));
	}
	set_and_free(labels, FOUND_SERVICE, pod_name_of_owner(labels->values[FOUND_POD]));
	set_and_free(labels, FOUND_SERVICE, cgroups_systemd_service(cgroups));
	set_and_free(labels, FOUND_SERVICE, service_of_owner(pid, command));
}

void labels_find(struct labels *labels, pid_t pid, const struct cgroups *cgroups,
		 const char *command, struct proc_words environment)
{
	read_labels(labels, pid, cgroups, command, environment, true);
}

void labels_read(struct labels *labels, pid_t pid, const struct cgroups *cgroups,
		 const char *command)
{
	struct proc_words environment = proc_read_environment(pid);

	labels_find(labels, pid, cgroups, command, environment);
	free(environment.bytes);
}

void labels_read_of_program(struct labels *labels, pid_t pid, const struct cgroups *cgroups,
			    const char *name)
{
	struct proc_words environment = proc_read_environment(pid);

	read_labels(labels, pid, cgroups, name, environment, false);
	free(environment.bytes);
}

void labels_copy(struct labels *labels, const struct labels *from)
{
	for (int label = 0; label < FOUND_LABEL_CNT; label++)
		labels->values[label] =
			from->values[label] ? alloc_string(from->values[label]) : NULL;
}

void labels_free(struct labels *labels)
{
	for (int label = 0; label < FOUND_LABEL_CNT; label++)
		free(labels->values[label]);
	*labels = (struct labels){ 0 };
}

void labels_add_to_profile(const struct labels *labels, struct profile *profile, uint32_t process)
{
	static const char *const names[FOUND_LABEL_CNT] = {
		[FOUND_CGROUP] = LABEL_CGROUP,
		[FOUND_CONTAINER] = LABEL_CONTAINER,
		[FOUND_POD] = LABEL_POD,
		[FOUND_POD_UID] = LABEL_POD_UID,
		[FOUND_NAMESPACE] = LABEL_NAMESPACE,
		[FOUND_SERVICE] = LABEL_SERVICE,
	};

	for (int label = 0; label < FOUND_LABEL_CNT; label++) {
		if (labels->values[label])
			profile_set_label(profile, process, names[label], labels->values[label]);
	}
}
