#include "formats/cells.h"

double cell_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

struct duration_text cell_format_time(uint64_t time_ns)
{
	struct duration_text out = { "-" };

	if (time_ns >= 10 * NS_PER_US)
		return duration_format(time_ns);
	if (time_ns >= NS_PER_US)
		snprintf(out.text, sizeof(out.text), "%.1f us", (double)time_ns / NS_PER_US);
	else if (time_ns)
		snprintf(out.text, sizeof(out.text), "%u ns", (unsigned int)time_ns);
	return out;
}

void cell_write_time(FILE *out, int cell_cnt, uint64_t time_ns)
{
	fprintf(out, " %*s", cell_cnt - 1, cell_format_time(time_ns).text);
}

void cell_write_omitted(FILE *out, size_t omitted_cnt, const char *hint)
{
	if (omitted_cnt)
		fprintf(out, "  and %zu more%s\n", omitted_cnt, hint);
}
