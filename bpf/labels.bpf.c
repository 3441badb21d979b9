/* Sends the recorder each new combination of a stack and its labels. */
#include "send.bpf.h"

/* Returns the id that stands for both. */
__noinline __u64 send_labels(struct cpu_scratch *cpu, __u64 stack_id)
{
	if (!cpu)
		return stack_id;
	struct walk *walk = &cpu->walk;
	struct label_record *labels = &walk->labels;

	labels_identify(labels, stack_id);
	if (was_sent(labels->id))
		return labels->id;
	cpu->send_failed = false;
	for (__u64 i = 0; i < ENDPOINT_TEXT_CNT && labels->endpoint.kind; i++) {
		if (labels->endpoint.text_ids[i])
			cpu->send_failed |= !send_text(walk, walk->endpoints.text_addrs[i],
						       labels->endpoint.text_ids[i]);
	}
	if (send_record(labels, label_record_size(labels)) && !cpu->send_failed)
		mark_sent(labels->id);
	return labels->id;
}
