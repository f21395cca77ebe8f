#include "read/render/input_view.h"

#include "base/text.h"
#include "profile/input_facts.h"
#include "read/import/folded_import.h"
#include "read/query/time_range.h"

void input_append_heading(GString *out, const struct profile *profile)
{
	const struct input_facts *input = profile_input(profile);
	unsigned int left_out = profile_windows_left_out(profile);

	if (!input)
		return;
	if (input->has_range)
		g_string_append_printf(out, ", from %s to %s", time_text(input->range.since).text,
				       time_text(input->range.until).text);
	if (left_out)
		g_string_append_printf(out, ", %u %s%s left out", left_out,
				       input->skipped->len ? "file" : "window", plural(left_out));
}

void input_add_json(json_t *object, const struct profile *profile)
{
	const struct input_facts *input = profile_input(profile);

	if (!input)
		return;

	json_t *left_out = json_array(), *cut_off = json_array();

	for (unsigned int i = 0; i < input->skipped->len; i++) {
		const struct skipped_file *file = &g_array_index(input->skipped, struct skipped_file, i);

		json_array_append_new(left_out, json_pack("{so so}", "path", text_json(file->path), "reason",
							  text_json(file->reason)));
	}
	for (unsigned int i = 0; i < input->unfinished_windows; i++)
		json_array_append_new(left_out, json_pack("{sn ss}", "path", "reason",
							  "a window's delivery is unfinished"));
	for (unsigned int i = 0; i < input->cut_off->len; i++)
		json_array_append_new(cut_off, text_json(input->cut_off->pdata[i]));
	if (input->has_range) {
		json_object_set_new(object, "since_ns", count_json(input->range.since));
		json_object_set_new(object, "until_ns", count_json(input->range.until));
	}
	if (folded_largest_scale(profile) > 1)
		json_object_set_new(object, "folded_scale", count_json(folded_largest_scale(profile)));
	json_object_set_new(object, "left_out", left_out);
	json_object_set_new(object, "cut_off", cut_off);
}
