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

	return fail(failure, "can't write %s: %s. %s choose another path%s.", output->given_path,
		    strerror(errno), fix, output->must_be_new ? "" : " with -o");
}

void output_discard(struct output *output)
{
	if (output->file && output->file != stdout)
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

static bool set_access(int fd, bool is_private)
{
	struct invoker invoker = invoker_find();
	mode_t mask = umask(0);

	umask(mask);
	/* Some file systems have no owners or modes. The data matters more. */
	if (is_private)
		return !invoker.via_sudo || !fchown(fd, invoker.uid, invoker.gid) || errno == EPERM;
	return !fchmod(fd, 0666 & ~mask) || errno == EPERM;
}

int output_create_scratch(const char *suffix, char **out_path)
{
	const char *folder = getenv("TMPDIR");

	*out_path =
		alloc_format("%s/pitviper-XXXXXX%s", folder && *folder ? folder : "/tmp", suffix);

	int fd = mkostemps(*out_path, (int)strlen(suffix), O_APPEND | O_CLOEXEC);

	if (fd >= 0)
		set_access(fd, true);
	return fd;
}

static FILE *open_temporary(struct output *output, bool is_private)
{
	struct stat status;

	if (text_ends_with(output->path, "/") ||
	    (!stat(output->path, &status) && S_ISDIR(status.st_mode))) {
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

	FILE *file = set_access(fd, is_private) ? fdopen(fd, "w") : NULL;

	if (!file)
		close(fd);
	return file;
}

bool output_open(struct output *output, const char *path, bool is_private, struct failure *failure)
{
	*output = (struct output){ .given_path = path };
	if (!strcmp(path, "-")) {
		output->given_path = "standard output";
		output->file = stdout;
	} else if (!resolve(output, failure)) {
		return false;
	} else {
		output->file = is_stream(output->path) ? open_stream(output)
						       : open_temporary(output, is_private);
	}
	if (output->file)
		return true;
	explain(output, failure);
	output_discard(output);
	return false;
}

bool output_open_new(struct output *output, const char *path, struct failure *failure)
{
	*output = (struct output){ .path = alloc_string(path),
				   .given_path = path,
				   .must_be_new = true };
	output->file = open_temporary(output, true);
	if (!output->file) {
		explain(output, failure);
		output_discard(output);
	}
	return output->file;
}

static bool move_into_place(const struct output *output)
{
	const char *from = output->temporary_path, *to = output->path;

	if (!output->must_be_new)
		return !rename(from, to);
	/* NFS lacks the flag, but a link replaces nothing either. */
	return !renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) ||
	       (errno == EINVAL && !link(from, to) && !unlink(from));
}

bool output_commit(struct output *output, struct failure *failure)
{
	bool written = !fflush(output->file) && !ferror(output->file);

	if (written && output->temporary_path) {
		written = !fsync(fileno(output->file)) && move_into_place(output);
		if (written) {
			free(output->temporary_path);
			output->temporary_path = NULL;
		}
	}
	if (!written)
		explain(output, failure);
	output_discard(output);
	return written;
}

bool output_reserve(struct output *output, const char *path, struct failure *failure)
{
	if (!output_open(output, path, true, failure))
		return false;
	/* A stream stays open: closing a pipe would end its reader's input. */
	if (!output->temporary_path)
		return true;

	/* One byte needs a block, which a full disk lacks. */
	bool has_room = write(fileno(output->file), "", 1) == 1 || explain(output, failure);

	output_discard(output);
	return has_room;
}
