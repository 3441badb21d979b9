#include "cli/export_capture.h"

#include "cli/messages.h"
#include "profile/capture.h"

bool export_capture_check(const struct input_request *input, bool folds, struct failure *failure)
{
	const char *option = input->has_clock	     ? "--clock"
			     : input->shows_tasks    ? "--tasks"
			     : input->view.states    ? "--state"
			     : input->root	     ? "--root"
			     : input->excludes.count ? "--exclude"
			     : folds		     ? "--fold"
						     : NULL;

	return !option || fail(failure,
			       "-f capture can't take %s: a capture has all of a thread's time, "
			       "or its totals would pass for measured ones. Give %s when you read "
			       "the new capture.",
			       option, option);
}

static void keep_threads_of_view(struct profile *profile, const struct view *view)
{
	bool *are_wanted = alloc_zeroed(profile->threads.count, sizeof(*are_wanted));

	for (uint32_t i = 0; i < profile->threads.count; i++)
		are_wanted[i] = view_has_thread(view, profile, i);
	profile_keep_threads(profile, are_wanted);
	free(are_wanted);
}

bool export_capture_write(FILE *out, struct profile *profile, const struct input_request *input,
			  struct failure *failure)
{
	if (profile->kind == PROFILE_IMPORTED)
		return fail(failure, "can't make a capture of collapsed stacks, which lack its "
				     "states and counts. To add them up, use -f collapsed.");
	if (input->view.pid || input->view.thread)
		keep_threads_of_view(profile, &input->view);
	/* A range cut from it later would lack the other captures' time. */
	if (profile->coverage.lacks_a_timeline && profile->timeline.count) {
		say("warning: only some of the captures have a timeline, so the new one has none.");
		profile->timeline.count = 0;
	}
	if (profile->is_filtered_by_thread)
		profile_add_remark(profile, &profile->notes,
				   "This capture has only some of the threads that were recorded. "
				   "Its losses and notes are about all of them.");

	size_t size;
	uint8_t *bytes = capture_encode(profile, &size, failure);

	if (!bytes)
		return false;
	fwrite(bytes, 1, size, out);
	free(bytes);
	return true;
}
