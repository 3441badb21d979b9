#include "cli/output_origin.h"

#include "cli/input_directory.h"

#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define OWNER_ONLY (S_IRUSR | S_IWUSR)

static mode_t shared_mode(const char *path, const struct stat *status)
{
	/* With an ACL, the group's bits are a mask, and don't say who may read. */
	if (getxattr(path, "system.posix_acl_access", NULL, 0) > 0)
		return 0;
	if (S_ISDIR(status->st_mode))
		return (status->st_mode & S_IXGRP ? S_IRWXG : 0) |
		       (status->st_mode & S_IXOTH ? S_IRWXO : 0);
	/* Nothing tells how private the data in a pipe was. */
	return S_ISREG(status->st_mode) ? status->st_mode & (S_IRWXG | S_IRWXO) : 0;
}

/* Returns whether it is a directory. One that is missing fails later, when it is read. */
static bool add_file(struct output_origin *origin, const char *path)
{
	bool is_standard = !strcmp(path, "-");
	struct stat status;

	if (is_standard ? fstat(STDIN_FILENO, &status) : stat(path, &status))
		return false;
	vec_push(&origin->files,
		 (struct origin_file){
			 status.st_dev, status.st_ino, status.st_gid,
			 OWNER_ONLY | shared_mode(is_standard ? "/dev/stdin" : path, &status) });
	return S_ISDIR(status.st_mode);
}

static void add_captures(struct output_origin *origin, const char *directory)
{
	struct listing listing;
	struct failure unused;

	input_directory_list(directory, false, &listing, &unused);
	vec_for_each(capture, &listing.captures) {
		add_file(origin, capture->path);
		free(capture->path);
	}
	free(listing.captures.items);
	vec_for_each(incident, &listing.incidents)
		free(incident->path);
	free(listing.incidents.items);
}

struct output_origin output_origin_of(const struct operands *inputs)
{
	struct output_origin origin = { 0 };

	for (int i = 0; i < inputs->count; i++) {
		if (add_file(&origin, inputs->words[i]))
			add_captures(&origin, inputs->words[i]);
	}
	return origin;
}

void output_origin_free(struct output_origin *origin)
{
	free(origin->files.items);
}

bool output_origin_check_spared(const struct output_origin *origin, const char *path,
				struct failure *failure)
{
	bool is_standard = !strcmp(path, "-");
	struct stat status;

	/* A terminal or a socket may well be both input and output. */
	if ((is_standard ? fstat(STDOUT_FILENO, &status) : stat(path, &status)) ||
	    !S_ISREG(status.st_mode))
		return true;
	vec_for_each(file, &origin->files) {
		if (file->device != status.st_dev || file->inode != status.st_ino)
			continue;
		if (is_standard)
			return fail(failure, "standard output goes to the input itself. Redirect "
					     "it to another file.");
		return fail(failure, "-o %s would replace the input itself. Choose another name.",
			    path);
	}
	return true;
}

mode_t output_origin_mode(const struct output_origin *origin, gid_t gid)
{
	mode_t mode = DEFFILEMODE;

	vec_for_each(file, &origin->files) {
		mode_t for_all = file->mode & file->mode >> 3 & S_IRWXO;

		/* The members of another group may or may not be in the input's. */
		mode &= file->gid == gid ? file->mode : OWNER_ONLY | for_all << 3 | for_all;
	}
	return mode;
}
