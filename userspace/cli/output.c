#include "cli/output.h"

#include "util/alloc.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool explain(const struct output *output, struct failure *failure)
{
	const char *fix = errno == ENOENT		       ? "Create its folder, or"
			  : errno == ENOSPC || errno == EDQUOT ? "Free some space, or"
			  : errno == EISDIR		       ? "Name a file in it, or"
			  : errno == EEXIST		       ? "Move that file away, or"
							       : "Fix that, or";

	if (errno == EFBIG)
		return fail(
			failure,
			"can't write %s: %s. Raise pitviper's limit on file size (RLIMIT_FSIZE, "
			"ulimit -f), or send it to a pipe with -o -.",
			output->given_path, strerror(errno));
	return fail(failure, "can't write %s: %s. %s choose another path%s.", output->given_path,
		    strerror(errno), fix, output->must_be_new ? "" : " with -o");
}

void output_discard(struct output *output)
{
	if (output->file && output->file != stdout && output->file != stderr)
		fclose(output->file);
	if (output->temporary_path)
		unlink(output->temporary_path);
	free(output->temporary_path);
	free(output->path);
	*output = (struct output){ 0 };
}

static bool is_stream(const char *path)
{
	struct stat status;

	return !stat(path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

/* Whoever can plant a link in a shared folder must not choose what root writes over. */
static bool resolve(struct output *output, struct failure *failure)
{
	const char *path = output->given_path;
	struct stat link;

	output->follows_link = !lstat(path, &link) && S_ISLNK(link.st_mode);
	if (output->follows_link && link.st_uid != geteuid() && link.st_uid != 0)
		return fail(failure,
			    "won't write %s: it is a symbolic link that another user made. Give -o "
			    "the real path.",
			    path);
	output->path = output->follows_link ? realpath(path, NULL) : NULL;
	if (output->follows_link && !output->path && !is_stream(path))
		return fail(
			failure,
			"can't write %s: it is a symbolic link to nothing. Give -o the real path.",
			path);
	if (!output->path)
		output->path = alloc_string(path);
	return true;
}

static FILE *open_stream(const struct output *output)
{
	int fd = open(output->path, O_WRONLY | O_CLOEXEC | (output->follows_link ? 0 : O_NOFOLLOW));

	return fd < 0 ? NULL : fdopen(fd, "w");
}

/* As /dev/stdout does. To replace the file behind it would lose what was written there before. */
static bool leads_to(const char *path, int fd)
{
	struct stat link, named, opened;

	return !lstat(path, &link) && S_ISLNK(link.st_mode) && !stat(path, &named) &&
	       !fstat(fd, &opened) && named.st_dev == opened.st_dev &&
	       named.st_ino == opened.st_ino;
}

static mode_t permitted_mode(struct output_rules rules, gid_t gid)
{
	return rules.replaceable == REPLACE_EXPORT ? output_origin_mode(rules.origin, gid)
						   : S_IRUSR | S_IWUSR;
}

static bool is_empty_file(const struct stat *status)
{
	return S_ISREG(status->st_mode) && !status->st_size;
}

/* The shell made the file by the umask alone. One that has content is somebody's log. */
static void narrow_redirection(int fd, struct output_rules rules)
{
	struct stat status;

	if (!fstat(fd, &status) && is_empty_file(&status))
		fchmod(fd, status.st_mode & (S_IRWXU | permitted_mode(rules, status.st_gid)));
}

/* Some file systems have no owners or modes. The data matters more. */
static bool give_to_invoker(int fd)
{
	struct invoker invoker = invoker_find();

	return !invoker.via_sudo || !fchown(fd, invoker.uid, invoker.gid) || errno == EPERM;
}

/* Of a new file, which has mode 0600. It gets no more open than the one that it replaces. */
static bool set_access(const struct output *output, int fd)
{
	struct stat status, old;

	if (!give_to_invoker(fd) || fstat(fd, &status))
		return false;

	mode_t mode = permitted_mode(output->rules, status.st_gid);

	/* A capture may be written from a thread, which must not touch the process's umask. */
	if (!(mode & ~S_IRWXU))
		return true;

	mode_t mask = umask(0);

	umask(mask);
	mode &= ~mask;
	if (!stat(output->path, &old))
		mode &= old.st_mode | S_IRWXU;
	return !(mode & ~S_IRWXU) || !fchmod(fd, mode) || errno == EPERM;
}

int output_create_scratch(const char *suffix, char **out_path)
{
	const char *folder = getenv("TMPDIR");

	*out_path =
		alloc_format("%s/pitviper-XXXXXX%s", folder && *folder ? folder : "/tmp", suffix);

	int fd = mkostemps(*out_path, (int)strlen(suffix), O_APPEND | O_CLOEXEC);

	if (fd >= 0)
		give_to_invoker(fd);
	return fd;
}

static bool is_directory(const char *path)
{
	struct stat status;

	return text_ends_with(path, "/") || (!stat(path, &status) && S_ISDIR(status.st_mode));
}

static FILE *open_temporary(struct output *output)
{
	if (is_directory(output->path)) {
		errno = EISDIR;
		return NULL;
	}
	if (access(output->path, W_OK) && errno != ENOENT)
		return NULL;

	const char *name = text_base_name(output->path);
	char *temporary =
		alloc_format("%.*s.pitviper-XXXXXX", (int)(name - output->path), output->path);
	int fd = mkostemp(temporary, O_CLOEXEC);

	if (fd < 0) {
		free(temporary);
		return NULL;
	}
	output->temporary_path = temporary;

	FILE *file = set_access(output, fd) ? fdopen(fd, "w") : NULL;

	if (!file)
		close(fd);
	return file;
}

static bool check_rules(const struct output *output, struct failure *failure)
{
	const struct output_origin *origin = output->rules.origin;

	return (!origin || output_origin_check_spared(origin, output->given_path, failure)) &&
	       output_guard_check(output->path, output->given_path, output->rules.replaceable,
				  failure);
}

static bool open_path(struct output *output, struct failure *failure)
{
	struct stat status;

	if (!resolve(output, failure))
		return false;
	if (!stat(output->path, &status) && S_ISBLK(status.st_mode))
		return fail(failure, "won't write %s: it is a disk. Give -o a file.",
			    output->given_path);
	if (leads_to(output->given_path, STDOUT_FILENO))
		output->file = stdout;
	else if (leads_to(output->given_path, STDERR_FILENO))
		output->file = stderr;
	else if (is_stream(output->path))
		output->file = open_stream(output);
	else if (is_directory(output->path) || check_rules(output, failure))
		output->file = open_temporary(output);
	else
		return false;
	return output->file || explain(output, failure);
}

bool output_open(struct output *output, const char *path, struct output_rules rules,
		 struct failure *failure)
{
	*output = (struct output){ .given_path = path, .rules = rules };
	if (!strcmp(path, "-")) {
		output->given_path = "standard output";
		output->file = stdout;
	} else if (!open_path(output, failure)) {
		output_discard(output);
		return false;
	}
	if (!output->temporary_path)
		narrow_redirection(fileno(output->file), rules);
	return true;
}

bool output_open_new(struct output *output, const char *path, struct failure *failure)
{
	*output = (struct output){ .path = alloc_string(path),
				   .given_path = path,
				   .must_be_new = true };
	output->file = open_temporary(output);
	if (!output->file) {
		explain(output, failure);
		output_discard(output);
	}
	return output->file;
}

static bool move_into_place(const struct output *output, const char *from, struct failure *failure)
{
	const char *to = output->path;

	/* Another file may have taken the name since the output was opened. */
	if (!output->must_be_new)
		return check_rules(output, failure) &&
		       (!rename(from, to) || explain(output, failure));
	/* NFS lacks the flag, but a link replaces nothing either. */
	if (!renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) ||
	    (errno == EINVAL && !link(from, to) && !unlink(from)))
		return true;
	/* Some FUSE file systems have neither. */
	if (errno != EEXIST && access(to, F_OK) && !rename(from, to))
		return true;
	return explain(output, failure);
}

bool output_commit(struct output *output, struct failure *failure)
{
	bool written = (!fflush(output->file) && !ferror(output->file) &&
			(!output->temporary_path || !fsync(fileno(output->file)))) ||
		       explain(output, failure);

	if (written && output->temporary_path) {
		written = move_into_place(output, output->temporary_path, failure);
		if (written) {
			free(output->temporary_path);
			output->temporary_path = NULL;
		}
	}
	output_discard(output);
	return written;
}

int output_commit_and_keep_open(struct output *output, struct failure *failure)
{
	int fd = fcntl(fileno(output->file), F_DUPFD_CLOEXEC, 0);

	if (fd < 0) {
		explain(output, failure);
		output_discard(output);
	} else if (!output_commit(output, failure)) {
		close(fd);
		return -1;
	}
	return fd;
}

bool output_commit_other_file(struct output *output, const char *path, int fd)
{
	struct failure unused;

	if (!output->temporary_path || fsync(fd) || !move_into_place(output, path, &unused))
		return false;
	output_discard(output);
	return true;
}

bool output_reserve(struct output *output, const char *path, char **out_real_path,
		    struct failure *failure)
{
	*out_real_path = NULL;
	if (!output_open(output, path, (struct output_rules){ REPLACE_CAPTURE }, failure))
		return false;
	/* A stream stays open: closing a pipe would end its reader's input. */
	if (!output->temporary_path)
		return true;

	/* One byte needs a block, which a full disk lacks. */
	bool has_room = write(fileno(output->file), "", 1) == 1 || explain(output, failure);

	*out_real_path = alloc_string(output->path);
	output_discard(output);
	return has_room;
}

bool output_prepare_stdout(const struct operands *inputs, struct failure *failure)
{
	struct stat status;

	/* A month of an agent's captures takes a while to look at. */
	if (fstat(STDOUT_FILENO, &status) || !S_ISREG(status.st_mode))
		return true;

	struct output_origin origin = output_origin_of(inputs);
	bool is_spared = output_origin_check_spared(&origin, "-", failure);

	if (is_spared)
		narrow_redirection(STDOUT_FILENO, (struct output_rules){ REPLACE_EXPORT, &origin });
	output_origin_free(&origin);
	return is_spared;
}
