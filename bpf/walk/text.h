/* Finds the characters of a Python string. */
#pragma once

#include "walk/walk.h"

/* Enough for the header of a str or bytes, and the whole of most names. */
#define TEXT_PEEK_BYTES 128

struct text_place {
	__u64 data_addr;
	__u64 size;
	__u64 char_sz;
};

/* Copies an object's start to walk->text. Returns how many bytes that is, or 0. */
SHARED_INLINE __u64 peek_text(struct walk *walk, __u64 addr)
{
	__u64 to_page_end = MIN_PAGE_SZ - addr % MIN_PAGE_SZ;

	if (copy_object(walk, &walk->text, TEXT_PEEK_BYTES, addr))
		return TEXT_PEEK_BYTES;
	/* A short object may end just before an unmapped page. */
	if (to_page_end < TEXT_PEEK_BYTES && to_page_end > (__u64)walk->runtime.layout.bytes_data &&
	    copy_object(walk, &walk->text, (__s32)to_page_end, addr))
		return to_page_end;
	return 0;
}

/* Decodes a str's header. Returns false if it can't be one. */
SHARED_INLINE bool locate_str(const struct py_layout *layout, const __u8 *header, __u64 header_sz,
			      __u64 addr, struct text_place *out)
{
	__u32 state = field_u32(header, layout->str_state) >> (layout->str_kind_shift & 31);
	__u64 length = field_u64(header, layout->str_length);
	bool compact = state & 8;
	bool ascii = state & 16;

	out->char_sz = state & 7;
	out->size = length * out->char_sz;
	if (compact)
		out->data_addr = addr + (ascii ? layout->str_ascii_data : layout->str_compact_data);
	else if (header_sz >= layout->str_compact_data + sizeof(__u64))
		out->data_addr = field_u64(header, layout->str_compact_data);
	else
		return false;
	return header_sz >= (__u64)layout->str_ascii_data && !(length >> 31) &&
	       (out->char_sz == 1 || out->char_sz == 2 || out->char_sz == 4);
}

SHARED_INLINE bool locate_bytes(const struct py_layout *layout, const __u8 *header, __u64 addr,
				struct text_place *out)
{
	out->char_sz = 1;
	out->size = field_u64(header, layout->object_item_cnt);
	out->data_addr = addr + layout->bytes_data;
	return !(out->size >> 31);
}
