/* Gets the hook into each process for --requests and --memory, and names those that lack it. */
#pragma once

#include "injection/marking_progress.h"
#include "processes/process_table.h"
#include "target/hook_folder.h"

struct marked_processes;

/* The options are those of enum hook_option. The functions after the next take NULL too. */
struct marked_processes *marked_processes_new(struct process_table *table, unsigned hook_options,
					      struct failure *failure);
/* Completes a new folder of the hook's, and listens to the library in it. */
bool marked_processes_attach_hook(struct marked_processes *all, const struct hook_folder *folder,
				  struct failure *failure);
void marked_processes_free(struct marked_processes *all);
/* A process that turns up after this is a newcomer. */
void marked_processes_begin(struct marked_processes *all);
/* With `is_last`, a process that still lacks the hook is named at once. */
void marked_processes_look(struct marked_processes *all, bool is_last);
/* Marks the figures that such a process is missing from as estimates. */
void marked_processes_export(const struct marked_processes *all, struct profile *profile);
void marked_processes_end_window(struct marked_processes *all);
struct marking_progress marked_processes_progress(const struct marked_processes *all);
